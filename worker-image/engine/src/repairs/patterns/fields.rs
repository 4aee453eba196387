//! What a pattern is made of, in any language.

use chrono::{Datelike, NaiveDateTime, Timelike};

/// The Julian day number of the day before 0001-01-01.
const JULIAN_DAYS_BEFORE_CE: i64 = 1_721_425;

pub(super) struct Time {
    pub wall: NaiveDateTime,
    /// In seconds east of UTC.
    pub offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Century,
    Year,
    IsoYear,
    Quarter,
    Month,
    /// Whole weeks since the first day of the year, or of the month, from 1.
    WeekOfYear,
    WeekOfMonth,
    IsoWeek,
    JulianDay,
    DayOfYear,
    Day,
    /// From 1 for Sunday, or for Monday.
    Weekday,
    IsoWeekday,
    Hour,
    /// From 1 to 12.
    ClockHour,
    HourOfHalfDay,
    /// From 1 to 24.
    ClockHourOfDay,
    Minute,
    Second,
    SecondOfDay,
}

#[derive(Clone, Copy)]
pub(super) enum Case {
    Upper,
    Lower,
    Title,
}

pub(super) enum Piece {
    Text(String),
    /// Filled with zeros to the width.
    Number(Field, usize),
    LastDigits(Field, u32),
    /// The same number with `st`, `nd`, `rd` or `th`.
    Ordinal(Field, Case),
    Fraction(usize),
    /// A name in chrono's pattern, filled with spaces to the width.
    Name(&'static str, Case, usize),
    Offset {
        separator: &'static str,
        always_minutes: bool,
        for_utc: Option<&'static str>,
    },
}

impl Piece {
    pub fn needs_date(&self) -> bool {
        match self {
            Self::Number(field, _) | Self::LastDigits(field, _) => (*field as u8) < Field::Hour as u8,
            Self::Name(pattern, ..) => *pattern != "%p",
            _ => false,
        }
    }
}

impl Field {
    fn of(self, time: &NaiveDateTime) -> i64 {
        match self {
            Self::Century => i64::from(time.year() + 99) / 100,
            Self::Year => time.year().into(),
            Self::IsoYear => time.iso_week().year().into(),
            Self::Quarter => (time.month0() / 3 + 1).into(),
            Self::Month => time.month().into(),
            Self::WeekOfYear => (time.ordinal0() / 7 + 1).into(),
            Self::WeekOfMonth => (time.day0() / 7 + 1).into(),
            Self::IsoWeek => time.iso_week().week().into(),
            Self::JulianDay => i64::from(time.num_days_from_ce()) + JULIAN_DAYS_BEFORE_CE,
            Self::DayOfYear => time.ordinal().into(),
            Self::Day => time.day().into(),
            Self::Weekday => time.weekday().number_from_sunday().into(),
            Self::IsoWeekday => time.weekday().number_from_monday().into(),
            Self::Hour => time.hour().into(),
            Self::ClockHour => time.hour12().1.into(),
            Self::HourOfHalfDay => (time.hour() % 12).into(),
            Self::ClockHourOfDay => ((time.hour() + 23) % 24 + 1).into(),
            Self::Minute => time.minute().into(),
            Self::Second => time.second().into(),
            Self::SecondOfDay => time.num_seconds_from_midnight().into(),
        }
    }
}

impl Case {
    fn apply(self, title: &str) -> String {
        match self {
            Self::Upper => title.to_uppercase(),
            Self::Lower => title.to_lowercase(),
            Self::Title => title.to_owned(),
        }
    }
}

pub(super) fn write(pieces: &[Piece], Time { wall, offset }: &Time) -> String {
    let text = |piece: &Piece| match *piece {
        Piece::Text(ref text) => text.clone(),
        Piece::Number(field, width) => format!("{:0width$}", field.of(wall)),
        Piece::LastDigits(field, count) => {
            format!("{:01$}", field.of(wall) % 10_i64.pow(count), count as usize)
        }
        Piece::Ordinal(field, case) => case.apply(match (field.of(wall) % 100 / 10, field.of(wall) % 10) {
            (1, _) | (_, 0 | 4..) => "th",
            (_, 1) => "st",
            (_, 2) => "nd",
            _ => "rd",
        }),
        Piece::Fraction(digits) => format!("{:09}", wall.nanosecond())[..digits].to_owned(),
        Piece::Name(pattern, case, width) => {
            format!("{:width$}", case.apply(&wall.format(pattern).to_string()))
        }
        Piece::Offset { for_utc: Some(name), .. } if *offset == 0 => name.to_owned(),
        Piece::Offset { separator, always_minutes, .. } => {
            let (sign, hours, minutes) =
                (if *offset < 0 { '-' } else { '+' }, offset.abs() / 3600, offset.abs() / 60 % 60);
            match always_minutes || minutes != 0 {
                true => format!("{sign}{hours:02}{separator}{minutes:02}"),
                false => format!("{sign}{hours:02}"),
            }
        }
    };
    pieces.iter().map(text).collect()
}
