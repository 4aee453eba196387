//! A plugin's scalar function: datafusion-ffi's for planning, and its `Invoker` for each batch.

use std::fmt;
use std::hash::{Hash, Hasher};

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use datafusion_ffi::arrow_wrappers::{WrappedArray, WrappedSchema};
use datafusion_ffi::udf::FFI_ScalarUDF;

use crate::abi::{Invocation, Invoker};

pub(super) fn adopt((function, invoker): (&FFI_ScalarUDF, Invoker)) -> ScalarUDF {
    Adopted(ScalarUDF::new_from_shared_impl(function.into()), invoker).into()
}

struct Adopted(ScalarUDF, Invoker);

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
        let ScalarFunctionArgs { args, mut arg_fields, number_rows: rows, return_field, .. } = call;
        let arguments = args.into_iter().map(|value| Ok(WrappedArray::try_from(&value.into_array(rows)?)?));
        arg_fields.push(return_field);
        let fields = WrappedSchema(Schema::new(arg_fields).try_into()?);
        let invocation = Invocation { arguments: arguments.collect::<Result<_>>()?, fields, rows };
        self.1.invoke(invocation).map_err(DataFusionError::Ffi)?.try_into()
    }
}

impl fmt::Debug for Adopted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl PartialEq for Adopted {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Adopted {}

impl Hash for Adopted {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}
