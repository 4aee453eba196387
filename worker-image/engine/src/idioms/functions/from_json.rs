//! JSON as values.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, new_empty_array};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::arrow::json::ReaderBuilder;
use datafusion::common::Result;
use serde_json::Value;

use super::{Function, cast, texts};
use crate::io::text::integers_as_text;
use crate::repairs::bad_value;

pub(super) static ALL: &[&Function] = &[
    // The result has the type of the second argument.
    &Function {
        name: "qc_from_json",
        arity: Some(2),
        returns: |call| Some(call.arg_fields[1].data_type().clone()),
        invoke: from_json,
    },
    &Function {
        name: "qc_json_contains",
        arity: Some(2),
        returns: |_| Some(DataType::Boolean),
        invoke: contains_all,
    },
];

fn from_json(args: &[ArrayRef], kind: &DataType) -> Result<ArrayRef> {
    let documents = texts(&args[0])?;
    let lines: String =
        documents.iter().map(|json| format!("{{\"value\":{}}}", json.unwrap_or("null"))).collect();
    let field = integers_as_text(&Arc::new(Field::new("value", kind.clone(), true)));
    let reader = ReaderBuilder::new(Arc::new(Schema::new([field])));
    let mut batches =
        reader.with_batch_size(args[0].len().max(1)).with_coerce_primitive(true).build(lines.as_bytes())?;
    batches.next().transpose()?.map_or_else(|| Ok(new_empty_array(kind)), |batch| cast(batch.column(0), kind))
}

fn contains_all(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let parse = |json: &str| {
        serde_json::from_str::<Value>(json)
            .map_err(|why| bad_value(format!("an operand of @> is not JSON: {why}")))
    };
    let row = |(whole, part)| {
        Ok(match (parse(whole)?, parse(part)?) {
            // Only at the top does an array contain a bare value.
            (whole @ Value::Array(_), part) if !part.is_array() && !part.is_object() => {
                contains(&whole, &Value::Array(vec![part]))
            }
            (whole, part) => contains(&whole, &part),
        })
    };
    let (wholes, parts) = (texts(&args[0])?, texts(&args[1])?);
    let rows = wholes.iter().zip(&parts).map(|(whole, part)| whole.zip(part).map(row).transpose());
    Ok(Arc::new(rows.collect::<Result<BooleanArray>>()?))
}

/// PostgreSQL's `@>`.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, value)| whole.get(key).is_some_and(|own| contains(own, value)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            part.iter().all(|item| whole.iter().any(|own| contains(own, item)))
        }
        (Value::Number(whole), Value::Number(part)) if whole.is_f64() || part.is_f64() => {
            whole.as_f64() == part.as_f64()
        }
        _ => whole == part,
    }
}
