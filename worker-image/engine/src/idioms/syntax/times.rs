//! Forms of dates and intervals that are no calls.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{BinaryOperator, DateTimeField, Expr, Interval};

use super::Rewriter;
use crate::common::ast::{as_text, binary, call, take, text};

const FIELDS: [&str; 6] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"];

impl Rewriter<'_> {
    pub(super) fn time_form(&mut self, expr: &mut Expr) -> Result<Option<Expr>> {
        let mut rewritten = match expr {
            Expr::Extract {
                field: field @ (DateTimeField::Century | DateTimeField::Decade | DateTimeField::Millennium),
                expr: time,
                ..
            } => call(&field.to_string().to_lowercase(), vec![take(time)]),
            Expr::Interval(Interval {
                value, leading_field: Some(first), last_field: Some(last), ..
            }) if let Some(written) = as_text(value) => {
                let Some(spelt) = with_units(written, &first.to_string(), &last.to_string()) else {
                    return plan_err!("{written:?} is not an interval of {first} TO {last}");
                };
                return Ok(Some(Expr::Interval(Interval {
                    value: Box::new(text(spelt)),
                    leading_field: None,
                    leading_precision: None,
                    last_field: None,
                    fractional_seconds_precision: None,
                })));
            }
            Expr::BinaryOp { left, op: BinaryOperator::Overlaps, right } => match (ends(left), ends(right)) {
                (Some(one), Some(other)) => call("qc_overlaps", [one, other].concat()),
                _ => return plan_err!("OVERLAPS takes two periods, as in (a, b) OVERLAPS (c, d)"),
            },
            _ => return Ok(None),
        };
        self.expression(&mut rewritten)?;
        Ok(Some(rewritten))
    }
}

/// `'1 12:30'` from `DAY` to `MINUTE` is `'1 DAY 12 HOUR 30 MINUTE'`.
fn with_units(written: &str, first: &str, last: &str) -> Option<String> {
    let position = |name| FIELDS.iter().position(|field| *field == name);
    let fields = FIELDS.get(position(first)?..=position(last)?)?;
    let (sign, rest) = written.trim().strip_prefix('-').map_or(("", written.trim()), |rest| ("-", rest));
    let counts: Vec<_> = rest.split(['-', ' ', ':']).collect();
    let parts = counts.iter().zip(fields).map(|(count, field)| format!("{sign}{count} {field}"));
    (counts.len() == fields.len()).then(|| Vec::from_iter(parts).join(" "))
}

fn ends(period: &Expr) -> Option<[Expr; 2]> {
    let Expr::Tuple(parts) = period else { return None };
    match <[Expr; 2]>::try_from(parts.clone()).ok()? {
        [start, length @ Expr::Interval(_)] => {
            Some([start.clone(), binary(start, BinaryOperator::Plus, length)])
        }
        both => Some(both),
    }
}
