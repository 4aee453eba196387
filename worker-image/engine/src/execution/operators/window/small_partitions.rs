//! DataFusion's running windows cost microseconds for each partition and each row. While partitions are small, this
//! computes the commonest functions for a whole batch of them.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Int64Array, RecordBatch, UInt32Array, UInt64Array,
};
use datafusion::arrow::compute::{partition, take};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Int64Type, SchemaRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_window::lead_lag::WindowShift;
use datafusion::functions_window::rank::Rank;
use datafusion::functions_window::row_number::RowNumber;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr,
};
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowUDFExpr};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

use super::Function;
use crate::common::library_text::has_window_modifier;
use crate::execution::operators::shortcut::Shortcut;
use crate::memory::{SLICE_BYTES, used_bytes_of};
use crate::repairs::is_built_in_sum;

type Expr = Arc<dyn PhysicalExpr>;

/// A partition is copied with each batch that it goes on in.
const MAX_PARTITION_ROWS: usize = 1 << 14;

#[derive(Clone)]
pub(super) struct SmallPartitions {
    functions: Vec<(Function, Kind)>,
    output: SchemaRef,
}

#[derive(Clone, Copy)]
enum Kind {
    RowNumber,
    Rank,
    DenseRank,
    /// The value so many rows on.
    Shift(i64),
    Count([Bound; 2]),
    Sum([Bound; 2]),
}

#[derive(Clone, Copy)]
enum Bound {
    /// So many rows from the current one, within the partition.
    Rows(i64),
    Peers,
}

impl SmallPartitions {
    pub fn new(window: &BoundedWindowAggExec) -> Option<Self> {
        let input = window.input().schema();
        // DataFusion has rules of its own for when such values are equal.
        let is_plain = |key: &Expr| {
            key.data_type(&input).is_ok_and(|kind| {
                (kind.is_primitive() && !kind.is_floating()) || kind.is_string() || kind == DataType::Boolean
            })
        };
        let known = |function: &Function| {
            let kind = Kind::of(function)?;
            let order = function.order_by().iter().map(|key| &key.expr).filter(|_| kind.needs_peers());
            function.partition_by().iter().chain(order).all(is_plain).then(|| (Arc::clone(function), kind))
        };
        let functions = window.window_expr().iter().map(known).collect::<Option<_>>()?;
        let is_sorted = window.input_order_mode == InputOrderMode::Sorted;
        let has_partitions = !window.window_expr()[0].partition_by().is_empty();
        (is_sorted && has_partitions).then(|| Self { functions, output: window.schema() })
    }
}

impl Shortcut for SmallPartitions {
    const METRIC: &str = "rows_in_small_partitions";

    fn apply(&mut self, batch: &RecordBatch) -> Result<Option<(RecordBatch, usize)>> {
        let keys = evaluate_expressions_to_arrays(self.functions[0].0.partition_by(), batch)?;
        let mut partitions = partition(&keys)?.ranges();
        // It may go on in the next batch.
        let last = partitions.pop().expect("the batch has rows");
        if last.len() > MAX_PARTITION_ROWS || used_bytes_of(batch) > SLICE_BYTES {
            return Ok(None);
        }
        if partitions.is_empty() {
            return Ok(Some((RecordBatch::new_empty(Arc::clone(&self.output)), 0)));
        }
        let whole = batch.slice(0, last.start);
        let mut columns = whole.columns().to_vec();
        for (function, kind) in &self.functions {
            let order = function.order_by().iter().map(|key| &key.expr);
            let peers = match kind.needs_peers() {
                true => partition(&evaluate_expressions_to_arrays(
                    function.partition_by().iter().chain(order),
                    &whole,
                )?)?
                .ranges(),
                false => partitions.clone(),
            };
            let returned = self.output.field(columns.len()).data_type();
            let arguments = function.evaluate_args(&whole)?;
            match kind.evaluate(&arguments, places(&partitions, &peers), returned)? {
                Some(results) if results.data_type() == returned => columns.push(results),
                _ => return Ok(None),
            }
        }
        Ok(Some((RecordBatch::try_new(Arc::clone(&self.output), columns)?, whole.num_rows())))
    }
}

/// Where a row is.
struct Place<'a> {
    row: usize,
    partition: &'a Range<usize>,
    peers: &'a Range<usize>,
}

fn places<'a>(partitions: &'a [Range<usize>], peers: &'a [Range<usize>]) -> impl Iterator<Item = Place<'a>> {
    let mut current = 0;
    peers.iter().flat_map(move |peers| {
        current += usize::from(peers.start == partitions[current].end);
        let partition = &partitions[current];
        peers.clone().map(move |row| Place { row, partition, peers })
    })
}

impl Place<'_> {
    fn frame(&self, [start, end]: [Bound; 2]) -> Range<usize> {
        let edge = |bound: Bound, own: usize, of_peers: usize| match bound {
            Bound::Rows(offset) => {
                own.saturating_add_signed(offset as isize).clamp(self.partition.start, self.partition.end)
            }
            Bound::Peers => of_peers,
        };
        let start = edge(start, self.row, self.peers.start);
        start..edge(end, self.row + 1, self.peers.end).max(start)
    }
}

impl Kind {
    fn of(function: &Function) -> Option<Self> {
        if has_window_modifier(function.as_ref()) {
            return None;
        }
        if let Some(standard) = function.as_any().downcast_ref::<StandardWindowExpr>() {
            return Self::of_standard(standard.get_standard_func_expr().as_any().downcast_ref()?);
        }
        let call = match function.as_any().downcast_ref::<PlainAggregateWindowExpr>() {
            Some(plain) => plain.get_aggregate_expr(),
            None => function.as_any().downcast_ref::<SlidingAggregateWindowExpr>()?.get_aggregate_expr(),
        };
        let frame = bounds(function.get_window_frame())?;
        if call.is_distinct() || call.expressions().len() != 1 {
            None
        } else if call.fun().inner().is::<Count>() {
            Some(Self::Count(frame))
        } else {
            is_built_in_sum(call.fun()).then_some(Self::Sum(frame))
        }
    }

