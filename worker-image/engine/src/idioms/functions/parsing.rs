//! Times from text, by a pattern in any of the engines' languages. Each is translated to chrono's.

use std::sync::Arc;

use chrono::format::{Item, Parsed, StrftimeItems, parse};
use datafusion::arrow::array::{ArrayRef, Int64Array, StringArray};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::Result;
use datafusion::logical_expr::ReturnFieldArgs;

use super::{Function, Last, texts};
use crate::repairs::{bad_value, java_as_chrono, postgres_as_chrono, timestamps};

/// The letters after `%` that chrono reads otherwise, with what it needs instead.
const C: [(char, &str); 4] = [('f', "%6f"), ('g', "%3f"), ('n', "%9f"), ('c', "%Y-%m-%d %H:%M:%S")];
const MYSQL: [(char, &str); 14] = [
    ('c', "%-m"),
    ('e', "%-d"),
    ('f', "%6f"),
    ('h', "%I"),
    ('i', "%M"),
    ('k', "%-H"),
    ('l', "%-I"),
    ('M', "%B"),
    ('r', "%I:%M:%S %p"),
    ('s', "%S"),
    ('v', "%V"),
    ('W', "%A"),
    ('x', "%G"),
    ('T', "%H:%M:%S"),
];

pub(super) static ALL: &[&Function] = &[
    &Function {
        name: "qc_parse_time",
        arity: Some(3),
        returns,
        invoke: |args, kind| parse_all(args, kind, false),
    },
    &Function {
        name: "qc_try_parse_time",
        arity: Some(3),
        returns,
        invoke: |args, kind| parse_all(args, kind, true),
    },
    &Function {
        name: "qc_chrono_pattern",
        arity: Some(2),
        returns: |_| Some(DataType::Utf8),
        invoke: for_formatting,
    },
];

fn as_chrono(pattern: &str, language: &str) -> Result<String> {
    let looks_like_java = pattern.contains("yy") && pattern.contains('M') || pattern.contains("HH:mm");
    let translated = match language {
        "c" => Ok(with_letters(pattern, &C)),
        "mysql" => Ok(with_letters(pattern, &MYSQL)),
        "java" => java_as_chrono(pattern),
        "postgres or java" if !looks_like_java => postgres_as_chrono(pattern),
        _ => java_as_chrono(pattern).or_else(|why| postgres_as_chrono(pattern).map_err(|_| why)),
    };
    translated.map_err(|why| bad_value(format!("in the pattern {pattern:?}, {why}")))
}

fn with_letters(pattern: &str, letters: &[(char, &str)]) -> String {
    let (mut translated, mut rest) = (String::new(), pattern.chars());
    while let Some(next) = rest.next() {
        let letter = (next == '%').then(|| rest.next()).flatten();
        match letters.iter().find(|(known, _)| Some(*known) == letter) {
            Some((_, chronos)) => translated.push_str(chronos),
            None => translated.extend([next].into_iter().chain(letter)),
        }
    }
    translated
}

fn for_formatting(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let translate = |(pattern, language): (&str, &str)| match pattern.contains('%') {
        true => as_chrono(pattern, language),
        // `date_format` would read it as Spark's.
        false => Ok(format!("'{}'", pattern.replace('\'', "''"))),
    };
    let (patterns, languages) = (texts(&args[0])?, texts(&args[1])?);
    let rows = patterns
        .iter()
        .zip(&languages)
        .map(|(pattern, language)| pattern.zip(language).map(translate).transpose());
    Ok(Arc::new(rows.collect::<Result<StringArray>>()?))
}

fn has_offset(chronos: &str) -> bool {
    chronos.contains("%z") || chronos.contains("%:z")
}

/// Text that has an offset is an instant.
fn returns(call: &ReturnFieldArgs) -> Option<DataType> {
    let constant = |position: usize| call.scalar_arguments[position]?.try_as_str()?;
    let pattern =
        constant(1).zip(constant(2)).and_then(|(pattern, language)| as_chrono(pattern, language).ok());
    Some(DataType::Timestamp(
        TimeUnit::Microsecond,
        pattern.is_some_and(|pattern| has_offset(&pattern)).then(|| "UTC".into()),
    ))
}

fn parse_all(args: &[ArrayRef], kind: &DataType, is_try: bool) -> Result<ArrayRef> {
    let (values, patterns, languages, mut last) =
        (texts(&args[0])?, texts(&args[1])?, texts(&args[2])?, Last(None));
    let mut row = |text: &str, pattern, language| {
        let items = last.get(pattern, |pattern| {
            let chronos = as_chrono(pattern, language)?;
            if has_offset(&chronos) && matches!(kind, DataType::Timestamp(_, None)) {
                return Err(bad_value(format!(
                    "the pattern {pattern:?} has an offset, so it must be a constant"
                )));
            }
            // These read any number of digits, and `Z` or an offset without minutes.
            let chronos =
                [".%3f", ".%6f", ".%9f"].iter().fold(chronos, |all, exact| all.replace(exact, "%.f"));
            let items =
                StrftimeItems::new(&chronos.replace("%:z", "%z").replace("%z", "%#z")).parse_to_owned();
            items.map_err(|_| bad_value(format!("the pattern {pattern:?} has a field that is not supported")))
        })?;
        match parse_one(text, items) {
            Err(why) if !is_try => {
                Err(bad_value(format!("{text:?} does not fit the pattern {pattern:?}: {why}")))
            }
            micros => Ok(micros.ok()),
        }
    };
    let rows = values.iter().zip(&patterns).zip(&languages).map(|((text, pattern), language)| {
        match (text, pattern, language) {
            (Some(text), Some(pattern), Some(language)) => row(text, pattern, language),
            _ => Ok(None),
        }
    });
    timestamps(rows.collect::<Result<Int64Array>>()?, kind)
}

/// What the pattern leaves out is as at the start of 1970.
fn parse_one(text: &str, items: &[Item]) -> chrono::ParseResult<i64> {
    let mut parsed = Parsed::new();
    parse(&mut parsed, text.trim(), items.iter())?;
    if parsed.timestamp().is_none() {
        if parsed.year().or(parsed.year_mod_100()).or(parsed.isoyear()).is_none() {
            parsed.set_year(1970)?;
        }
        if parsed
            .ordinal()
            .or(parsed.isoweek())
            .or(parsed.week_from_mon())
            .or(parsed.week_from_sun())
            .is_none()
        {
            parsed.set_month(parsed.month().unwrap_or(1).into())?;
            parsed.set_day(parsed.day().unwrap_or(1).into())?;
        }
        match (parsed.hour_mod_12(), parsed.hour_div_12()) {
            (None, _) => parsed.set_hour(0)?,
            (_, None) => parsed.set_ampm(false)?,
            _ => {}
        }
        parsed.set_minute(parsed.minute().unwrap_or(0).into())?;
    }
    let offset = parsed.offset().unwrap_or(0);
    Ok(parsed.to_naive_datetime_with_offset(offset)?.and_utc().timestamp_micros()
        - i64::from(offset) * 1_000_000)
}
