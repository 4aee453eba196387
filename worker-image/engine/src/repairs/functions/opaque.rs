//! Hiding a value from the optimizer, where it would conclude too much.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};

use super::{Function, on_arrays};

pub(in crate::repairs) const UNKNOWN: &str = "qc_unknown";

/// Returns its first argument. Others keep two calls apart.
pub(in crate::repairs) static OPAQUE: Function = Function {
    name: "qc_opaque",
    returns: |types, _| types.first().copied().cloned(),
    invoke: |call| on_arrays(&call.args, |arrays| Ok(Arc::clone(&arrays[0]))),
    preimage: None,
};

/// Returns its argument, as one that may be NULL.
pub(in crate::repairs) static NULLABLE: Function = Function { name: "qc_nullable", ..OPAQUE };

/// Any function of constants counts as constant, unless it has no arguments.
pub(in crate::repairs) fn unknown() -> ScalarUDF {
    let anything = |_: &[ColumnarValue]| Ok(ScalarValue::Boolean(Some(true)).into());
    create_udf(UNKNOWN, Vec::new(), DataType::Boolean, Volatility::Volatile, Arc::new(anything))
}
