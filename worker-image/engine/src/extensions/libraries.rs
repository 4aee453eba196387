//! The built-in extensions that add functions, or choose what their names mean.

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
        "Spark's meaning for the functions on which engines disagree, such as concat and split"
    }

    fn planners(&self) -> Vec<Arc<dyn ExprPlanner>> {
        vec![Arc::new(SparkFunctionPlanner)]
    }

    fn install(&self, state: &mut SessionState, _: &SessionSpec) -> Result<()> {
        // Spark's has no sliding frames, so a macro gives ours its types.
        let avg = state.udaf("avg")?;
        datafusion_spark::register_all(state)?;
        crate::memory::guard_functions(state)?;
        state.register_udaf(avg)?;
        state.register_udf(spark_to_char()).map(drop)
    }
}

/// Its meanings are macros, which `idioms` looks up by this name.
pub(super) struct Trino;

impl Extension for Trino {
    fn name(&self) -> &str {
        "trino"
    }

    fn description(&self) -> &str {
        "Trino's meaning for the functions on which engines disagree, such as date_diff and regexp_replace"
    }
}
