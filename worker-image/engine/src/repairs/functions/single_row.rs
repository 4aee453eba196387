//! The check that a correlated scalar subquery has one row at most.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::max;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};

use super::{Function, bad_value};

/// Takes one of the subquery's values and the number of its rows, and returns the value.
pub(in crate::repairs) static SINGLE_ROW: Function = Function {
    name: "qc_single_row",
    returns: |types, _| match types {
        [value, DataType::Int64] => Some((*value).clone()),
        _ => None,
    },
    invoke,
    preimage: None,
};

fn invoke(mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    if max(call.args[1].to_array(call.number_rows)?.as_primitive::<Int64Type>()) > Some(1) {
        return Err(bad_value("a scalar subquery returned more than one row"));
    }
    Ok(call.args.swap_remove(0))
}