    fn of_standard(call: &WindowUDFExpr) -> Option<Self> {
        let function = call.fun().inner();
        let offset = || match call.args() {
            [_] => Some(1),
            [_, offset] => i64::try_from(offset.downcast_ref::<Literal>()?.value().clone()).ok(),
            _ => None,
        };
        match function.name() {
            "row_number" if function.is::<RowNumber>() => Some(Self::RowNumber),
            "rank" if function.is::<Rank>() => Some(Self::Rank),
            "dense_rank" if function.is::<Rank>() => Some(Self::DenseRank),
            "lead" if function.is::<WindowShift>() => Some(Self::Shift(offset()?)),
            "lag" if function.is::<WindowShift>() => Some(Self::Shift(offset()?.checked_neg()?)),
            _ => None,
        }
    }

    fn needs_peers(self) -> bool {
        match self {
            Self::RowNumber | Self::Shift(_) => false,
            Self::Rank | Self::DenseRank => true,
            Self::Count(frame) | Self::Sum(frame) => frame.iter().any(|bound| matches!(bound, Bound::Peers)),
        }
    }

    /// `None` leaves another type, or an overflow, to DataFusion.
    fn evaluate<'a>(
        self,
        arguments: &[ArrayRef],
        places: impl Iterator<Item = Place<'a>>,
        returned: &DataType,
    ) -> Result<Option<ArrayRef>> {
        let ranks = |ranks: Vec<u64>| Some(Arc::new(UInt64Array::from(ranks)) as ArrayRef);
        Ok(match self {
            Self::RowNumber => ranks(places.map(|at| (at.row - at.partition.start + 1) as u64).collect()),
            Self::Rank => ranks(places.map(|at| (at.peers.start - at.partition.start + 1) as u64).collect()),
            Self::DenseRank => {
                let next = |rank: &mut u64, at: Place| {
                    *rank = if at.row == at.partition.start {
                        1
                    } else {
                        *rank + u64::from(at.row == at.peers.start)
                    };
                    Some(*rank)
                };
                ranks(places.scan(0, next).collect())
            }
            Self::Shift(offset) => {
                let source = |at: Place| {
                    let row = at.row.checked_add_signed(offset as isize)?;
                    at.partition.contains(&row).then_some(row as u32)
                };
                Some(take(&arguments[0], &UInt32Array::from_iter(places.map(source)), None)?)
            }
            Self::Count(frame) => {
                let counts = counts_before(&arguments[0]);
                let each = places.map(|at| at.frame(frame)).map(|rows| counts[rows.end] - counts[rows.start]);
                Some(Arc::new(Int64Array::from_iter_values(each)))
            }
            Self::Sum(frame) => sums(&arguments[0], places.map(|at| at.frame(frame)), returned),
        })
    }
}

fn bounds(frame: &WindowFrame) -> Option<[Bound; 2]> {
    let is_by_rows = frame.units == WindowFrameUnits::Rows;
    let rows = |count: &ScalarValue| match count {
        unbounded if unbounded.is_null() => Some(i64::MAX),
        ScalarValue::UInt64(Some(count)) if is_by_rows => i64::try_from(*count).ok(),
        _ => None,
    };
    let bound = |bound: &WindowFrameBound| match bound {
        WindowFrameBound::Preceding(count) => Some(Bound::Rows(-rows(count)?)),
        WindowFrameBound::CurrentRow => Some(if is_by_rows { Bound::Rows(0) } else { Bound::Peers }),
        WindowFrameBound::Following(count) => Some(Bound::Rows(rows(count)?)),
    };
    Some([bound(&frame.start_bound)?, bound(&frame.end_bound)?])
}

/// For each row and for the end, how many values come before it.
fn counts_before(values: &ArrayRef) -> Vec<i64> {
    let (nulls, mut count) = (values.logical_nulls(), 0);
    let after = (0..values.len()).map(|row| {
        count += i64::from(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        count
    });
    [0].into_iter().chain(after).collect()
}

fn sums(
    values: &ArrayRef,
    frames: impl Iterator<Item = Range<usize>>,
    returned: &DataType,
) -> Option<ArrayRef> {
    let wide: Decimal128Array = match (values.data_type(), returned) {
        (DataType::Int64, DataType::Int64) => values.as_primitive::<Int64Type>().unary(i128::from),
        (DataType::Decimal128(_, a), DataType::Decimal128(_, b)) if a == b => {
            values.as_primitive::<Decimal128Type>().clone()
        }
        _ => return None,
    };
    let (counts, mut totals) = (counts_before(values), vec![0_i128]);
    for (row, value) in wide.iter().enumerate() {
        totals.push(totals[row].checked_add(value.unwrap_or(0))?);
    }
    let sum = |rows: Range<usize>| {
        let has_values = counts[rows.end] > counts[rows.start];
        totals[rows.end].checked_sub(totals[rows.start]).map(|sum| has_values.then_some(sum))
    };
    let sums = frames.map(sum).collect::<Option<Decimal128Array>>()?;
    let DataType::Decimal128(precision, _) = returned else {
        return Some(Arc::new(sums.try_unary::<_, Int64Type, _>(i64::try_from).ok()?));
    };
    let sums = sums.with_data_type(returned.clone());
    sums.validate_decimal_precision(*precision).ok()?;
    Some(Arc::new(sums))
}
