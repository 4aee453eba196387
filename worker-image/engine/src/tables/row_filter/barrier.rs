//! The node above a row filter. It tells the optimizer nothing that would let a predicate, a
//! projection or a sort move below it, or let statistics answer for it.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, make_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::CardinalityEffect;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::StreamExt;

use super::conceal;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub struct RowFilterExec {
    input: Plan,
    pub table: String,
    pub conceals_errors: bool,
    properties: Arc<PlanProperties>,
}

impl RowFilterExec {
    pub fn new(input: Plan, table: String, conceals_errors: bool) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(input.schema()),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Self { input, table, conceals_errors, properties: Arc::new(properties) }
    }
}

impl ExecutionPlan for RowFilterExec {
    fn name(&self) -> &str {
        "RowFilterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn cardinality_effect(&self) -> CardinalityEffect {
        CardinalityEffect::Equal
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self::new(children.remove(0), self.table.clone(), self.conceals_errors)))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    /// Only rough sizes, for the order of joins.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let unknown = Statistics::new_unknown(&self.schema());
        let (num_rows, total_byte_size) =
            (inputs[0].num_rows.to_inexact(), inputs[0].total_byte_size.to_inexact());
        Ok(Arc::new(Statistics { num_rows, total_byte_size, ..unknown }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (table, conceals) = (self.table.clone(), self.conceals_errors);
        let hide = move |error| if conceals { conceal(error, &table) } else { error };
        let rows = self.input.execute(partition, context).map_err(&hide)?;
        let rows = rows.map(move |batch| batch.and_then(|batch| compact_batch(&batch)).map_err(&hide));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}

impl DisplayAs for RowFilterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "RowFilterExec: {}", self.table)
    }
}

fn compact_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(only_used_values).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

/// A filter leaves the values of hidden rows in a dictionary or a list view, and a cast goes over all of those.
fn only_used_values(array: &ArrayRef) -> Result<ArrayRef> {
    let plain = match array.data_type() {
        DataType::Dictionary(_, values) => values.as_ref().clone(),
        DataType::ListView(item) | DataType::LargeListView(item) => DataType::LargeList(Arc::clone(item)),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let child = |child: &_| Ok(only_used_values(&make_array(Clone::clone(child)))?.to_data());
            let children: Vec<_> = data.child_data().iter().map(child).collect::<Result<_>>()?;
            return Ok(make_array(data.into_builder().child_data(children).build()?));
        }
        _ => return Ok(Arc::clone(array)),
    };
    Ok(cast(&only_used_values(&cast(array, &plain)?)?, array.data_type())?)
}
