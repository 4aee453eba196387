//! Returns its first argument, a file's column, unless a value has a fraction. The second is the column's name.

use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};

use super::{Function, bad_value};

pub(in crate::repairs) static WHOLE: Function = Function {
    name: "qc_whole",
    returns: |types, _| types.first().copied().cloned(),
    invoke,
    preimage: None,
};

fn invoke(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let stored = call.args[0].to_array(call.number_rows)?;
    let whole = cast(&cast(&stored, &DataType::Decimal128(38, 0))?, stored.data_type())?;
    // To Arrow, -0.0 is not 0.0.
    let has_fraction = |row: &usize| array_value_to_string(&stored, *row).is_ok_and(|text| text != "-0.0");
    match distinct(&stored, &whole)?.values().set_indices().find(has_fraction) {
        None => Ok(ColumnarValue::Array(stored)),
        Some(row) => Err(bad_value(format!(
            "the column {} is declared as an integer, but a file has {}; declare it as DOUBLE or DECIMAL",
            array_value_to_string(&call.args[1].to_array(1)?, 0)?,
            array_value_to_string(&stored, row)?
        ))),
    }
}
