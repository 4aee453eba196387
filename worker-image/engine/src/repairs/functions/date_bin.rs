//! DataFusion's `date_bin` works in nanoseconds, and gives NULL for a year that those do not reach.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions::datetime::date_bin;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};

use super::{Function, bad_value, on_arrays};

pub(in crate::repairs) static DATE_BIN: Function = Function {
    name: "qc_date_bin",
    returns: |types, _| match types {
        [_, kind @ DataType::Timestamp(..)] | [_, kind @ DataType::Timestamp(..), _] => Some((*kind).clone()),
        _ => None,
    },
    invoke,
    preimage: None,
};

fn invoke(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    on_arrays(&call.args[1..2], |arrays| {
        let (times, mut whole) = (&arrays[0], call.clone());
        whole.args[1] = ColumnarValue::Array(Arc::clone(times));
        let bins = date_bin().inner().invoke_with_args(whole)?.into_array(times.len())?;
        let has_null =
            call.args.iter().any(|arg| matches!(arg, ColumnarValue::Scalar(value) if value.is_null()));
        if bins.null_count() > times.null_count() && !has_null {
            return Err(bad_value("timestamp out of range: date_bin takes years from 1678 to 2261"));
        }
        Ok(bins)
    })
}
