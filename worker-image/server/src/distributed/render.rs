//! A distributed plan as text.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion_distributed::{
    DistributedExec, DistributedMetricsFormat, display_plan_ascii, rewrite_distributed_plan_with_metrics,
};
use querycluster_engine::MapStreamExec;

use super::Plan;

/// A task that a LIMIT cut short may never send its metrics.
const METRICS_TIMEOUT: Duration = Duration::from_secs(2);

/// The coordinator's own nodes, with the stages of each distributed part under them.
pub(super) async fn render(plan: Plan, metrics: bool) -> Result<String> {
    let root = Arc::clone(plan.downcast_ref::<MapStreamExec>().map_or(&plan, |wrapper| &wrapper.shows));
    let (mut text, mut pending) = (String::new(), vec![(root, 0)]);
    while let Some((node, depth)) = pending.pop() {
        let lines = if node.is::<DistributedExec>() {
            stages(node, metrics).await?
        } else {
            pending.extend(node.children().into_iter().rev().map(|child| (Arc::clone(child), depth + 1)));
            let display =
                if metrics { DisplayableExecutionPlan::with_metrics } else { DisplayableExecutionPlan::new };
            display(node.as_ref()).one_line().to_string()
        };
        text.extend(lines.lines().map(|line| format!("{}{line}\n", "  ".repeat(depth))));
    }
    Ok(text)
}

async fn stages(plan: Plan, metrics: bool) -> Result<String> {
    let plain = display_plan_ascii(plan.as_ref(), false);
    if !metrics {
        return Ok(plain);
    }
    let measured = rewrite_distributed_plan_with_metrics(plan, DistributedMetricsFormat::Aggregated);
    Ok(match tokio::time::timeout(METRICS_TIMEOUT, measured).await {
        Ok(measured) => display_plan_ascii(measured?.as_ref(), true),
        Err(_) => format!("no metrics: some tasks were not needed, and sent none\n{plain}"),
    })
}
