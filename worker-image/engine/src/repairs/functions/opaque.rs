//! Hiding a value from the optimizer, where it would conclude too much.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};

use super::Function;

pub(in crate::repairs) const UNKNOWN: &str = "qc_unknown";

/// Returns its first argument, never as a scalar. Others keep two calls apart.
pub(in crate::repairs) static OPAQUE: Function = Function {
    name: "qc_opaque",
    returns: |types, _| types.first().copied().cloned(),
    invoke: |call| call.args[0].to_array(call.number_rows).map(ColumnarValue::Array),
    preimage: None,
};

/// Returns its argument, as one that may be NULL.
pub(in crate::repairs) static NULLABLE: Function =
    Function { name: "qc_nullable", invoke: |call| Ok(call.args[0].clone()), ..OPAQUE };

/// Any function of constants counts as constant, unless it has no arguments.
pub(in crate::repairs) fn unknown() -> ScalarUDF {
    let anything = |_: &[ColumnarValue]| Ok(ScalarValue::Boolean(Some(true)).into());
    create_udf(UNKNOWN, Vec::new(), DataType::Boolean, Volatility::Volatile, Arc::new(anything))
}
