//! For a row whose key is NULL, `RANGE … AND 1 PRECEDING` means all the rows whose key is NULL. DataFusion's streaming
//! window takes such a frame to end before its row, and so misses the peers in later batches.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowExpr};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

type Plan = Arc<dyn ExecutionPlan>;

/// Goes after the rule that plans sorts, which chooses each window's operator again.
#[derive(Debug)]
pub(crate) struct WaitForNullPeers;

impl PhysicalOptimizerRule for WaitForNullPeers {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(without_streaming).data()
    }

    fn name(&self) -> &str {
        "qc_null_peers"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn without_streaming(node: Plan) -> Result<Transformed<Plan>> {
    let Some(window) = node.downcast_ref::<BoundedWindowAggExec>() else { return Ok(Transformed::no(node)) };
    let schema = window.input().schema();
    let misses_peers = |function: &Arc<dyn WindowExpr>| {
        let frame = function.get_window_frame();
        frame.units == WindowFrameUnits::Range
            && matches!(frame.end_bound, WindowFrameBound::Preceding(_))
            && function.order_by().iter().any(|key| key.expr.nullable(&schema).unwrap_or(true))
    };
    if window.input_order_mode != InputOrderMode::Sorted || !window.window_expr().iter().any(misses_peers) {
        return Ok(Transformed::no(node));
    }
    let is_partitioned = !window.partition_keys().is_empty();
    let whole =
        WindowAggExec::try_new(window.window_expr().to_vec(), Arc::clone(window.input()), is_partitioned)?;
    Ok(Transformed::yes(Arc::new(whole)))
}
