//! What a rule gets in place of a node that stays with the coordinator.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};

use super::{Outline, Plan};

/// Whether a rule sees only this node's name, text, schema, children and number of partitions. A rule
/// that must not miss a node of some kind should refuse a stand-in of that name.
pub fn is_stand_in(node: &dyn ExecutionPlan) -> bool {
    node.is::<Opaque>()
}

#[derive(Clone, Debug)]
pub(super) struct Opaque {
    position: usize,
    outline: Outline,
    properties: Arc<PlanProperties>,
    children: Vec<Plan>,
}

impl Opaque {
    pub fn plan(position: usize, outline: Outline, children: Vec<Plan>) -> Result<Plan> {
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(Arc::new(Schema::try_from(&outline.schema)?)),
            Partitioning::UnknownPartitioning(outline.partitions as usize),
            EmissionType::Both,
            Boundedness::Bounded,
        ));
        Ok(Arc::new(Self { position, outline, properties, children }))
    }

    pub fn position(&self) -> usize {
        self.position
    }
}

impl ExecutionPlan for Opaque {
    fn name(&self) -> &str {
        &self.outline.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.children.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { children, ..Arc::unwrap_or_clone(self) }))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        exec_err!("a rule cannot run the plan that it rewrites")
    }
}

impl DisplayAs for Opaque {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.outline.text)
    }
}
