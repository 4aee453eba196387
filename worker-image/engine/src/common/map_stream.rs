//! A node that wraps another node's streams, and does not show in the plan.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::BoxStream;

type Plan = Arc<dyn ExecutionPlan>;
type Rows = BoxStream<'static, Result<RecordBatch>>;

/// The coordinator matches a task's metrics to its nodes by their order, so this takes the place of
/// the node that it `shows`, and adds none.
pub struct MapStreamExec {
    pub runs: Plan,
    pub shows: Plan,
    pub change: Box<dyn Fn(SendableRecordBatchStream) -> Rows + Send + Sync>,
}

impl ExecutionPlan for MapStreamExec {
    fn name(&self) -> &str {
        self.shows.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.runs.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.shows.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.shows.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        internal_err!("a plan that is ready to run cannot be rewritten")
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let rows = (self.change)(self.runs.execute(partition, context)?);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.shows.metrics()
    }
}

impl DisplayAs for MapStreamExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.shows.fmt_as(format, f)
    }
}

impl fmt::Debug for MapStreamExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.runs.fmt(f)
    }
}
