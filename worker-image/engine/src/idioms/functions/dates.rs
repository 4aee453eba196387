//! The distance between two times.

use std::sync::Arc;

use chrono::{Datelike, Months, NaiveDateTime, TimeDelta};
use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, IntervalMonthDayNanoArray};
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano, TimeUnit};
use datafusion::common::Result;
use datafusion::logical_expr::ReturnFieldArgs;

use super::units::Unit;
use super::{Function, Last, texts};
use crate::repairs::{Clock, INTERVAL, Overflow, bad_value, convert, ticks};

const SECONDS_PER_LONG_MONTH: f64 = 31.0 * 86_400.0;

pub(super) static ALL: &[&Function] = &[
    &Function {
        name: "qc_date_diff",
        arity: Some(3),
        returns: |call| of_times(call, DataType::Int64),
        invoke: |args, _| count(args, starts_between),
    },
    &Function {
        name: "qc_whole_units",
        arity: Some(3),
        returns: |call| of_times(call, DataType::Int64),
        invoke: |args, _| count(args, whole_units),
    },
    &Function {
        name: "qc_months_between",
        arity: Some(2),
        returns: |call| of_times(call, DataType::Float64),
        invoke: |args, _| {
            Ok(Arc::new(
                pairs(args)?.into_iter().map(|pair| pair.map(months_between)).collect::<Float64Array>(),
            ))
        },
    },
    &Function {
        name: "qc_age",
        arity: Some(2),
        returns: |call| of_times(call, INTERVAL),
        invoke: |args, _| {
            Ok(Arc::new(
                pairs(args)?.into_iter().map(|pair| pair.map(age)).collect::<IntervalMonthDayNanoArray>(),
            ))
        },
    },
];

/// A cast would take a number for a time since 1970.
fn of_times(call: &ReturnFieldArgs, returned: DataType) -> Option<DataType> {
    call.arg_fields.iter().all(|field| !field.data_type().is_numeric()).then_some(returned)
}

#[derive(Clone, Copy)]
struct Time {
    wall: NaiveDateTime,
    /// In microseconds.
    instant: i64,
}

/// The times of two columns. If either has a zone, both are read in it.
fn pairs(args: &[ArrayRef]) -> Result<Vec<Option<[Time; 2]>>> {
    let zone =
        |arg: &ArrayRef| if let DataType::Timestamp(_, zone) = arg.data_type() { zone.clone() } else { None };
    let kind = DataType::Timestamp(TimeUnit::Microsecond, args.iter().find_map(zone));
    let (clock, read) = (Clock::of(&kind)?, |arg| ticks(&convert(arg, &kind, Overflow::Fail)?));
    let time = |instant| {
        clock
            .wall(instant)
            .map(|wall| Time { wall, instant })
            .ok_or_else(|| bad_value("timestamp out of range"))
    };
    let (first, second) = (read(&args[0])?, read(&args[1])?);
    first
        .iter()
        .zip(&second)
        .map(|(a, b)| a.zip(b).map(|(a, b)| Ok([time(a)?, time(b)?])).transpose())
        .collect()
}

fn count(args: &[ArrayRef], between: fn(Unit, [Time; 2]) -> i64) -> Result<ArrayRef> {
    let (units, mut last) = (texts(&args[0])?, Last(None));
    let rows = units.iter().zip(pairs(&args[1..])?);
    let counts = rows.map(|(unit, pair)| {
        unit.zip(pair).map(|(unit, pair)| Ok(between(*last.get(unit, Unit::parse)?, pair))).transpose()
    });
    Ok(Arc::new(counts.collect::<Result<Int64Array>>()?))
}

fn month_number(time: &Time) -> i64 {
    i64::from(time.wall.year()) * 12 + i64::from(time.wall.month0())
}

fn starts_between(unit: Unit, [earlier, later]: [Time; 2]) -> i64 {
    match unit {
        Unit::Months(size) => {
            month_number(&later).div_euclid(size.into()) - month_number(&earlier).div_euclid(size.into())
        }
        // DuckDB counts whole weeks.
        Unit::Days(size) => (later.wall.date() - earlier.wall.date()).num_days() / i64::from(size),
        Unit::Nanos(size) => {
            // Each is cut on its own clock, which may be half an hour off UTC's.
            let start =
                |time: Time| time.instant - time.wall.and_utc().timestamp_micros().rem_euclid(size / 1_000);
            (start(later) - start(earlier)) / (size / 1_000)
        }
    }
}

fn whole_units(unit: Unit, [earlier, later]: [Time; 2]) -> i64 {
    match unit {
        _ if later.instant < earlier.instant => -whole_units(unit, [later, earlier]),
        Unit::Months(size) => {
            // From 31 January, a month has passed at the end of February.
            let months = (month_number(&later) - month_number(&earlier)).max(0);
            let is_reached = earlier
                .wall
                .checked_add_months(Months::new(months as u32))
                .is_some_and(|end| end <= later.wall);
            (months - i64::from(!is_reached)).max(0) / i64::from(size)
        }
        Unit::Days(size) => (later.wall - earlier.wall).num_days() / i64::from(size),
        Unit::Nanos(size) => (later.instant - earlier.instant) / (size / 1_000),
    }
}

fn beyond_months(later: &Time, earlier: &Time) -> TimeDelta {
    TimeDelta::days(i64::from(later.wall.day()) - i64::from(earlier.wall.day()))
        + (later.wall.time() - earlier.wall.time())
}

/// Spark's: whole between the same days of two months or between their last ones, and else by months of 31 days.
fn months_between([later, earlier]: [Time; 2]) -> f64 {
    let is_last = |time: &Time| time.wall.day() == u32::from(time.wall.num_days_in_month());
    let months = (month_number(&later) - month_number(&earlier)) as f64;
    match later.wall.day() == earlier.wall.day() || (is_last(&later) && is_last(&earlier)) {
        true => months,
        false => months + beyond_months(&later, &earlier).num_seconds() as f64 / SECONDS_PER_LONG_MONTH,
    }
}

/// PostgreSQL's: field by field, and a month that is borrowed has the length of the earlier time's.
fn age([later, earlier]: [Time; 2]) -> IntervalMonthDayNano {
    if later.wall < earlier.wall {
        return age([earlier, later]).wrapping_neg();
    }
    let (mut months, mut rest) =
        (month_number(&later) - month_number(&earlier), beyond_months(&later, &earlier));
    if rest < TimeDelta::zero() {
        (months, rest) = (months - 1, rest + TimeDelta::days(earlier.wall.num_days_in_month().into()));
    }
    let time = (rest - TimeDelta::days(rest.num_days())).num_nanoseconds().expect("it is less than a day");
    IntervalMonthDayNano::new(months as i32, rest.num_days() as i32, time)
}
