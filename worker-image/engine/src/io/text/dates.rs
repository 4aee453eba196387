//! Dates and times in text columns that are not CSV's plain ISO ones: how they are spelt, and reading them.

use std::sync::Arc;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::arrow::error::ArrowError;
use serde::{Deserialize, Serialize};

use super::values::{common_type, temporal_type};

/// The key under which a column that is kept as text says what dates it holds.
const METADATA_KEY: &str = "qc.dates";
const FORMATS: [&str; 12] = [
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
const NANOSECOND_YEARS: std::ops::RangeInclusive<u16> = 1678..=2261;
/// chrono takes `26` for a year of four digits.
const FIRST_YEAR: i32 = 1000;

/// What all of a column's values so far are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Dates {
    /// The formats that fit every non-ISO value. More than one is ambiguous.
    formats: Vec<String>,
    has_only_iso: bool,
    /// Whether no one format fits all files.
    files_disagree: bool,
    is_beyond_nanoseconds: bool,
    /// `Null` before the first value, and `Utf8` if one is no date.
    #[serde(with = "as_text")]
    pub data_type: DataType,
}

impl Dates {
    pub(super) fn new(format: Option<&str>) -> Self {
        let formats = format.as_ref().map_or(&FORMATS[..], std::slice::from_ref);
        Self {
            formats: formats.iter().map(|format| (*format).to_owned()).collect(),
            has_only_iso: true,
            files_disagree: false,
            is_beyond_nanoseconds: false,
            data_type: DataType::Null,
        }
    }

    pub(super) fn observe(&mut self, value: &str) {
        if self.data_type == DataType::Utf8 {
            return;
        }
        self.is_beyond_nanoseconds |= value
            .get(..4)
            .and_then(|year| year.parse().ok())
            .is_some_and(|year| !NANOSECOND_YEARS.contains(&year));
        let seen = temporal_type(value).unwrap_or_else(|| {
            self.has_only_iso = false;
            self.formats.retain(|format| parse(value, format).is_some());
            match self.formats.first().and_then(|format| parse(value, format)) {
                Some((_, None)) => DataType::Date32,
                Some(_) => DataType::Timestamp(TimeUnit::Microsecond, None),
                None => DataType::Utf8,
            }
        });
        self.data_type = common_type(&self.data_type, &seen);
    }

    pub(super) fn reject(&mut self) {
        self.data_type = DataType::Utf8;
    }

    /// Of the same column in two files.
    pub fn merge(mut self, other: &Self) -> Self {
        self.files_disagree |= !self.formats.iter().any(|format| other.formats.contains(format));
        if !self.files_disagree {
            self.formats.retain(|format| other.formats.contains(format));
        }
        self.has_only_iso &= other.has_only_iso;
        self.is_beyond_nanoseconds |= other.is_beyond_nanoseconds;
        self.data_type = common_type(&self.data_type, &other.data_type);
        self
    }

    pub fn has_dates(&self) -> bool {
        let overflows = self.is_beyond_nanoseconds
            && matches!(self.data_type, DataType::Timestamp(TimeUnit::Nanosecond, _));
        self.data_type.is_temporal() && !overflows
    }

    pub fn can_parse(&self, text: &str) -> bool {
        self.formats.iter().any(|format| as_iso(text, Some(format)).is_some())
    }

    /// `None` for ISO. If the format is ambiguous, the error says which option to set.
    pub fn format(&self) -> Result<Option<&str>, String> {
        match &self.formats[..] {
            _ if self.has_only_iso => Ok(None),
            _ if self.files_disagree => {
                Err("holds dates that its files spell differently; make a table of each kind, with the option date_format".to_owned())
            }
            [only] => Ok(Some(only)),
            several => Err(format!(
                "holds dates whose day and month cannot be told apart; set its table's option date_format to '{}'",
                several.join("' or '")
            )),
        }
    }

    pub fn mark(&self, field: &Field) -> Field {
        let text = serde_json::to_string(self).expect("it is plain data");
        field.clone().with_metadata([(METADATA_KEY.to_owned(), text)].into())
    }

    pub fn of(field: &Field) -> Option<Self> {
        serde_json::from_str(field.metadata().get(METADATA_KEY).filter(|_| field.data_type().is_string())?)
            .ok()
    }
}

mod as_text {
    use datafusion::arrow::datatypes::DataType;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(kind: &DataType, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(kind)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DataType, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// The option `date_format` as chrono's pattern.
pub(super) fn pattern(option: &str) -> Result<String, String> {
    let names = [
        ("YYYY", "%Y"),
        ("YY", "%y"),
        ("MONTH", "%B"),
        ("MMMM", "%B"),
        ("MMM", "%B"),
        ("MON", "%B"),
        ("MM", "%m"),
        ("DD", "%d"),
    ];
    let pattern = match option.contains('%') {
        true => option.to_owned(),
        false => {
            names.iter().fold(option.to_uppercase(), |pattern, (name, field)| pattern.replace(name, field))
        }
    };
    let example = NaiveDate::from_ymd_opt(2026, 11, 28).expect("a date").and_time(NaiveTime::MIN);
    let mut written = String::new();
    let is_whole = example.format(&pattern).write_to(&mut written).is_ok()
        && parse(&written, &pattern).is_some_and(|(date, _)| date == example.date());
    if is_whole {
        Ok(pattern)
    } else {
        Err("expected a pattern with a day, a month and a year, such as %d/%m/%Y".to_owned())
    }
}

/// A time may follow the date, whether or not the format names it.
fn parse(value: &str, format: &str) -> Option<(NaiveDate, Option<NaiveTime>)> {
    let (date, rest) =
        NaiveDate::parse_and_remainder(value, format).ok().filter(|(date, _)| date.year() >= FIRST_YEAR)?;
    if rest.is_empty() {
        return Some((date, NaiveDateTime::parse_from_str(value, format).ok().map(|time| time.time())));
    }
    let rest = rest.strip_prefix([' ', ',', 'T'])?.trim_start();
    TIMES
        .iter()
        .find_map(|format| NaiveTime::parse_from_str(rest, format).ok())
        .map(|time| (date, Some(time)))
}

/// `None` if the value is neither ISO nor in the format.
pub(crate) fn as_iso(value: &str, format: Option<&str>) -> Option<String> {
    match format.and_then(|format| parse(value.trim(), format)) {
        Some((date, None)) => Some(date.to_string()),
        Some((date, Some(time))) => Some(date.and_time(time).to_string()),
        None => temporal_type(value.trim()).map(|_| value.trim().to_owned()),
    }
}

/// Leaves a value that does not fit for the cast to refuse.
pub(crate) fn all_as_iso(values: &ArrayRef, format: Option<&str>) -> Result<ArrayRef, ArrowError> {
    let values = cast(values, &DataType::Utf8)?;
    let iso = |value: &str| {
        (!value.trim().is_empty()).then(|| as_iso(value, format).unwrap_or_else(|| value.to_owned()))
    };
    Ok(Arc::new(values.as_string::<i32>().iter().map(|value| iso(value?)).collect::<StringArray>()))
}
