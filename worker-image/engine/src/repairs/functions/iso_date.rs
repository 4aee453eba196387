use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::ColumnarValue;

use super::{Function, on_arrays, text_argument};
use crate::io::text::all_as_iso;

/// Takes dates as a file spells them and their format, which is empty for ISO, and spells them as a cast needs.
pub(in crate::repairs) static ISO_DATE: Function = Function {
    name: "qc_iso_date",
    returns: |_, call| text_argument(call, 1).map(|_| DataType::Utf8),
    invoke: |call| {
        let format = if let ColumnarValue::Scalar(format) = &call.args[1] {
            format.try_as_str().flatten()
        } else {
            None
        };
        on_arrays(&call.args[..1], |arrays| {
            Ok(all_as_iso(&arrays[0], format.filter(|format| !format.is_empty()))?)
        })
    },
    preimage: None,
};
