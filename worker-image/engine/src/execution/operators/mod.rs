//! Makes a plan ready to run within its memory, and to stop when it is told to. Our operators decide how much each of
//! DataFusion's is given at a time and what waits on disk, and have quicker ways for some common inputs.

mod aggregate;
mod checkpoint;
mod join;
mod kernels;
mod pacing;
mod projection;
mod scan;
mod shortcut;
mod stand_in;
mod top_k;
mod window;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::SortMergeJoinExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::work_table::WorkTableExec;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use futures::stream::BoxStream;

use self::checkpoint::Reader;
use self::stand_in::Make;
use crate::memory::Growth;
use crate::tables::row_filter::RowFilterExec;

type Plan = Arc<dyn ExecutionPlan>;
type Rows = BoxStream<'static, Result<RecordBatch>>;

/// For a plan whose rows go to their client. It leaves alone the nodes that run `elsewhere`, and all below them.
pub fn prepare_plan(plan: Plan, elsewhere: fn(&Plan) -> bool) -> Result<Plan> {
    prepare(plan, Reader::Streams, scan::prepare, elsewhere)
}

/// For a worker's part of a plan.
pub fn prepare_task(plan: Plan) -> Result<Plan> {
    prepare(plan, Reader::Collects, scan::prepare, |_| false)
}

#[recursive::recursive]
fn prepare(node: Plan, reader: Reader, prepare_leaf: Make, elsewhere: fn(&Plan) -> bool) -> Result<Plan> {
    if elsewhere(&node) {
        return Ok(node);
    }
    let prepare_leaf = if node.is::<RowFilterExec>() { scan::below_row_filter } else { prepare_leaf };
    let as_reader = reader_of_inputs(&node, reader);
    let inputs = node
        .children()
        .into_iter()
        .map(|input| prepare(Arc::clone(input), as_reader, prepare_leaf, elsewhere));
    let inputs = inputs.collect::<Result<_>>()?;
    let node = replace_children_if_necessary(node, inputs)?;
    let is_here = !node.children().into_iter().any(elsewhere);
    let node = if is_here && evaluates_its_input(&node) { projection::reading_slices(node)? } else { node };
    let has_nested_values = || node.schema().fields().iter().any(|field| field.data_type().is_nested());
    if join::is_join(&node) {
        join::spilling(node, reader)
    } else if is_here && node.is::<SortMergeJoinExec>() {
        stand_in::with_inputs_changed(node, |rows, _| pacing::paced(rows))
    } else if node.is::<WindowAggExec>() {
        window::by_partition(node, reader)
    } else if node.is::<BoundedWindowAggExec>() {
        window::counted(node, reader)
    } else if projection::is_sliced(&node) {
        projection::in_slices(node, reader)
    } else if node.is::<FilterExec>() && Growth::of(&node).is_some() {
        projection::with_sliced_input(node, reader)
    } else if node.is::<FilterExec>() || node.is::<ProjectionExec>() {
        kernels::prepare(node, reader)
    } else if node.is::<SortExec>() {
        top_k::spilling_if_large(node, reader)
    } else if node.is::<AggregateExec>() && has_nested_values() {
        checkpoint::compacting(node, reader)
    } else if node.is::<AggregateExec>() {
        aggregate::prepare(node, reader)
    } else if node.is::<UnnestExec>() || node.is::<RecursiveQueryExec>() {
        checkpoint::after(node, reader)
    } else if node.children().is_empty() && !node.is::<WorkTableExec>() {
        prepare_leaf(node, reader)
    } else {
        Ok(node)
    }
}

/// Beside projections and filters, which have ways of their own.
fn evaluates_its_input(node: &Plan) -> bool {
    node.downcast_ref::<AggregateExec>()
        .is_some_and(|exec| exec.mode().input_mode() == AggregateInputMode::Raw)
        || node.is::<SortExec>()
        || node.is::<UnnestExec>()
        || node.is::<BoundedWindowAggExec>()
}

fn reader_of_inputs(node: &Plan, own: Reader) -> Reader {
    let is_total = node.downcast_ref::<AggregateExec>().is_some_and(|exec| exec.group_expr().is_empty());
    if node.is::<UnnestExec>() || is_total || projection::is_sliced(node) {
        Reader::Streams
    } else if node.is::<ProjectionExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<CooperativeExec>()
        || node.is::<GlobalLimitExec>()
        || node.is::<LocalLimitExec>()
    {
        own
    } else {
        Reader::Collects
    }
}
