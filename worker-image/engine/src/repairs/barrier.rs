//! A node that stands in a plan while one optimizer rule runs, and lets nothing be pushed past it.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use crate::common::plan::with_children;

type Plan = Arc<dyn ExecutionPlan>;
/// Whether a node and one of its inputs need a barrier between them.
pub(super) type NeedsBarrier = fn(&Plan, &Plan) -> bool;

pub(super) fn optimize_with_barriers(
    rule: &dyn PhysicalOptimizerRule,
    plan: Plan,
    options: &ConfigOptions,
    needs_barrier: NeedsBarrier,
    barrier: fn(Plan) -> Barrier,
) -> Result<Plan> {
    let add = |node: Plan| {
        let needs_barrier = |input: &Plan| needs_barrier(&node, input);
        if !node.children().into_iter().any(needs_barrier) {
            return Ok(Transformed::no(node));
        }
        let guard = |input: Plan| if needs_barrier(&input) { Arc::new(barrier(input)) } else { input };
        let inputs = node.children().into_iter().cloned().map(guard).collect();
        with_children(node, inputs).map(Transformed::yes)
    };
    let remove = |node: Plan| match node.downcast_ref() {
        Some(Barrier { input, .. }) => Ok(Transformed::yes(Arc::clone(input))),
        None => Ok(Transformed::no(node)),
    };
    let guarded = plan.transform_up(add)?;
    let optimized = rule.optimize(guarded.data, options)?;
    if guarded.transformed { optimized.transform_up(remove).data() } else { Ok(optimized) }
}

#[derive(Debug)]
pub(super) struct Barrier {
    input: Plan,
    /// Absent: those of the input.
    properties: Option<Arc<PlanProperties>>,
}

impl Barrier {
    pub fn new(input: Plan) -> Self {
        Self { input, properties: None }
    }

    pub fn hiding_order(input: Plan) -> Self {
        let unordered = EquivalenceProperties::new(input.schema());
        let properties = PlanProperties::clone(input.properties()).with_eq_properties(unordered);
        Self { input, properties: Some(Arc::new(properties)) }
    }
}

impl ExecutionPlan for Barrier {
    fn name(&self) -> &str {
        "Barrier"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.properties.as_ref().unwrap_or(self.input.properties())
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let rebuild = if self.properties.is_some() { Self::hiding_order } else { Self::new };
        Ok(Arc::new(rebuild(children.remove(0))))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a barrier is gone before its plan runs")
    }
}

impl DisplayAs for Barrier {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
