//! `request_header(name)`, `setting(key)` and `node_name()`.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use querycluster_config::did_you_mean;

use crate::common::session_spec::SessionSpec;
use crate::extensions::settings;
use crate::repairs::is_repair;

/// No extension may take these names.
pub(crate) fn is_own_function(name: &str) -> bool {
    ["node_name", "request_header", "setting"].contains(&name) || is_repair(name)
}

pub(crate) fn install(state: &mut SessionState, node_name: &str, spec: &SessionSpec) -> Result<()> {
    // Volatile keeps the optimizer from working them out on the coordinator.
    let by_name = || Signature::string(1, Volatility::Volatile);
    for (name, signature, source) in [
        ("node_name", Signature::nullary(Volatility::Volatile), Source::Node(node_name.to_owned())),
        ("request_header", by_name(), Source::Headers(spec.headers.clone())),
        ("setting", by_name(), Source::Settings(spec.settings.clone())),
    ] {
        state.register_udf(Arc::new(ScalarUDF::from(SessionFunction { name, signature, source })))?;
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SessionFunction {
    name: &'static str,
    signature: Signature,
    source: Source,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Source {
    Node(String),
    Headers(BTreeMap<String, String>),
    Settings(BTreeMap<String, String>),
}

impl ScalarUDFImpl for SessionFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match &self.source {
            Source::Node(name) => Ok(ColumnarValue::Scalar(name.as_str().into())),
            Source::Headers(headers) => {
                look_up(&call.args[0], |name| Ok(headers.get(&name.to_ascii_lowercase()).cloned()))
            }
            Source::Settings(set) => {
                let values = settings::values_as_set(&call.config_options, set);
                look_up(&call.args[0], |key| match values.get(key) {
                    Some(value) => Ok(value.clone()),
                    None => plan_err!("unknown setting {key:?}{}", did_you_mean(key, values.keys())),
                })
            }
        }
    }
}

fn look_up(names: &ColumnarValue, find: impl Fn(&str) -> Result<Option<String>>) -> Result<ColumnarValue> {
    let find = |name: Option<&str>| name.map_or(Ok(None), &find);
    Ok(match names {
        ColumnarValue::Scalar(name) => {
            ColumnarValue::Scalar(ScalarValue::Utf8(find(name.try_as_str().flatten())?))
        }
        ColumnarValue::Array(names) => {
            let names = cast(names, &DataType::Utf8)?;
            let values: Result<StringArray> = names.as_string::<i32>().iter().map(find).collect();
            ColumnarValue::Array(Arc::new(values?))
        }
    })
}
