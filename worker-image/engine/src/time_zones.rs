//! Given a column of text, `to_timestamp` and its kin promise the session's time zone and return
//! none. The instants are right, but whatever reads them next takes them for UTC.

use std::sync::Arc;

use datafusion::arrow::array::make_array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};

pub(crate) fn label_timestamps(state: &mut SessionState) -> Result<()> {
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
        Ok(match self.0.inner().invoke_with_args(args)? {
            // A cast would move the instants.
            ColumnarValue::Array(instants) => ColumnarValue::Array(make_array(
                instants.to_data().into_builder().data_type(promised).build()?,
            )),
            scalar => scalar,
        })
    }
}
