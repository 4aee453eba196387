//! DataFusion groups each row once for every grouping set. Here it groups them only by all keys, and each other set is
//! merged from the groups of the next finer one.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use datafusion::physical_plan::aggregates::{
    AggregateExec, AggregateMode, PhysicalGroupBy, evaluate_group_by,
};
use datafusion::physical_plan::metrics::{BaselineMetrics, Count, MetricBuilder, RecordOutput};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

use crate::execution::operators::checkpoint::checked;
use crate::execution::operators::stand_in::Part;
use crate::execution::operators::{Plan, Reader, Rows};
use crate::memory::slices_of;

/// Unless the query asks for the groups by all keys, they may be far more than it needs.
pub(super) fn applies_to(exec: &AggregateExec) -> bool {
    let sets = exec.group_expr().groups();
    sets.len() > 1 && sets.iter().any(|is_null| !is_null.contains(&true))
}

pub(super) fn from_groups(node: &Plan, exec: &AggregateExec, part: Part) -> Result<Rows> {
    let finest: Plan = Arc::new(AggregateExec::try_new(
        AggregateMode::Partial,
        PhysicalGroupBy::new_single(exec.group_expr().expr().to_vec()),
        exec.aggr_expr().to_vec(),
        exec.filter_expr().to_vec(),
        Arc::clone(exec.input()),
        exec.input_schema(),
    )?);
    let consumer = MemoryConsumer::new("subtotals").with_can_spill(true);
    let mut subtotals = Subtotals {
        finest: part.execute(&finest)?.fuse().boxed(),
        sets: grouping_sets(exec)?,
        calls: exec.aggr_expr().to_vec(),
        keys: exec.group_expr().expr().len(),
        output: exec.schema(),
        batch_size: part.batch_size(),
        ready: VecDeque::new(),
        is_emptying: false,
        memory: consumer.register(part.context.memory_pool()),
        metrics: BaselineMetrics::new(&part.metrics, part.partition),
        finest_groups: MetricBuilder::new(&part.metrics).counter("groups_for_subtotals", part.partition),
    };
    let node = Arc::clone(node);
    let start = async move {
        let Some(first) = subtotals.next().await? else {
            // Even without rows there is a grand total.
            return part.execute_on(&node, stream::empty().boxed());
        };
        let rest = stream::try_unfold(subtotals, async |mut subtotals| {
            Ok(subtotals.next().await?.map(|batch| (batch, subtotals)))
        });
        Ok(checked(stream::iter([Ok(first)]).chain(rest).boxed(), &part, Reader::Streams))
    };
    Ok(start.try_flatten_stream().boxed())
}

struct GroupingSet {
    /// The positions of its keys.
    keys: Vec<usize>,
    id: ScalarValue,
    /// The position of the set that it is merged from. The first set has none.
    source: Option<usize>,
    table: Option<Table>,
}

/// The finest come first.
fn grouping_sets(exec: &AggregateExec) -> Result<Vec<GroupingSet>> {
    let (nulls, groups) = (exec.group_expr().null_expr(), exec.group_expr().groups());
    let of_nulls = PhysicalGroupBy::new(nulls.to_vec(), nulls.to_vec(), groups.to_vec(), true);
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let one_row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
    let mut sets = Vec::new();
    for (is_null, columns) in groups.iter().zip(evaluate_group_by(&of_nulls, &one_row)?) {
        let keys = (0..is_null.len()).filter(|key| !is_null[*key]).collect();
        let id = ScalarValue::try_from_array(&columns[is_null.len()], 0)?;
        sets.push(GroupingSet { keys, id, source: None, table: None });
    }
    sets.sort_by_key(|set| std::cmp::Reverse(set.keys.len()));
    for position in 0..sets.len() {
        let covers = |finer: &GroupingSet| sets[position].keys.iter().all(|key| finer.keys.contains(key));
        sets[position].source = sets[..position].iter().rposition(covers);
    }
    Ok(sets)
}

struct Subtotals {
    finest: Rows,
    sets: Vec<GroupingSet>,
    calls: Vec<Arc<AggregateFunctionExpr>>,
    keys: usize,
    /// All keys, the id of the set, and the states.
    output: SchemaRef,
    batch_size: usize,
    /// Groups that have yet to be merged and given out, with the position of their set.
    ready: VecDeque<(usize, RecordBatch)>,
    /// The tables are given out at the end, and whenever memory is short.
    is_emptying: bool,
    memory: MemoryReservation,
    metrics: BaselineMetrics,
    finest_groups: Count,
}

