//! A window function needs to know that its input is in order. The optimizer leaves out of a sort what
//! it knows to be constant or equal, and that knowledge does not cross the network.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, plan_err};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlanProperties, InputOrderMode};

use super::{Plan, with_children};

/// Gives each window a sort that names every key it needs.
pub fn add_explicit_sorts(plan: Plan) -> Result<Plan> {
    plan.transform_up(with_whole_sort).data()
}

/// An error if the node is a window that cannot tell that its input is in order.
pub fn check_order(node: &Plan) -> Result<()> {
    needed_order(node).map(drop)
}

fn with_whole_sort(node: Plan) -> Result<Transformed<Plan>> {
    let Some(needed) = needed_order(&node)? else { return Ok(Transformed::no(node)) };
    let input = node.children()[0];
    let (unsorted, order, by_partition) = match (input.downcast_ref::<SortExec>(), input.output_ordering()) {
        (Some(sort), _) if sort.fetch().is_none() => {
            (sort.input(), sort.expr(), sort.preserve_partitioning())
        }
        (None, Some(order)) if is_ordered_before_a_shuffle(input) => (input, order, true),
        _ => return Ok(Transformed::no(node)),
    };
    if !input.equivalence_properties().ordering_satisfy(needed.clone())? {
        return Ok(Transformed::no(node));
    }
    // A later node may count on the keys that follow the needed ones.
    let mut keys = needed;
    keys.extend(order.iter().cloned());
    let sort = SortExec::new(keys, Arc::clone(unsorted)).with_preserve_partitioning(by_partition);
    with_children(node, vec![Arc::new(sort)]).map(Transformed::yes)
}

fn is_ordered_before_a_shuffle(node: &Plan) -> bool {
    node.is::<RepartitionExec>()
        || (!node.is::<SortExec>() && node.children().into_iter().any(is_ordered_before_a_shuffle))
}

/// Nothing if the node is no window, or one that takes its rows in any order.
fn needed_order(node: &Plan) -> Result<Option<LexOrdering>> {
    let (keys, functions, mode) = if let Some(window) = node.downcast_ref::<BoundedWindowAggExec>() {
        (window.partition_by_sort_keys()?, window.window_expr(), &window.input_order_mode)
    } else if let Some(window) = node.downcast_ref::<WindowAggExec>() {
        (window.partition_by_sort_keys()?, window.window_expr(), &InputOrderMode::Sorted)
    } else {
        return Ok(None);
    };
    if *mode == InputOrderMode::Sorted && keys.len() < functions[0].partition_by().len() {
        return plan_err!("a window's input would not be known to be in order");
    }
    Ok(LexOrdering::new(keys.into_iter().chain(functions[0].order_by().iter().cloned())))
}
