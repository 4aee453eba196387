//! A plugin with one bundle: two options, a function and a rule.

use std::sync::Arc;

use querycluster_plugin_sdk::datafusion::arrow::datatypes::DataType;
use querycluster_plugin_sdk::datafusion::common::Result;
use querycluster_plugin_sdk::datafusion::common::config::ConfigOptions;
use querycluster_plugin_sdk::datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use querycluster_plugin_sdk::datafusion::physical_optimizer::PhysicalOptimizerRule;
use querycluster_plugin_sdk::datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use querycluster_plugin_sdk::datafusion::physical_plan::limit::GlobalLimitExec;
use querycluster_plugin_sdk::datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use querycluster_plugin_sdk::{Session, plugin};

plugin! {
    /// Labels rows, and caps the rows of a result
    bundle "example" {
        options Options {
            /// What example_label returns.
            label: String = "example".to_owned(),
            /// The most rows that a query returns; 0 for no cap.
            max_rows: usize = 0,
        }
        scalar label;
        result_rule cap;
    }
}

fn label(session: &Session<Options>) -> Result<Label> {
    // Volatile keeps the optimizer from working it out on the coordinator.
    Ok(Label { text: session.options().label.clone(), signature: Signature::any(1, Volatility::Volatile) })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Label {
    text: String,
    signature: Signature,
}

impl ScalarUDFImpl for Label {
    fn name(&self) -> &str {
        "example_label"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(ColumnarValue::Scalar(self.text.as_str().into()))
    }
}

fn cap(session: &Session<Options>) -> Result<Cap> {
    Ok(Cap { max_rows: session.options().max_rows })
}

#[derive(Debug)]
struct Cap {
    max_rows: usize,
}

impl PhysicalOptimizerRule for Cap {
    fn name(&self) -> &str {
        "example_cap"
    }

    fn optimize(
        &self,
        mut plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if self.max_rows == 0 {
            return Ok(plan);
        }
        if plan.output_partitioning().partition_count() > 1 {
            plan = Arc::new(CoalescePartitionsExec::new(plan));
        }
        Ok(Arc::new(GlobalLimitExec::new(plan, 0, Some(self.max_rows))))
    }

    fn schema_check(&self) -> bool {
        true
    }
}
