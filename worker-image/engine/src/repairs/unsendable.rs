//! Nodes that must run on the coordinator, though their inputs need not: DataFusion's encoding of plans
//! lacks them, or leaves out a part of them.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use crate::common::library_text::has_window_modifier;

type Plan = Arc<dyn ExecutionPlan>;

/// Why the node cannot be part of a stage.
pub fn why(node: &Plan) -> Option<&'static str> {
    let functions = node
        .downcast_ref::<WindowAggExec>()
        .map(WindowAggExec::window_expr)
        .or(node.downcast_ref::<BoundedWindowAggExec>().map(BoundedWindowAggExec::window_expr));
    let groups = node.downcast_ref::<AggregateExec>().map(AggregateExec::group_expr);
    if node.is::<RecursiveQueryExec>() {
        Some("a recursive query repeats its steps on the coordinator")
    } else if functions.into_iter().flatten().any(|function| has_window_modifier(function.as_ref())) {
        Some("a window function with FILTER, IGNORE NULLS or a reversed order runs on the coordinator")
    } else if groups.is_some_and(|groups| groups.has_grouping_set() && groups.expr().is_empty()) {
        Some("grouping sets that are all empty run on the coordinator")
    } else {
        None
    }
}

/// The reason of the first such node in the plan.
pub fn first_in(plan: &Plan) -> Option<&'static str> {
    why(plan).or_else(|| plan.children().into_iter().find_map(first_in))
}
