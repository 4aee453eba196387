//! Files are often in the order of an id or a time without saying so. While rows arrive in the order of a key, each run
//! of them is a group, and needs no hash table. A key that comes again costs only another part for the final aggregate.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{cast, partition, take, take_arrays};
use datafusion::arrow::datatypes::{DataType, Int64Type, SchemaRef};
use datafusion::common::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;

use crate::execution::operators::shortcut::Shortcut;

type Expr = Arc<dyn PhysicalExpr>;

/// A batch may join the ends of a few files.
const MAX_RANGES_OF_A_BATCH: usize = 4;

pub(super) struct SortedRuns {
    keys: Vec<Expr>,
    /// The keys that have been in order so far: the position of each, and the ranges of its values.
    candidates: Vec<(usize, Ranges)>,
    /// Each with its `FILTER`.
    calls: Vec<(Arc<AggregateFunctionExpr>, Option<Expr>)>,
    output: SchemaRef,
}

impl SortedRuns {
    pub fn new(exec: &AggregateExec) -> Option<Self> {
        let (keys, output) = (exec.group_expr().input_exprs(), exec.schema());
        let is_whole = |kind: &DataType| {
            kind.is_signed_integer() || matches!(kind, DataType::Date32 | DataType::Timestamp(..))
        };
        let candidates = (0..keys.len()).filter(|key| is_whole(output.field(*key).data_type()));
        let candidates = Vec::from_iter(candidates.map(|key| (key, Ranges::default())));
        let calls = exec.aggr_expr().iter().cloned().zip(exec.filter_expr().iter().cloned()).collect();
        let applies = exec.group_expr().is_single() && !candidates.is_empty();
        applies.then_some(Self { keys, candidates, calls, output })
    }
}

impl Shortcut for SortedRuns {
    const METRIC: &str = "rows_in_sorted_runs";

    fn apply(&mut self, batch: &RecordBatch) -> Result<Option<(RecordBatch, usize)>> {
        let keys = evaluate_expressions_to_arrays(&self.keys, batch)?;
        let runs = partition(&keys)?.ranges();
        let firsts = UInt32Array::from_iter_values(runs.iter().map(|run| run.start as u32));
        let mut candidates = Vec::new();
        for (key, mut ranges) in self.candidates.drain(..) {
            let values = cast(&take(&keys[key], &firsts, None)?, &DataType::Int64)?;
            if values.null_count() == 0 && ranges.add(values.as_primitive::<Int64Type>().values()) {
                candidates.push((key, ranges));
            }
        }
        if candidates.is_empty() {
            return Ok(None);
        }
        self.candidates = candidates;
        let mut groups = Vec::with_capacity(batch.num_rows());
        runs.iter().enumerate().for_each(|(group, run)| groups.resize(run.end, group));
        let mut columns: Vec<ArrayRef> = take_arrays(&keys, &firsts, None)?;
        for (call, filter) in &self.calls {
            let arguments = evaluate_expressions_to_arrays(&call.expressions(), batch)?;
            let filter = evaluate_expressions_to_arrays(filter, batch)?.pop();
            let filter = filter.map(|passed| cast(&passed, &DataType::Boolean)).transpose()?;
            let mut accumulator = call.create_groups_accumulator()?;
            accumulator.update_batch(
                &arguments,
                &groups,
                filter.as_ref().map(AsArray::as_boolean),
                runs.len(),
            )?;
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        Ok(Some((RecordBatch::try_new(Arc::clone(&self.output), columns)?, batch.num_rows())))
    }
}

/// The last value of each range, by its first. Ranges share at most their ends.
#[derive(Default)]
struct Ranges(BTreeMap<i64, i64>);

impl Ranges {
    /// Whether the values rise, but for a few jumps, and keep out of the ranges of earlier ones.
    fn add(&mut self, values: &[i64]) -> bool {
        values.chunk_by(|a, b| a < b).enumerate().all(|(number, rising)| {
            let (first, last) = (rising[0], rising[rising.len() - 1]);
            let overlaps = self.0.range(..last).next_back().is_some_and(|(_, end)| *end > first);
            let end = self.0.entry(first).or_insert(last);
            *end = last.max(*end);
            number < MAX_RANGES_OF_A_BATCH && !overlaps
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_may_come_in_any_order_but_keys_may_not_come_round_again() {
        let mut ranges = Ranges::default();
        for values in [&[50, 51, 60][..], &[60, 70, 10, 20], &[20], &[20, 49, 90]] {
            assert_eq!(ranges.add(values), values.last() != Some(&90), "{values:?}");
        }
        assert!(!Ranges::default().add(&[1, 2, 3, 1, 2, 3]));
        assert!(!Ranges::default().add(&[7; 5]));
    }
}
