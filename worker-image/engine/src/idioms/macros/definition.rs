//! A definition is `name | other_name (parameters) = expression`, and goes on in indented lines. The first one that
//! takes a call's arguments gives its meaning.
//!
//! | Parameter | Takes |
//! |---|---|
//! | `x` | anything |
//! | `x...` | one or more arguments |
//! | `x: list` | a value whose type is of that kind; a definition has one such parameter at most |
//! | `x: unit` | a unit of time, with or without quotes, or any other expression |
//! | `x: days` | a unit of a day or more, as a constant |
//! | `x: pattern` | constant text with letters and without `%` |
//! | `x: 'text'` | constant text that has this within it |
//! | `x: word` | a word without quotes, as text |
//! | `x: utf8` | the name of that encoding, as a constant |
//! | `x: true` | that constant |
//!
//! With `OVER` after its parameters, it is only for calls that have a window. The aggregates of the expression get the
//! call's `DISTINCT`, `ORDER BY`, `FILTER` and `OVER`. The expression cannot call another macro.

use std::fmt;

use datafusion::sql::sqlparser::ast::{Expr, Value};

use super::expansion::Call;
use crate::common::ast::{as_text, text, unquoted};
use crate::idioms::functions::units::Unit;
use crate::idioms::overloads::KINDS;

#[derive(Clone)]
pub(super) struct Macro {
    pub extension: Option<&'static str>,
    /// Each name, with what it takes.
    pub parameters: Vec<(&'static str, &'static str)>,
    is_variadic: bool,
    needs_window: bool,
    pub body: &'static str,
}

pub(super) fn parse(file: &'static str, extension: Option<&'static str>) -> Vec<(&'static str, Macro)> {
    let is_start = |at: &usize| !file[*at..].starts_with(' ');
    let starts: Vec<_> =
        [0].into_iter().chain(file.match_indices('\n').map(|(at, _)| at + 1).filter(is_start)).collect();
    let entries = starts.windows(2).map(|ends| file[ends[0]..ends[1]].trim());
    let definition = |entry: &'static str| {
        let (names, rest) = entry.split_once('(')?;
        let (parameters, rest) = rest.split_once(')')?;
        let (window, body) = rest.split_once('=')?;
        let parameter = |written: &'static str| {
            written.trim_end_matches("...").split_once(": ").unwrap_or((written.trim_end_matches("..."), ""))
        };
        let definition = Macro {
            extension,
            parameters: parameters.split_terminator(", ").map(parameter).collect(),
            is_variadic: parameters.ends_with("..."),
            needs_window: window.trim() == "OVER",
            body: body.trim(),
        };
        Some(names.split('|').map(move |name| (name.trim(), definition.clone())))
    };
    let entries = entries.filter(|entry| !entry.is_empty() && !entry.starts_with("--"));
    entries
        .flat_map(|entry| definition(entry).unwrap_or_else(|| panic!("{entry} is no definition")))
        .collect()
}

impl Macro {
    /// As far as can be told without types.
    pub fn takes(&self, call: &Call) -> bool {
        let (given, wanted) = (call.args.len(), self.parameters.len());
        (given == wanted || (self.is_variadic && given > wanted))
            && (call.function.over.is_some() || !self.needs_window)
            && self.parameters.iter().zip(&call.args).all(|((_, takes), arg)| is_taken(takes, arg))
    }

    /// The position and the kind of the parameter that needs a type.
    pub fn typed(&self) -> Option<(usize, &'static str)> {
        self.parameters.iter().map(|(_, takes)| *takes).enumerate().find(|(_, takes)| KINDS.contains(takes))
    }

    pub fn is_typed(&self) -> bool {
        self.typed().is_some()
    }

    /// The arguments of each parameter.
    pub fn bind(&self, call: &Call) -> Vec<(&'static str, Vec<Expr>)> {
        let last = self.parameters.len().saturating_sub(1);
        let bound = |(position, (name, takes)): (usize, &(&'static str, &str))| {
            let arg = call.args[position];
            let values = match unit(arg) {
                Some(unit) if ["unit", "days"].contains(takes) => vec![text(unit.name())],
                _ if *takes == "word" => vec![text(unquoted(arg))],
                _ if position == last => call.args[position..].iter().copied().cloned().collect(),
                _ => vec![arg.clone()],
            };
            (*name, values)
        };
        self.parameters.iter().enumerate().map(bound).collect()
    }
}

fn unit(arg: &Expr) -> Option<Unit> {
    match arg {
        Expr::Identifier(name) if name.quote_style.is_none() && name.value.len() > 2 => {
            Unit::named(&name.value)
        }
        other => Unit::named(as_text(other)?),
    }
}

fn is_taken(takes: &str, arg: &Expr) -> bool {
    match takes {
        "days" => unit(arg).is_some_and(Unit::is_whole_days),
        "pattern" => {
            as_text(arg).is_some_and(|text| !text.contains('%') && text.contains(char::is_alphabetic))
        }
        "utf8" => as_text(arg).is_some_and(|name| name.replace('-', "").eq_ignore_ascii_case("utf8")),
        "true" | "false" => {
            matches!(arg, Expr::Value(value) if value.value == Value::Boolean(takes == "true"))
        }
        _ if takes.starts_with('\'') => {
            as_text(arg).is_some_and(|text| text.contains(takes.trim_matches('\'')))
        }
        _ => true,
    }
}

impl fmt::Display for Macro {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self
            .parameters
            .iter()
            .map(|(name, takes)| if takes.starts_with('\'') { *takes } else { *name })
            .collect();
        write!(f, "({}{})", names.join(", "), if self.is_variadic { ", …" } else { "" })
    }
}
