//! Given a column of text, `to_timestamp` and its kin promise the session's time zone and return
//! none. The instants are right, but whatever reads them next takes them for UTC. Given a number,
//! `to_timestamp` counts from midnight in that zone.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::functions::datetime::to_timestamp;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};

use super::functions::on_arrays;
use super::functions::zones::{ticks, timestamps};

pub(super) fn install(state: &mut SessionState) -> Result<()> {
    if state.config_options().execution.time_zone.is_some() {
        for unit in ["", "_seconds", "_millis", "_micros", "_nanos"] {
            let function = state.udf(&format!("to_timestamp{unit}"))?;
            state.register_udf(Arc::new(ScalarUDF::from(Zoned(function))))?;
        }
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Zoned(Arc<ScalarUDF>);

impl ScalarUDFImpl for Zoned {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let promised = args.return_type().clone();
        let counts = self.name() == "to_timestamp" && args.args[0].data_type().is_numeric();
        let function = if counts { to_timestamp(&ConfigOptions::default()) } else { Arc::clone(&self.0) };
        on_arrays(&[function.inner().invoke_with_args(args)?], |instants| {
            timestamps(ticks(&instants[0])?, &promised)
        })
    }
}
