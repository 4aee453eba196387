//! Which casts stay DataFusion's. Those let a filter skip files, so all stay that its optimizer gets right.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::Result;
use datafusion::logical_expr::{Cast, Expr, TryCast, cast, lit};

use super::Coercer;
use super::output::output_type;
use super::zones::zone_of;
use crate::repairs::functions::cast::{CAST, TRY_CAST};
use crate::repairs::functions::zones::is_utc;

impl Coercer<'_> {
    pub(super) fn cast(&self, expr: Expr, to: &DataType) -> Result<Expr> {
        if self.type_of(&expr)? == *to { Ok(expr) } else { self.repair_cast(cast(expr, to.clone())) }
    }

    /// An instant, in the zone whose clocks are to show it.
    pub(super) fn in_session_zone(&self, expr: Expr) -> Result<Expr> {
        Ok(match self.type_of(&expr)? {
            DataType::Timestamp(unit, Some(own)) if self.zones.for_reading(&own) != own => {
                cast(expr, DataType::Timestamp(unit, Some(self.zones.for_reading(&own))))
            }
            _ => expr,
        })
    }

    /// Any other expression stays as it is.
    pub(super) fn repair_cast(&self, mut expr: Expr) -> Result<Expr> {
        let may_fail = matches!(expr, Expr::Cast(_));
        let (Expr::Cast(Cast { expr: operand, field }) | Expr::TryCast(TryCast { expr: operand, field })) =
            &mut expr
        else {
            return Ok(expr);
        };
        if field.data_type().is_temporal() {
            self.normalize_dates(operand)?;
        }
        let (mut from, to) = (self.type_of(operand)?, field.data_type().clone());
        if zone_of(&from).is_some() && zone_of(&to).is_none() && !to.is_numeric() {
            **operand = self.in_session_zone(std::mem::take(operand))?;
            from = self.type_of(operand)?;
        }
        if values_of(&to).is_string() && output_type(&from) != from {
            from = output_type(&from);
            **operand = cast(std::mem::take(operand), from.clone());
        }
        if let Some(text) = operand.as_literal().and_then(|value| value.try_as_str()?)
            && matches!(to, DataType::Interval(_))
            && text.trim().parse::<f64>().is_ok()
        {
            // Arrow would read months.
            **operand = lit(format!("{text} seconds"));
        }
        let is_folded = operand.as_literal().is_some() && !from.is_temporal() && !to.is_temporal();
        if is_folded
            || !field.metadata().is_empty()
            || !needs_own_cast(values_of(&from), values_of(&to), may_fail)
        {
            return Ok(expr);
        }
        Ok(if may_fail { &CAST } else { &TRY_CAST }.call(vec![std::mem::take(operand), lit(to.to_string())]))
    }
}

pub(super) fn values_of(kind: &DataType) -> &DataType {
    match kind {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

/// Whether DataFusion, or its optimizer, gets the cast wrong.
fn needs_own_cast(from: &DataType, to: &DataType, may_fail: bool) -> bool {
    use DataType::*;
    let scale = |kind: &DataType| match kind {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Some(*scale)
        }
        _ => kind.is_integer().then_some(0),
    };
    let is_text = |kind: &DataType| kind.is_string() || kind.is_binary();
    let is_in_utc = |kind: &DataType| zone_of(kind).is_none_or(|zone| is_utc(zone));
    match (from, to) {
        _ if from == to || from.is_null() || from.is_nested() || to.is_nested() => false,
        _ if is_text(from) || is_text(to) => is_text(from) != is_text(to),
        _ if !may_fail => true,
        (_, Boolean) | (Timestamp(..), Time32(_) | Time64(_)) | (Duration(_), Interval(_)) => true,
        (Timestamp(unit, zone), Timestamp(other_unit, other_zone)) => {
            unit != other_unit
                || (zone.is_some() != other_zone.is_some() && !(is_in_utc(from) && is_in_utc(to)))
        }
        (Date32 | Date64, Timestamp(unit, _)) => *unit == TimeUnit::Nanosecond || !is_in_utc(to),
        _ => scale(from).zip(scale(to)).is_some_and(|(from, to)| from > to),
    }
}
