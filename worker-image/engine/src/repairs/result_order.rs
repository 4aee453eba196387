//! DataFusion keeps a result's order only up to its sort. To compute a projection above that sort, it deals the
//! batches out to several partitions, which then reach the client in any order.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::output_requirements::OutputRequirementExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};

use crate::common::plan::with_children;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct KeepResultOrder;

impl PhysicalOptimizerRule for KeepResultOrder {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        without_round_robin(plan)
    }

    fn name(&self) -> &str {
        "qc_result_order"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn without_round_robin(node: Plan) -> Result<Plan> {
    let [input] = node.children()[..] else { return Ok(node) };
    if node.is::<ProjectionExec>() || node.is::<OutputRequirementExec>() {
        let repaired = without_round_robin(Arc::clone(input))?;
        return if Arc::ptr_eq(&repaired, input) { Ok(node) } else { with_children(node, vec![repaired]) };
    }
    let deals_out = node.is::<RepartitionExec>()
        && matches!(node.output_partitioning(), Partitioning::RoundRobinBatch(_));
    Ok(if deals_out && is_sorted(input) { Arc::clone(input) } else { node })
}

/// The keys may have been projected away since.
fn is_sorted(node: &Plan) -> bool {
    node.output_partitioning().partition_count() == 1
        && (node.output_ordering().is_some()
            || (node.maintains_input_order() == [true] && is_sorted(node.children()[0])))
}
