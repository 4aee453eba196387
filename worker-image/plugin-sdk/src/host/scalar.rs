//! datafusion-ffi sends the session's options with every batch, and fails on an extension's. A plugin's
//! function has had its options since it was made, so it is sent the defaults, and ignores them.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use datafusion_ffi::udf::FFI_ScalarUDF;

static DEFAULTS: LazyLock<Arc<ConfigOptions>> = LazyLock::new(Arc::default);

pub(super) fn adopt(function: &FFI_ScalarUDF) -> ScalarUDF {
    Adopted(ScalarUDF::new_from_shared_impl(function.into())).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Adopted(ScalarUDF);

impl ScalarUDFImpl for Adopted {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(call)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.0.invoke_with_args(ScalarFunctionArgs { config_options: Arc::clone(&DEFAULTS), ..call })
    }
}
