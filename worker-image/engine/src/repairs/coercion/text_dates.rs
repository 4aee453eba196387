//! A column of dates that its query also uses as text stays text. Wherever order or the calendar matter, it is
//! read as the dates that it holds.

use std::mem::take;

use datafusion::common::{Result, plan_err};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};

use super::Coercer;
use crate::io::text::{Dates, as_iso};
use crate::repairs::expressions::value_of;
use crate::repairs::functions::iso_date::ISO_DATE;

impl Coercer<'_> {
    fn dates_in(&self, expr: &Expr) -> Result<Option<Dates>> {
        let passed: Vec<&Expr> = match expr {
            Expr::Column(_) | Expr::OuterReferenceColumn(..) | Expr::Alias(_) => {
                return Ok(Dates::of(&expr.to_field(self.schema)?.1));
            }
            Expr::ScalarSubquery(scalar) => {
                return Ok(scalar.subquery.schema().fields().first().and_then(|field| Dates::of(field)));
            }
            Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
                ("nullif", [text, _]) | ("btrim" | "ltrim" | "rtrim" | "qc_nullable", [text]) => vec![text],
                ("coalesce" | "nvl", texts) => texts.iter().collect(),
                _ => Vec::new(),
            },
            Expr::Case(case) => case
                .when_then_expr
                .iter()
                .map(|(_, result)| result)
                .chain(&case.else_expr)
                .map(|result| &**result)
                .collect(),
            _ => Vec::new(),
        };
        let found = passed.iter().map(|text| self.dates_in(text)).collect::<Result<Vec<_>>>()?;
        let Some(dates) = found.iter().flatten().cloned().reduce(|all, next| all.merge(&next)) else {
            return Ok(None);
        };
        let is_date = |text: &Expr| {
            value_of(text).is_some_and(|value| {
                value.is_null() || value.try_as_str().flatten().is_some_and(|text| dates.can_parse(text))
            })
        };
        let all_fit = passed.iter().zip(&found).all(|(text, own)| own.is_some() || is_date(text));
        Ok(all_fit.then_some(dates))
    }

    /// Any other expression stays as it is.
    pub(super) fn read_dates(&self, expr: &mut Expr) -> Result<()> {
        if let Some(dates) = self.dates_in(expr)? {
            let iso = as_iso_text(take(expr).unalias(), &dates)?;
            *expr = self.cast(iso, &dates.data_type)?;
        }
        Ok(())
    }

    /// Constants may be spelt as the column is. Equality is otherwise one of text.
    pub(super) fn compare_as_dates(&self, operands: &mut [&mut Expr], is_ordering: bool) -> Result<()> {
        let found = operands.iter().map(|operand| self.dates_in(operand)).collect::<Result<Vec<_>>>()?;
        let Some(dates) = found.iter().flatten().next() else { return Ok(()) };
        let texts: Vec<_> =
            operands.iter().map(|operand| Some(value_of(operand)?.try_as_str()??.to_owned())).collect();
        let format = dates.format().ok().flatten();
        let is_iso = |text: &String| as_iso(text, None).is_some();
        let mut others = operands.iter().zip(&found).filter(|(_, dates)| dates.is_none());
        let meets_time = others.any(|(other, _)| self.type_of(other).is_ok_and(|kind| kind.is_temporal()));
        let meets_date = meets_time || texts.iter().flatten().any(is_iso);
        match texts.iter().flatten().find(|text| dates.format().is_ok() && as_iso(text, format).is_none()) {
            // ISO text is in the order of its dates.
            Some(text) if is_ordering && format.is_some() => {
                return plan_err!(
                    "dates cannot be compared with {text:?}; write a whole date such as '2026-11-28'"
                );
            }
            None if is_ordering
                || meets_date
                || found.iter().flatten().any(|other| other.format() != dates.format()) => {}
            _ => return Ok(()),
        }
        for (operand, text) in operands.iter_mut().zip(texts) {
            match text.and_then(|text| as_iso(&text, format)) {
                Some(iso) => **operand = lit(iso),
                None => self.read_dates(operand)?,
            }
        }
        Ok(())
    }

    /// Columns that spell their dates differently can share a column only as dates.
    pub(super) fn unify_dates(&self, cells: &mut [&mut Expr]) -> Result<()> {
        let found = cells.iter().map(|cell| self.dates_in(cell)).collect::<Result<Option<Vec<_>>>>()?;
        if found.is_some_and(|found| found.iter().any(|dates| *dates != found[0])) {
            cells.iter_mut().try_for_each(|cell| self.read_dates(cell))?;
        }
        Ok(())
    }

    /// For a cast to a date or a timestamp.
    pub(super) fn normalize_dates(&self, operand: &mut Expr) -> Result<()> {
        if let Some(dates) = self.dates_in(operand)? {
            *operand = as_iso_text(take(operand), &dates)?;
        }
        Ok(())
    }

    /// `min` and `max` give the text of the first and the last date.
    pub(super) fn extreme_by_date(&self, call: &mut AggregateFunction) -> Result<()> {
        if let (name @ ("min" | "max"), [text]) = (call.func.name(), &call.params.args[..])
            && self.dates_in(text)?.is_some()
        {
            let mut key = text.clone();
            self.read_dates(&mut key)?;
            (call.params.order_by, call.params.distinct) = (vec![key.sort(name == "min", false)], false);
            call.func = first_value_udaf();
        }
        Ok(())
    }
}

fn as_iso_text(column: Expr, dates: &Dates) -> Result<Expr> {
    match dates.format() {
        Ok(format) => Ok(ISO_DATE.call(vec![column, lit(format.unwrap_or_default())])),
        Err(ambiguity) => plan_err!("the column {column} {ambiguity}"),
    }
}
