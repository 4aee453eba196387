//! Rewrites that keep a plan's meaning, and let it keep that meaning across the network.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::expressions::{CastExpr, TryCastExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning, collect_partitioned};

use super::{Plan, windows};

/// `information_schema` is computed from the coordinator's catalog, so it travels as rows.
pub async fn read_catalog_tables(plan: Plan, context: &Arc<TaskContext>) -> Result<Plan> {
    let mut tables = Vec::new();
    plan.apply(|node| {
        tables.extend(node.is::<StreamingTableExec>().then(|| Arc::clone(node)));
        Ok(TreeNodeRecursion::Continue)
    })?;
    let mut in_memory = Vec::new();
    for table in tables {
        let rows = collect_partitioned(Arc::clone(&table), Arc::clone(context)).await?;
        in_memory.push(MemorySourceConfig::try_new_exec(&rows, table.schema(), None)?);
    }
    let replace = |node: Plan| match node.is::<StreamingTableExec>() {
        true => Ok(Transformed::yes(in_memory.remove(0) as Plan)),
        false => Ok(Transformed::no(node)),
    };
    plan.transform_down(replace).data()
}

pub fn for_encoding(plan: Plan) -> Result<Plan> {
    let plan = plan.transform_up(project_after_series).data()?;
    plan.transform_up(stay_nullable).data()
}

/// A union casts its inputs to be nullable alike. A plain cast is decoded without that.
fn stay_nullable(node: Plan) -> Result<Transformed<Plan>> {
    let Some(projection) = node.downcast_ref::<ProjectionExec>() else { return Ok(Transformed::no(node)) };
    let mut columns = projection.expr().to_vec();
    for (column, field) in columns.iter_mut().zip(node.schema().fields()) {
        if let Some(cast) = column.expr.downcast_ref::<CastExpr>()
            && field.is_nullable()
            && !cast.expr().nullable(&projection.input().schema())?
        {
            column.expr = Arc::new(TryCastExpr::new(Arc::clone(&column.expr), field.data_type().clone()));
        }
    }
    if columns == projection.expr() {
        return Ok(Transformed::no(node));
    }
    Ok(Transformed::yes(Arc::new(ProjectionExec::try_new(columns, Arc::clone(projection.input()))?)))
}

/// A series is encoded without its projection, so one whose only column is unused could not be read.
fn project_after_series(node: Plan) -> Result<Transformed<Plan>> {
    let Some(series) = node.downcast_ref::<LazyMemoryExec>().filter(|_| node.schema().fields().is_empty())
    else {
        return Ok(Transformed::no(node));
    };
    let from_the_start = series.generators()[0].read().reset_state();
    let Some(first_rows) = from_the_start.write().generate_next_batch()? else {
        return Ok(Transformed::yes(Arc::new(EmptyExec::new(node.schema()))));
    };
    let whole = LazyMemoryExec::try_new(first_rows.schema(), series.generators().clone())?;
    Ok(Transformed::yes(Arc::new(ProjectionExec::try_new(Vec::<ProjectionExpr>::new(), Arc::new(whole))?)))
}

pub fn for_stages(plan: Plan) -> Result<Plan> {
    let plan = plan.transform_up(sort_after_shuffle).data()?;
    windows::add_explicit_sorts(plan)?.transform_up(limit_before_broadcast).data()
}

/// A shuffle does not merge its inputs in order.
fn sort_after_shuffle(node: Plan) -> Result<Transformed<Plan>> {
    let ordered = node.downcast_ref::<RepartitionExec>().filter(|exec| exec.preserve_order());
    let (Some(exec), Some(order)) = (ordered, node.output_ordering()) else {
        return Ok(Transformed::no(node));
    };
    let Partitioning::Hash(..) = exec.partitioning() else { return Ok(Transformed::no(node)) };
    let shuffle = RepartitionExec::try_new(Arc::clone(exec.input()), exec.partitioning().clone())?;
    Ok(Transformed::yes(Arc::new(
        SortExec::new(order.clone(), Arc::new(shuffle)).with_preserve_partitioning(true),
    )))
}

/// datafusion-distributed would apply this limit after a broadcast, where each task keeps other rows.
fn limit_before_broadcast(node: Plan) -> Result<Transformed<Plan>> {
    Ok(match node.fetch().filter(|_| node.is::<CoalescePartitionsExec>()) {
        Some(fetch) => Transformed::yes(Arc::new(GlobalLimitExec::new(node, 0, Some(fetch)))),
        None => Transformed::no(node),
    })
}
