//! Extensions that are another crate's functions.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::planner::ExprPlanner;
use datafusion_spark::planner::SparkFunctionPlanner;

use super::Extension;
use crate::common::session_spec::SessionSpec;
use crate::repairs::spark_to_char;

pub(super) struct Json;

impl Extension for Json {
    fn name(&self) -> &str {
        "json"
    }

    fn description(&self) -> &str {
        "json_get, json_as_text, json_contains and the -> and ->> operators, over text that holds JSON"
    }

    fn install(&self, state: &mut SessionState, _: &SessionSpec) -> Result<()> {
        datafusion_functions_json::register_all(state)
    }
}

pub(super) struct Spark;

impl Extension for Spark {
    fn name(&self) -> &str {
        "spark"
    }

    fn description(&self) -> &str {
        "Apache Spark's functions; those that DataFusion has too take Spark's meaning"
    }

    fn planners(&self) -> Vec<Arc<dyn ExprPlanner>> {
        vec![Arc::new(SparkFunctionPlanner)]
    }

    fn install(&self, state: &mut SessionState, _: &SessionSpec) -> Result<()> {
        datafusion_spark::register_all(state)?;
        state.register_udf(spark_to_char()).map(drop)
    }
}
