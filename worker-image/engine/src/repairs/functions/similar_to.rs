//! The regular expression that a `SIMILAR TO` pattern stands for. DataFusion takes the pattern for one.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};

use super::{Function, on_arrays, text_argument};

/// Takes the pattern and its escape character.
pub(in crate::repairs) static SIMILAR_TO_REGEX: Function = Function {
    name: "qc_similar_to_regex",
    returns: |_, call| text_argument(call, 1).map(|_| DataType::Utf8),
    invoke,
    preimage: None,
};

fn invoke(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let escape = match &call.args[1] {
        ColumnarValue::Scalar(escape) => escape.to_string().chars().next(),
        ColumnarValue::Array(_) => None,
    };
    on_arrays(&call.args[..1], |arrays| {
        let patterns = cast(&arrays[0], &DataType::Utf8)?;
        let regexes = patterns.as_string::<i32>().iter().map(|pattern| Some(regex(pattern?, escape)));
        Ok(Arc::new(regexes.collect::<StringArray>()))
    })
}

fn regex(pattern: &str, escape: Option<char>) -> String {
    let (mut regex, mut characters, mut brackets) = (String::from("(?s)^(?:"), pattern.chars(), 0);
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => match characters.next() {
                // As in PostgreSQL, `\d` and its like are classes.
                Some(letter) if letter.is_ascii_alphanumeric() => regex.extend(['\\', letter]),
                Some(other) => regex.push_str(&regex::escape(&other.to_string())),
                None => {}
            },
            '\\' => regex.push_str(r"\\"),
            '[' => {
                // Within brackets, only a class such as `[:alpha:]` opens another pair.
                let opens = brackets == 0 || characters.as_str().starts_with(':');
                regex.push_str(if opens { "[" } else { r"\[" });
                brackets += usize::from(opens);
            }
            ']' if brackets > 0 && !regex.ends_with('[') && !regex.ends_with("[^") => {
                regex.push(']');
                brackets -= 1;
            }
            '&' | '~' if brackets > 0 => regex.extend(['\\', character]),
            _ if brackets > 0 => regex.push(character),
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '.' | '^' | '$' => regex.extend(['\\', character]),
            _ => regex.push(character),
        }
    }
    regex + ")$"
}
