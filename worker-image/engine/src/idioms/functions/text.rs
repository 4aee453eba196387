//! Splitting text, and what a regular expression finds in it.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, ListBuilder, StringArray, StringBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use regex::Regex;

use super::{Function, Last, integers, list_of_text, texts};
use crate::repairs::bad_value;

pub(super) static ALL: &[&Function] = &[
    // The third argument is the most parts, or 0 for all.
    &Function {
        name: "qc_split",
        arity: Some(3),
        returns: list_of_text,
        invoke: |args, _| lists(args, |separator| compile(&regex::escape(separator)), split),
    },
    &Function {
        name: "qc_regexp_split",
        arity: Some(3),
        returns: list_of_text,
        invoke: |args, _| lists(args, compile, split),
    },
    // The third is a group.
    &Function {
        name: "qc_regexp_extract_all",
        arity: Some(3),
        returns: list_of_text,
        invoke: |args, _| lists(args, compile, extract_all),
    },
    // The fourth is the result where nothing matches.
    &Function {
        name: "qc_regexp_extract",
        arity: Some(4),
        returns: |_| Some(DataType::Utf8),
        invoke: extract,
    },
    // The third is PostgreSQL's flags.
    &Function {
        name: "qc_regexp_groups",
        arity: Some(3),
        returns: |call| Some(DataType::new_list(list_of_text(call)?, true)),
        invoke: groups,
    },
];

type Parts<'a> = Result<Vec<Option<&'a str>>>;

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| bad_value(format!("the regular expression is not valid: {error}")))
}

fn lists(
    args: &[ArrayRef],
    compile: fn(&str) -> Result<Regex>,
    parts: for<'a> fn(&'a str, &Regex, i64) -> Parts<'a>,
) -> Result<ArrayRef> {
    let (values, patterns, numbers) = (texts(&args[0])?, texts(&args[1])?, integers(&args[2])?);
    let (mut lists, mut last) = (ListBuilder::new(StringBuilder::new()), Last(None));
    for ((text, pattern), number) in values.iter().zip(&patterns).zip(&numbers) {
        match (text, pattern, number) {
            (Some(text), Some(pattern), Some(number)) => {
                lists.append_value(parts(text, last.get(pattern, compile)?, number)?)
            }
            _ => lists.append_null(),
        }
    }
    Ok(Arc::new(lists.finish()))
}

/// An empty match at either end cuts nothing off.
fn split<'a>(text: &'a str, separator: &Regex, most: i64) -> Parts<'a> {
    let cuts = separator
        .find_iter(text)
        .filter(|found| !found.is_empty() || (1..text.len()).contains(&found.start()));
    let (mut parts, mut start) = (Vec::new(), 0);
    for cut in cuts.take(if most > 0 { most as usize - 1 } else { usize::MAX }) {
        parts.push(Some(&text[start..cut.start()]));
        start = cut.end();
    }
    parts.push(Some(&text[start..]));
    Ok(parts)
}

fn group_of(pattern: &Regex, number: i64) -> Result<usize> {
    let group = usize::try_from(number).ok().filter(|group| *group < pattern.captures_len());
    group.ok_or_else(|| {
        bad_value(format!("the regular expression {:?} has no group {number}", pattern.as_str()))
    })
}

fn extract_all<'a>(text: &'a str, pattern: &Regex, number: i64) -> Parts<'a> {
    let group = group_of(pattern, number)?;
    Ok(pattern.captures_iter(text).map(|found| Some(found.get(group)?.as_str())).collect())
}

fn extract(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (values, patterns, numbers, defaults) =
        (texts(&args[0])?, texts(&args[1])?, integers(&args[2])?, texts(&args[3])?);
    let mut last = Last(None);
    let row = |(at, default)| {
        if values.is_null(at) || patterns.is_null(at) || numbers.is_null(at) {
            return Ok(None);
        }
        let pattern = last.get(patterns.value(at), compile)?;
        let found = match group_of(pattern, numbers.value(at))? {
            0 => pattern.find(values.value(at)),
            group => pattern.captures(values.value(at)).and_then(|found| found.get(group)),
        };
        Ok(found.map(|found| found.as_str()).or(default))
    };
    Ok(Arc::new(defaults.iter().enumerate().map(row).collect::<Result<StringArray>>()?))
}

/// For each match, its groups, or itself if the pattern has none.
fn groups(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (values, patterns, flags) = (texts(&args[0])?, texts(&args[1])?, texts(&args[2])?);
    let (mut lists, mut last) = (ListBuilder::new(ListBuilder::new(StringBuilder::new())), Last(None));
    for ((text, pattern), flags) in values.iter().zip(&patterns).zip(&flags) {
        if let (Some(text), Some(pattern), Some(flags)) = (text, pattern, flags) {
            let pattern =
                last.get(pattern, |pattern| compile(&format!("(?{}:{pattern})", flags.replace('g', ""))))?;
            for found in pattern.captures_iter(text) {
                let groups = found.iter().skip(usize::from(found.len() > 1));
                lists.values().append_value(groups.map(|group| Some(group?.as_str())));
            }
        }
        lists.append(true);
    }
    Ok(Arc::new(lists.finish()))
}
