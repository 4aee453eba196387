//! Converts between instants and local times. A local time that a clock change skips or repeats is read as in
//! PostgreSQL.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, make_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs};

use super::cast::{Overflow, convert};
use super::{Function, bad_value, on_arrays, text_argument};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// Arrow knows no clock change after it.
const LAST_KNOWN_YEAR: i32 = 2099;

/// An instant gives the time on the zone's clocks, and such a time gives its instant.
pub(in crate::repairs) static AT_TIME_ZONE: Function =
    Function { name: "qc_at_time_zone", returns, invoke: at_time_zone, preimage: None };

fn returns(types: &[&DataType], call: &ReturnFieldArgs) -> Option<DataType> {
    let zone = text_argument(call, 1)?;
    Some(match types[0] {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, None),
        DataType::Timestamp(unit, None) => DataType::Timestamp(*unit, Some(zone.into())),
        DataType::Date32 | DataType::Date64 => DataType::Timestamp(TimeUnit::Microsecond, None),
        _ => DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.into())),
    })
}

fn at_time_zone(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let (DataType::Timestamp(unit, _), ColumnarValue::Scalar(zone)) = (call.return_type(), &call.args[1])
    else {
        return internal_err!("the zone of AT TIME ZONE is a constant");
    };
    let in_zone = DataType::Timestamp(*unit, Some(zone.to_string().into()));
    on_arrays(&call.args[..1], |arrays| {
        convert(&convert(&arrays[0], &in_zone, Overflow::Fail)?, call.return_type(), Overflow::Fail)
    })
}

pub(in crate::repairs) fn nanos_per_tick(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => NANOS_PER_SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

pub(in crate::repairs) fn is_utc(zone: &str) -> bool {
    matches!(zone, "UTC" | "Etc/UTC" | "+00" | "+0000" | "+00:00")
}

/// The numbers that timestamps are stored as.
pub(crate) fn ticks(timestamps: &dyn Array) -> Result<Int64Array> {
    Ok(cast(timestamps, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

/// A cast would move the instants.
pub(crate) fn timestamps(ticks: Int64Array, kind: &DataType) -> Result<ArrayRef> {
    Ok(make_array(ticks.into_data().into_builder().data_type(kind.clone()).build()?))
}

/// For a later time, the same time in a year that has the same calendar, and so the same clock changes.
fn in_known_year(time: NaiveDateTime) -> Option<NaiveDateTime> {
    if time.year() <= LAST_KNOWN_YEAR {
        return Some(time);
    }
    let calendar = |year| NaiveDate::from_yo_opt(year, 1).map(|first| (first.weekday(), first.leap_year()));
    // Each calendar comes up within 28 years.
    let mut recent = (LAST_KNOWN_YEAR - 28..=LAST_KNOWN_YEAR).rev();
    time.with_year(recent.find(|year| calendar(*year) == calendar(time.year()))?)
}

/// The unit and the zone of a timestamp type. Without a zone, its ticks are local time.
pub(crate) struct Clock {
    unit: TimeUnit,
    zone: Tz,
}

impl Clock {
    pub fn of(kind: &DataType) -> Result<Self> {
        let DataType::Timestamp(unit, zone) = kind else { return internal_err!("{kind} is no timestamp") };
        let name = zone.as_deref().unwrap_or("+00:00");
        let zone = name.parse().map_err(|_| {
            bad_value(format!("unknown time zone {name:?}; expected one such as Europe/Paris or +01:00"))
        })?;
        Ok(Self { unit: *unit, zone })
    }

    pub fn nanos_per_tick(&self) -> i64 {
        nanos_per_tick(self.unit)
    }

    pub fn ticks_per_second(&self) -> i64 {
        NANOS_PER_SECOND / self.nanos_per_tick()
    }

    fn read(&self, ticks: i64) -> Option<NaiveDateTime> {
        let nanos = ticks.rem_euclid(self.ticks_per_second()) * self.nanos_per_tick();
        Some(DateTime::from_timestamp(ticks.div_euclid(self.ticks_per_second()), nanos as u32)?.naive_utc())
    }

    /// In seconds east of UTC.
    pub fn offset_at(&self, instant: i64) -> Option<i64> {
        let time = in_known_year(self.read(instant)?)?;
        Some(self.zone.offset_from_utc_datetime(&time).fix().local_minus_utc().into())
    }

    pub fn is_past_known_years(&self, instant: i64) -> bool {
        self.read(instant).is_some_and(|time| time.year() > LAST_KNOWN_YEAR)
    }

    /// A repeated time is the later one. A skipped time is read on the clock from before the change.
    fn offset_for(&self, wall: NaiveDateTime) -> Option<i64> {
        let wall = in_known_year(wall)?;
        let before =
            || Some(self.zone.offset_from_utc_datetime(&wall.checked_sub_signed(TimeDelta::days(1))?));
        Some(
            self.zone
                .offset_from_local_datetime(&wall)
                .latest()
                .or_else(before)?
                .fix()
                .local_minus_utc()
                .into(),
        )
    }

    pub fn wall(&self, instant: i64) -> Option<NaiveDateTime> {
        self.read(instant)?.checked_add_signed(TimeDelta::seconds(self.offset_at(instant)?))
    }

    pub fn instant(&self, wall: NaiveDateTime) -> Option<i64> {
        let seconds = wall.and_utc().timestamp() - self.offset_for(wall)?;
        let fraction = i64::from(wall.and_utc().timestamp_subsec_nanos()) / self.nanos_per_tick();
        seconds.checked_mul(self.ticks_per_second())?.checked_add(fraction)
    }

    pub fn wall_ticks(&self, instant: i64) -> Option<i64> {
        instant.checked_add(self.offset_at(instant)? * self.ticks_per_second())
    }

    pub fn instant_of_ticks(&self, wall: i64) -> Option<i64> {
        wall.checked_sub(self.offset_for(self.read(wall)?)? * self.ticks_per_second())
    }
}
