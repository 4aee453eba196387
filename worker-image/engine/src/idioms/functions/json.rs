//! Reading JSON. It is held as text, and `qc_json` gives what the others take: valid, and without spaces.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ListBuilder, StringArray, StringBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use serde_json::value::RawValue;

use super::json_path::{self, Step, items, members};
use super::to_json::to_json;
use super::{Function, Last, list_of_text, texts};
use crate::repairs::bad_value;

const fn of_text(
    name: &'static str,
    arity: Option<usize>,
    invoke: fn(&[ArrayRef], &DataType) -> Result<ArrayRef>,
) -> Function {
    Function { name, arity, returns: |_| Some(DataType::Utf8), invoke }
}

pub(super) static ALL: &[&Function] = &[
    // The value at a path. Text that is no JSON is an error if the third argument is `strict`, and else NULL.
    &of_text("qc_json", Some(3), extract),
    &of_text("qc_json_path", None, path_of_keys),
    &of_text("qc_json_text", Some(1), |args, _| each(args, unquoted)),
    &of_text("qc_json_scalar", Some(1), |args, _| {
        each(args, |json| unquoted(json).filter(|_| !json.starts_with(['{', '['])))
    }),
    &of_text("qc_json_kind", Some(1), |args, _| each(args, |json| Some(kind(json).to_owned()))),
    &Function {
        name: "qc_json_items",
        arity: Some(1),
        returns: list_of_text,
        invoke: |args, _| {
            lists(args, |value| Some(items(value)?.iter().map(|item| item.get().to_owned()).collect()))
        },
    },
    &Function {
        name: "qc_json_keys",
        arity: Some(1),
        returns: list_of_text,
        invoke: |args, _| {
            lists(args, |value| Some(members(value)?.into_iter().map(|(key, _)| key).collect()))
        },
    },
    // An object's keys or an array's indexes, and what they lead to.
    &Function {
        name: "qc_json_labels",
        arity: Some(1),
        returns: list_of_text,
        invoke: |args, _| {
            lists(args, |value| Some(entries(value)?.into_iter().map(|(label, _)| label).collect()))
        },
    },
    &Function {
        name: "qc_json_values",
        arity: Some(1),
        returns: list_of_text,
        invoke: |args, _| {
            lists(args, |value| {
                Some(entries(value)?.iter().map(|(_, value)| value.get().to_owned()).collect())
            })
        },
    },
];

fn entries(value: &RawValue) -> Option<Vec<(String, &RawValue)>> {
    members(value).or_else(|| Some((0..).map(|index: usize| index.to_string()).zip(items(value)?).collect()))
}

fn extract(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let documents =
        if args[0].data_type().is_nested() { texts(&to_json(&args[0])?)? } else { texts(&args[0])? };
    let (paths, modes, mut last) = (texts(&args[1])?, texts(&args[2])?, Last(None));
    let row = |((text, path), mode): ((Option<&str>, Option<_>), _)| {
        let (Some(text), Some(path)) = (text, path) else { return Ok(None) };
        let steps = last.get(path, json_path::parse)?;
        let whole = match serde_json::from_str::<&RawValue>(text) {
            Err(why) if mode == Some("strict") => {
                return Err(bad_value(format!(
                    "{:?} is not JSON: {why}",
                    text.chars().take(60).collect::<String>()
                )));
            }
            Err(_) => return Ok(None),
            Ok(whole) => whole,
        };
        let found = steps.iter().fold(vec![whole], |values, step| {
            values.into_iter().flat_map(|value| step.follow(value)).collect()
        });
        let mut found: Vec<_> = found.into_iter().map(|value| without_spaces(value.get())).collect();
        let is_list = steps.iter().any(|step| matches!(step, Step::All));
        Ok(if is_list { Some(format!("[{}]", found.join(","))) } else { found.pop() })
    };
    Ok(Arc::new(documents.iter().zip(&paths).zip(&modes).map(row).collect::<Result<StringArray>>()?))
}

/// Parsing and writing it again would round its numbers and sort its keys.
fn without_spaces(json: &str) -> String {
    let (mut in_text, mut is_escaped) = (false, false);
    let is_kept = |next: &char| {
        in_text ^= *next == '"' && !is_escaped;
        is_escaped = *next == '\\' && !is_escaped;
        in_text || !next.is_ascii_whitespace()
    };
    json.chars().filter(is_kept).collect()
}

fn path_of_keys(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let mut paths = vec![Some(String::new()); args[0].len()];
    for keys in args {
        for (path, key) in paths.iter_mut().zip(&texts(keys)?) {
            *path = path.take().zip(key).map(|(path, key)| path + &json_path::pointer_step(key));
        }
    }
    Ok(Arc::new(StringArray::from(paths)))
}

fn each(args: &[ArrayRef], convert: fn(&str) -> Option<String>) -> Result<ArrayRef> {
    Ok(Arc::new(texts(&args[0])?.iter().map(|json| convert(json?)).collect::<StringArray>()))
}

fn unquoted(json: &str) -> Option<String> {
    serde_json::from_str(json).unwrap_or_else(|_| Some(json.to_owned()))
}

fn kind(json: &str) -> &'static str {
    match json.chars().next() {
        Some('{') => "object",
        Some('[') => "array",
        Some('"') => "string",
        Some('t' | 'f') => "boolean",
        Some('n') => "null",
        _ => "number",
    }
}

fn lists(args: &[ArrayRef], parts: fn(&RawValue) -> Option<Vec<String>>) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringBuilder::new());
    for json in &texts(&args[0])? {
        let parts = json.and_then(|json| parts(serde_json::from_str(json).ok()?));
        lists.append_option(parts.map(|parts| parts.into_iter().map(Some)));
    }
    Ok(Arc::new(lists.finish()))
}
