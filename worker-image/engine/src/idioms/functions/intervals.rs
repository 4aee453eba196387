//! Multiples of an interval.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, IntervalMonthDayNanoArray, TimestampNanosecondArray,
};
use datafusion::arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNano, TimeUnit};
use datafusion::common::Result;

use super::units::Unit;
use super::{Function, Last, cast, texts};
use crate::repairs::{INTERVAL, Overflow, bad_value, convert};

const DAYS_PER_MONTH: f64 = 30.0;
const MICROS_PER_DAY: f64 = 86_400e6;
/// 2000-01-01, and the Monday after it.
const ORIGINS: [i64; 2] = [946_684_800_000_000_000, 946_857_600_000_000_000];

pub(super) static ALL: &[&Function] = &[&SCALE, &UNIT, &BUCKET_ORIGIN];

/// The interval, times the second argument, by the third.
pub(in crate::idioms) static SCALE: Function =
    Function { name: "qc_scale_interval", arity: Some(3), returns: |_| Some(INTERVAL), invoke: scale_all };

/// The interval of one unit.
static UNIT: Function =
    Function { name: "qc_unit", arity: Some(1), returns: |_| Some(INTERVAL), invoke: unit };

/// Where `time_bucket` starts counting buckets of this width.
static BUCKET_ORIGIN: Function = Function {
    name: "qc_bucket_origin",
    arity: Some(1),
    returns: |_| Some(DataType::Timestamp(TimeUnit::Nanosecond, None)),
    invoke: |args, _| {
        let origin = |width: IntervalMonthDayNano| ORIGINS[usize::from(width.months == 0)];
        Ok(Arc::new(
            intervals(&args[0])?.iter().map(|width| width.map(origin)).collect::<TimestampNanosecondArray>(),
        ))
    },
};

fn intervals(values: &ArrayRef) -> Result<IntervalMonthDayNanoArray> {
    Ok(convert(values, &INTERVAL, Overflow::Fail)?.as_primitive().clone())
}

fn unit(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (names, mut last) = (texts(&args[0])?, Last(None));
    let mut interval = |name| {
        Ok(match *last.get(name, Unit::parse)? {
            Unit::Months(months) => IntervalMonthDayNano::new(months, 0, 0),
            Unit::Days(days) => IntervalMonthDayNano::new(0, days, 0),
            Unit::Nanos(nanos) => IntervalMonthDayNano::new(0, 0, nanos),
        })
    };
    let all = names.iter().map(|name| name.map(&mut interval).transpose());
    Ok(Arc::new(all.collect::<Result<IntervalMonthDayNanoArray>>()?))
}

fn scale_all(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let spans = intervals(&args[0])?;
    let (factors, divisors) = (cast(&args[1], &DataType::Float64)?, cast(&args[2], &DataType::Float64)?);
    let (factors, divisors) = (factors.as_primitive::<Float64Type>(), divisors.as_primitive::<Float64Type>());
    let row = |at: usize| match (
        spans.is_valid(at) && factors.is_valid(at) && divisors.is_valid(at),
        divisors.value(at),
    ) {
        (false, _) => Ok(None),
        (true, 0.0) => Err(bad_value("division by zero")),
        (true, divisor) => scale(spans.value(at), factors.value(at), divisor)
            .map(Some)
            .ok_or_else(|| bad_value("interval out of range")),
    };
    Ok(Arc::new((0..spans.len()).map(row).collect::<Result<IntervalMonthDayNanoArray>>()?))
}

/// As in PostgreSQL, a fraction of a month becomes days, and one of a day becomes time.
fn scale(span: IntervalMonthDayNano, factor: f64, divisor: f64) -> Option<IntervalMonthDayNano> {
    let scaled = |amount: f64| amount * factor / divisor;
    let whole = |amount: f64| (amount.abs() < 2e18).then_some(amount as i64);
    let (months, days) = (scaled(span.months.into()), scaled(span.days.into()));
    let from_months = (months.fract() * DAYS_PER_MONTH * 1e6).round() / 1e6;
    let from_days = ((days.fract() + from_months.fract()) * MICROS_PER_DAY).round();
    let time = match factor.fract() == 0.0 && divisor == 1.0 {
        true => span.nanoseconds.checked_mul(whole(factor)?)?,
        false => whole(scaled(span.nanoseconds as f64 / 1e3).round())?.checked_mul(1_000)?,
    };
    Some(IntervalMonthDayNano::new(
        whole(months)?.try_into().ok()?,
        (whole(days)? + whole(from_months)? + whole(from_days / MICROS_PER_DAY)?).try_into().ok()?,
        time.checked_add(whole(from_days % MICROS_PER_DAY)? * 1_000)?,
    ))
}
