//! Tables in `FROM` that we plan ourselves.

mod sample;
mod shared_columns;
pub(super) mod using;

use std::sync::Arc;

use datafusion::logical_expr::planner::RelationPlanner;

pub(super) fn planners() -> Vec<Arc<dyn RelationPlanner>> {
    vec![Arc::new(sample::Samples), Arc::new(using::UsingJoins::default())]
}