impl Subtotals {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some((set, groups)) = self.ready.pop_front() {
                self.merge(set, &groups)?;
                return Ok(Some(groups.record_output(&self.metrics)));
            }
            let filled = self.sets.iter().position(|set| set.table.is_some());
            if let Some(set) = filled.filter(|_| self.is_emptying) {
                let (keys, states) = self.sets[set].table.take().expect("it is filled").emit()?;
                self.make_ready(set, keys, states)?;
                continue;
            }
            let bytes = self.sets.iter().flat_map(|set| &set.table).map(Table::bytes).sum();
            // Giving a table out may copy it.
            self.is_emptying = self.memory.try_resize(usize::saturating_mul(bytes, 2)).is_err();
            if self.is_emptying && filled.is_some() {
                continue;
            }
            match self.finest.try_next().await? {
                Some(groups) => {
                    self.finest_groups.add(groups.num_rows());
                    let (keys, states) = groups.columns().split_at(self.keys);
                    self.make_ready(0, keys.to_vec(), states.to_vec())?;
                }
                None if filled.is_some() => self.is_emptying = true,
                None => return Ok(None),
            }
        }
    }

    /// `keys` are the set's own.
    fn make_ready(&mut self, position: usize, keys: Vec<ArrayRef>, states: Vec<ArrayRef>) -> Result<()> {
        let (set, rows) = (&self.sets[position], keys.first().map_or(1, |key| key.len()));
        let key = |key: usize| match set.keys.binary_search(&key) {
            Ok(own) => Arc::clone(&keys[own]),
            Err(_) => new_null_array(self.output.field(key).data_type(), rows),
        };
        let columns = (0..self.keys).map(key).chain([set.id.to_array_of_size(rows)?]).chain(states);
        let groups = RecordBatch::try_new(Arc::clone(&self.output), columns.collect())?;
        self.ready.extend(slices_of(groups, self.batch_size).map(|groups| (position, groups)));
        Ok(())
    }

    fn merge(&mut self, source: usize, groups: &RecordBatch) -> Result<()> {
        let _timer = self.metrics.elapsed_compute().timer();
        for set in self.sets.iter_mut().filter(|set| set.source == Some(source)) {
            let keys = groups.project(&set.keys)?;
            let table = match &mut set.table {
                Some(table) => table,
                none => none.insert(Table::new(keys.schema(), &self.calls)?),
            };
            table.merge(&keys, &groups.columns()[self.keys + 1..])?;
        }
        Ok(())
    }
}

struct Table {
    /// Absent for the grand total.
    keys: Option<Box<dyn GroupValues>>,
    /// Each with the number of columns of its state.
    accumulators: Vec<(Box<dyn GroupsAccumulator>, usize)>,
}

impl Table {
    fn new(keys: SchemaRef, calls: &[Arc<AggregateFunctionExpr>]) -> Result<Self> {
        let has_keys = !keys.fields().is_empty();
        let accumulator = |call: &Arc<AggregateFunctionExpr>| {
            Ok((call.create_groups_accumulator()?, call.state_fields()?.len()))
        };
        Ok(Self {
            keys: has_keys.then(|| new_group_values(keys, &GroupOrdering::None)).transpose()?,
            accumulators: calls.iter().map(accumulator).collect::<Result<_>>()?,
        })
    }

    fn merge(&mut self, keys: &RecordBatch, mut states: &[ArrayRef]) -> Result<()> {
        let (mut groups, mut count) = (vec![0; keys.num_rows()], 1);
        if let Some(known) = &mut self.keys {
            known.intern(keys.columns(), &mut groups)?;
            count = known.len();
        }
        for (accumulator, columns) in &mut self.accumulators {
            accumulator.merge_batch(
                states.split_off(..*columns).expect("each has its state"),
                &groups,
                count,
            )?;
        }
        Ok(())
    }

    /// The keys and the states.
    fn emit(self) -> Result<(Vec<ArrayRef>, Vec<ArrayRef>)> {
        let keys = self.keys.map(|mut keys| keys.emit(EmitTo::All)).transpose()?;
        let states = self.accumulators.into_iter().map(|(mut accumulator, _)| accumulator.state(EmitTo::All));
        Ok((keys.unwrap_or_default(), states.collect::<Result<Vec<_>>>()?.concat()))
    }

    fn bytes(&self) -> usize {
        let states = self.accumulators.iter().map(|(accumulator, _)| accumulator.size());
        states.chain(self.keys.as_ref().map(|keys| keys.size())).sum()
    }
}
