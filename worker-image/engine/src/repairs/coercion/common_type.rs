//! The type that several operands are brought to, where DataFusion's choice would change or refuse a value.

use chrono::{DateTime, Utc};
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::binary::comparison_coercion;
use datafusion::logical_expr::{Expr, lit};

use super::Coercer;
use super::casts::values_of;
use super::zones::zone_of;
use crate::repairs::expressions::{is_constant, value_of};
use crate::repairs::functions::cast::SATURATING_CAST;
use crate::repairs::functions::comparable::COMPARABLE;
use crate::repairs::functions::opaque::OPAQUE;
use crate::repairs::functions::zones::{nanos_per_tick, ticks};

/// The years that nanoseconds hold whole.
const NANOSECOND_YEARS: std::ops::RangeInclusive<i64> = 1678..=2260;
/// The magnitudes that survive DataFusion's cast of a float to `DECIMAL(30, 15)`.
const DECIMAL_MAGNITUDES: std::ops::Range<f64> = 1e-7..1e15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Compared,
    /// One of them is the result, as of a `CASE` or a `UNION`.
    Merged,
    Subtracted,
}

impl Coercer<'_> {
    pub(super) fn compare(&self, operands: &mut [&mut Expr]) -> Result<()> {
        self.unify(operands, Use::Compared)?;
        let types = self.types_of(operands)?;
        let is_span = |kind: &DataType| matches!(kind, DataType::Interval(_) | DataType::Duration(_));
        if types.iter().any(is_span) {
            if types.iter().all(|kind| *kind == types[0] && matches!(kind, DataType::Duration(_))) {
                return Ok(());
            }
            for (operand, kind) in operands.iter_mut().zip(&types) {
                let span = if is_span(kind) { kind } else { &DataType::Interval(IntervalUnit::MonthDayNano) };
                if !is_span(kind) && !kind.is_string() && !kind.is_null() {
                    return plan_err!("an interval cannot be compared with a {kind}");
                }
                **operand = COMPARABLE.call(vec![self.cast(std::mem::take(*operand), span)?]);
            }
            return Ok(());
        }
        if let Some(common) =
            types[1..].iter().try_fold(types[0].clone(), |all, kind| comparison_coercion(&all, kind))
        {
            for operand in operands.iter_mut() {
                **operand = self.cast(std::mem::take(*operand), &common)?;
                self.make_comparable(operand)?;
            }
        }
        hide_far_years(operands);
        Ok(())
    }

    pub(super) fn make_comparable(&self, expr: &mut Expr) -> Result<()> {
        let needs_it = match (self.type_of(expr)?, &*expr) {
            (DataType::Float32 | DataType::Float64, Expr::Cast(cast)) => {
                self.type_of(&cast.expr)?.is_floating()
            }
            (DataType::Float32 | DataType::Float64 | DataType::Interval(_), _) => true,
            _ => false,
        };
        if needs_it {
            let bare = std::mem::take(expr).unalias();
            *expr = if COMPARABLE.is_called_by(&bare) { bare } else { COMPARABLE.call(vec![bare]) };
        }
        Ok(())
    }

    fn types_of(&self, operands: &[&mut Expr]) -> Result<Vec<DataType>> {
        operands.iter().map(|operand| Ok(values_of(&self.type_of(operand)?).clone())).collect()
    }

    /// Leaves to DataFusion what it gets right.
    pub(super) fn unify(&self, operands: &mut [&mut Expr], usage: Use) -> Result<()> {
        let types = self.types_of(operands)?;
        if types.iter().all(|kind| *kind == types[0]) {
            return Ok(());
        }
        let typed: Vec<_> = operands.iter().map(|operand| &**operand).zip(&types).collect();
        let Some(common) = self.common_timestamp(&typed, usage).or_else(|| common_number(&typed, usage))
        else {
            return Ok(());
        };
        let saturates =
            usage == Use::Compared && matches!(common, DataType::Timestamp(TimeUnit::Nanosecond, _));
        for (operand, kind) in operands.iter_mut().zip(&types) {
            let expr = std::mem::take(*operand);
            **operand = match kind {
                DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Null => self.cast(expr, &common)?,
                _ if saturates => SATURATING_CAST.call(vec![expr, lit(common.to_string())]),
                _ => self.cast(expr, &common)?,
            };
        }
        Ok(())
    }

    fn common_timestamp(&self, operands: &[(&Expr, &DataType)], usage: Use) -> Option<DataType> {
        let is_time =
            |kind: &DataType| matches!(kind, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64);
        let types = || operands.iter().map(|(_, kind)| *kind).filter(|kind| !kind.is_null());
        let unit = |kind: &DataType| if let DataType::Timestamp(unit, _) = kind { Some(*unit) } else { None };
        let finest = types().filter_map(unit).max()?;
        if !types().all(|kind| is_time(kind) || kind.is_string()) {
            return None;
        }
        let zone = types().find_map(zone_of).map(|first| match types().all(|kind| zone_of(kind).is_some()) {
            true => first.clone(),
            false => self.zones.for_reading(first),
        });
        if types().all(|kind| unit(kind).is_some_and(|unit| unit == finest)) {
            return Some(DataType::Timestamp(finest, zone));
        }
        let (constants, columns): (Vec<_>, Vec<_>) =
            operands.iter().filter(|(_, kind)| !kind.is_null()).partition(|(expr, _)| is_constant(expr));
        let is_fine = |kind: &DataType| kind.is_string() || unit(kind) == Some(TimeUnit::Nanosecond);
        let time =
            |(expr, kind): &&(&Expr, &DataType)| (value_of(expr).as_ref().and_then(as_time), is_fine(kind));
        let times: Vec<_> = constants.iter().map(time).collect();
        let known = || times.iter().filter_map(|(time, _)| *time);
        let has_far = known().any(|time| time.timestamp_nanos_opt().is_none());
        let has_nanos = known().any(|time| time.timestamp_subsec_nanos() % 1000 != 0);
        let has_fine_column = columns.iter().any(|(_, kind)| is_fine(kind));
        let needs_nanos = match usage {
            Use::Compared => has_fine_column || has_nanos || times.contains(&(None, true)),
            Use::Merged => !has_far && (has_fine_column || has_nanos || columns.is_empty()),
            // A cast of the difference to a number shows its unit.
            Use::Subtracted => !has_far,
        };
        let unit = match types().all(|kind| unit(kind).is_some_and(|unit| unit != TimeUnit::Nanosecond)) {
            true => finest,
            false if needs_nanos => TimeUnit::Nanosecond,
            false => TimeUnit::Microsecond,
        };
        Some(DataType::Timestamp(unit, zone))
    }
}

