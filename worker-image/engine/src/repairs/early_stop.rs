//! A `DISTINCT` under a `LIMIT` may stop early, but fails at that if its input is in order. The order can
//! appear after the optimizer has chosen: a task's share of the files may have one that the whole lacks.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;

/// The limit above the `DISTINCT` still holds.
pub fn stop_early_only_unordered(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let would_fail = |exec: &&AggregateExec| {
        exec.aggr_expr().is_empty()
            && exec.limit_options().is_some_and(|limit| limit.descending.is_none())
            && !exec.is_unordered_unfiltered_group_by_distinct()
    };
    plan.transform_up(|node| {
        Ok(match node.downcast_ref::<AggregateExec>().filter(would_fail) {
            Some(exec) => Transformed::yes(Arc::new(exec.with_new_limit_options(None))),
            None => Transformed::no(node),
        })
    })
    .data()
}
