//! The units of time that functions take by name.

use datafusion::common::Result;

use crate::repairs::bad_value;

const MILLISECOND: i64 = 1_000_000;
const SECOND: i64 = 1_000 * MILLISECOND;

/// The first name is the usual one.
const UNITS: [(&[&str], Unit); 12] = [
    (&["century", "centuries"], Unit::Months(1200)),
    (&["decade"], Unit::Months(120)),
    (&["year", "yyyy", "yy"], Unit::Months(12)),
    (&["quarter"], Unit::Months(3)),
    (&["month", "mon", "mm"], Unit::Months(1)),
    (&["week"], Unit::Days(7)),
    (&["day", "dd"], Unit::Days(1)),
    (&["hour"], Unit::Nanos(3600 * SECOND)),
    (&["minute", "min"], Unit::Nanos(60 * SECOND)),
    (&["second", "sec"], Unit::Nanos(SECOND)),
    (&["millisecond", "ms"], Unit::Nanos(MILLISECOND)),
    (&["microsecond", "us"], Unit::Nanos(1_000)),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::idioms) enum Unit {
    Months(i32),
    Days(i32),
    Nanos(i64),
}

impl Unit {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let is_it = |known: &&str| name == *known || name.strip_suffix('s') == Some(known);
        UNITS.iter().find(|(names, _)| names.iter().any(is_it)).map(|(_, unit)| *unit)
    }

    pub(super) fn parse(name: &str) -> Result<Self> {
        Self::named(name)
            .ok_or_else(|| bad_value(format!("{name:?} is not a unit of time; expected one such as 'day'")))
    }

    pub fn name(self) -> &'static str {
        UNITS.iter().find(|(_, unit)| *unit == self).expect("every unit is listed").0[0]
    }

    pub fn is_whole_days(self) -> bool {
        !matches!(self, Self::Nanos(_))
    }
}
