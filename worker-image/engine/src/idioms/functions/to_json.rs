//! Writing JSON.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion::common::Result;
use datafusion::logical_expr::ScalarFunctionArgs;
use datafusion_functions_json::JSON_UNION_DATA_TYPE;
use datafusion_functions_json::udfs::json_union_to_text_udf;

use super::{Function, cast};
use crate::repairs::bad_value;

pub(super) static ALL: &[&Function] = &[
    &Function {
        name: "qc_to_json",
        arity: Some(1),
        returns: |_| Some(DataType::Utf8),
        invoke: |args, _| to_json(&args[0]),
    },
    &Function {
        name: "qc_json_array",
        arity: None,
        returns: |_| Some(DataType::Utf8),
        invoke: |args, _| joined(args, false),
    },
    &Function {
        name: "qc_json_object",
        arity: None,
        returns: |call| call.arg_fields.len().is_multiple_of(2).then_some(DataType::Utf8),
        invoke: |args, _| joined(args, true),
    },
];

pub(super) fn to_json(values: &ArrayRef) -> Result<ArrayRef> {
    // What the `json` extension's `->` gives.
    if *values.data_type() == *JSON_UNION_DATA_TYPE {
        let field = |kind: &DataType| Arc::new(Field::new("", kind.clone(), true));
        let texts = json_union_to_text_udf().inner().invoke_with_args(ScalarFunctionArgs {
            args: vec![Arc::clone(values).into()],
            arg_fields: vec![field(values.data_type())],
            number_rows: values.len(),
            return_field: field(&DataType::Utf8View),
            config_options: Arc::default(),
        })?;
        return cast(&texts.into_array(values.len())?, &DataType::Utf8);
    }
    let (field, options) = (
        Arc::new(Field::new("", values.data_type().clone(), true)),
        EncoderOptions::default().with_explicit_nulls(true),
    );
    let (mut encoder, nulls) = (make_encoder(&field, values, &options)?, values.logical_nulls());
    let row = |at| {
        nulls.as_ref().is_none_or(|nulls| nulls.is_valid(at)).then(|| {
            let mut bytes = Vec::new();
            encoder.encode(at, &mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        })
    };
    Ok(Arc::new((0..values.len()).map(row).collect::<StringArray>()))
}

/// The arguments as an array's items, or as an object's keys and values.
fn joined(args: &[ArrayRef], is_object: bool) -> Result<ArrayRef> {
    let is_key = |position: usize| is_object && position.is_multiple_of(2);
    let column = |(position, arg): (usize, &ArrayRef)| match is_key(position) {
        true if arg.logical_null_count() > 0 => Err(bad_value("a JSON object's key cannot be NULL")),
        true => to_json(&cast(arg, &DataType::Utf8)?),
        false => to_json(arg),
    };
    let columns = args.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
    let row = |at: usize| {
        let mut json = String::from(if is_object { '{' } else { '[' });
        for (position, column) in columns.iter().enumerate() {
            json += if column.is_null(at) { "null" } else { column.as_string::<i32>().value(at) };
            json.push(if is_key(position) { ':' } else { ',' });
        }
        json.pop();
        Some(json + if is_object { "}" } else { "]" })
    };
    Ok(Arc::new((0..args[0].len()).map(row).collect::<StringArray>()))
}
