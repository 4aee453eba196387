use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

use super::Guarded;
use crate::abi::{Invocation, Invoker};

pub(crate) fn scalar(bundle: &str, function: ScalarUDF, config: &Arc<ConfigOptions>) -> ScalarUDF {
    let function = function.inner().with_updated_config(config).unwrap_or(function);
    ScalarUDF::from(Scalar {
        name: function.name().to_owned(),
        aliases: function.aliases().to_vec(),
        signature: function.signature().clone(),
        function: Guarded::function(
            bundle,
            function.name(),
            (Arc::clone(function.inner()), Arc::clone(config)),
        ),
    })
}

pub(crate) fn invoker(function: ScalarUDF, config: Arc<ConfigOptions>) -> Invoker {
    Invoker::new(move |Invocation { arguments, fields, rows }| {
        let mut arg_fields = Schema::try_from(&fields.0)?.fields().to_vec();
        let return_field = arg_fields.pop().expect("the result has a field");
        let args = arguments.into_iter().map(|array| Ok(ColumnarValue::Array(array.try_into()?)));
        let call = ScalarFunctionArgs {
            args: args.collect::<Result<_>>()?,
            arg_fields,
            number_rows: rows,
            return_field,
            config_options: Arc::clone(&config),
        };
        function.inner().invoke_with_args(call)?.try_into()
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Scalar {
    name: String,
    aliases: Vec<String>,
    signature: Signature,
    /// With its session's config.
    function: Guarded<(Arc<dyn ScalarUDFImpl>, Arc<ConfigOptions>)>,
}

impl ScalarUDFImpl for Scalar {
    fn name(&self) -> &str {
        &self.name
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.call(|(function, _)| function.coerce_types(types))
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.call(|(function, _)| function.return_type(types))
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.call(|(function, _)| function.return_field_from_args(call))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.function.call(|(function, config)| {
            let declared = call.return_type().clone();
            let value = function
                .invoke_with_args(ScalarFunctionArgs { config_options: Arc::clone(config), ..call })?;
            if value.data_type() != declared {
                return exec_err!("it returned {}, and had declared {declared}", value.data_type());
            }
            Ok(value)
        })
    }
}
