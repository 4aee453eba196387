//! PostgreSQL's `to_char` of a number, for patterns such as `FM$9,990.00`.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use regex::Regex;

use super::{Function, cast, texts};
use crate::repairs::bad_value;

static PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^((?i:FM)?)(\$?)([90][90,G]*)(?:[.D]([90]+))?(%?)$").expect("it is valid"));

pub(super) static ALL: &[&Function] = &[&Function {
    name: "qc_number_to_char",
    arity: Some(2),
    returns: |_| Some(DataType::Utf8),
    invoke: |args, _| {
        let patterns = texts(&args[1])?;
        let row = |(at, pattern): (usize, Option<&str>)| {
            pattern.map_or(Ok(None), |pattern| written(&args[0].slice(at, 1), pattern))
        };
        Ok(Arc::new(patterns.iter().enumerate().map(row).collect::<Result<StringArray>>()?))
    },
}];

fn written(number: &ArrayRef, pattern: &str) -> Result<Option<String>> {
    let found = PATTERN.captures(pattern).filter(|_| pattern.len() < 30).ok_or_else(|| {
        bad_value(format!(
            "the pattern {pattern:?} is not supported; a number's has FM, $, 9, 0, commas, a point and %"
        ))
    })?;
    let [fill, currency, whole, fraction, percent] =
        [1, 2, 3, 4, 5].map(|group| found.get(group).map_or("", |part| part.as_str()));
    let rounded = texts(&cast(number, &DataType::Decimal128(38, fraction.len() as i8))?)?;
    let Some(rounded) = rounded.iter().next().flatten() else { return Ok(None) };
    let (sign, digits) = rounded.strip_prefix('-').map_or((" ", rounded), |digits| ("-", digits));
    let (digits, decimals) = digits.split_once('.').unwrap_or((digits, ""));

    // A zero before the point shows only where the pattern has a 0, or no point.
    let places = whole.replace([',', 'G'], "");
    let least = places.trim_start_matches('9').len().max(usize::from(fraction.is_empty()));
    let mut digits: Vec<_> = format!("{:0>least$}", digits.trim_start_matches('0')).chars().collect();
    if digits.len() > places.len() {
        return Err(bad_value(format!("{rounded} has more digits than the pattern {pattern:?}")));
    }
    let mut before = String::new();
    for place in whole.chars().rev() {
        match (digits.is_empty(), place) {
            (true, _) => break,
            (_, ',' | 'G') => before.insert(0, ','),
            _ => before.insert(0, digits.pop().expect("there is one")),
        }
    }
    let point = if fraction.is_empty() { "" } else { "." };
    Ok(Some(if fill.is_empty() {
        format!("{currency}{:>1$}{point}{decimals}{percent}", format!("{sign}{before}"), whole.len() + 1)
    } else {
        let decimals =
            &decimals[..decimals.trim_end_matches('0').len().max(fraction.trim_end_matches('9').len())];
        let before = if before.is_empty() && decimals.is_empty() { "0" } else { &before };
        format!("{currency}{}{before}{point}{decimals}{percent}", sign.trim())
    }))
}