pub(super) fn as_time(value: &ScalarValue) -> Option<DateTime<Utc>> {
    if let Some(text) = value.try_as_str() {
        return string_to_datetime(&Utc, text?).ok();
    }
    let unit = if let DataType::Timestamp(unit, _) = value.data_type() { unit } else { TimeUnit::Second };
    let time = value.cast_to(&DataType::Timestamp(unit, None)).ok().filter(|time| !time.is_null())?;
    let (ticks, per_second) =
        (ticks(&time.to_array().ok()?).ok()?.value(0), 1_000_000_000 / nanos_per_tick(unit));
    DateTime::from_timestamp(
        ticks.div_euclid(per_second),
        (ticks.rem_euclid(per_second) * nanos_per_tick(unit)) as u32,
    )
}

fn common_number(operands: &[(&Expr, &DataType)], usage: Use) -> Option<DataType> {
    let (numbers, others): (Vec<_>, Vec<_>) =
        operands.iter().filter(|(_, kind)| !kind.is_null()).partition(|(_, kind)| kind.is_numeric());
    let has = |test: fn(&DataType) -> bool| numbers.iter().any(|(_, kind)| test(kind));
    let needs_float = |(expr, kind): &(&Expr, &DataType)| {
        let as_float = || value_of(expr)?.cast_to(&DataType::Float64).ok();
        kind.is_floating()
            && !matches!(as_float(), Some(ScalarValue::Float64(value))
                if value.is_none_or(|value| value == 0.0 || DECIMAL_MAGNITUDES.contains(&value.abs())))
    };
    if !others.is_empty() {
        // A quoted number among numbers is one.
        let first = numbers.first()?.1.clone();
        let common = numbers.iter().try_fold(first, |all, (_, kind)| comparison_coercion(&all, kind))?;
        let is_number = |(expr, _): &(&Expr, &DataType)| {
            let text = expr.as_literal().filter(|value| value.try_as_str().is_some());
            text.and_then(|text| Some(text.cast_to(&common).ok()?.to_string() == text.to_string()))
                == Some(true)
        };
        return (usage == Use::Merged && others.iter().all(is_number)).then_some(common);
    }
    let loses_digits =
        usage == Use::Compared && has(DataType::is_integer) && has(|kind| *kind == DataType::Float32);
    (usage != Use::Subtracted
        && (loses_digits || (has(DataType::is_decimal) && numbers.iter().any(needs_float))))
    .then_some(DataType::Float64)
}

/// The optimizer turns a test of the year into one of the timestamp, even if that cannot hold the year.
fn hide_far_years(operands: &mut [&mut Expr]) {
    let is_part = |expr: &Expr| {
        let bare = if let Expr::Cast(cast) = expr { &cast.expr } else { expr };
        let Expr::ScalarFunction(call) = bare else { return false };
        let part = call.args.first().and_then(|part| part.as_literal()?.try_as_str()?);
        call.name() == "date_part" && part.is_some_and(|part| part.to_lowercase().contains('y'))
    };
    let is_far = |expr: &&mut Expr| {
        let year = value_of(expr).and_then(|year| year.cast_to(&DataType::Int64).ok());
        matches!(year, Some(ScalarValue::Int64(Some(year))) if !NANOSECOND_YEARS.contains(&year))
    };
    if let Some(position) = operands.iter().position(|operand| is_part(operand))
        && operands.iter().any(is_far)
    {
        *operands[position] = OPAQUE.call(vec![std::mem::take(operands[position])]);
    }
}
