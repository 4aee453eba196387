//! The type that a column's text stands for. No type is chosen that would change a value.

use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use datafusion::arrow::datatypes::DataType::{self, Boolean, Date32, Float64, Int64, Null, Timestamp, Utf8};
use datafusion::arrow::datatypes::{Date32Type, TimeUnit};

const DATE_LENGTH: usize = "2026-01-31".len();
/// A float keeps every whole number of this many digits.
const FLOAT_DIGITS: usize = f64::DIGITS as usize;

/// What a column's values have shown so far.
#[derive(Clone, Debug, Default)]
pub(super) struct InferredType {
    data_type: Option<DataType>,
    has_words: bool,
    is_too_long_for_a_float: bool,
    with_comma: Option<String>,
}

impl InferredType {
    pub fn observe(&mut self, value: &str, decimal_comma: bool) {
        if self.has_words {
            return;
        }
        let as_number = (decimal_comma || value.contains(',')).then(|| with_decimal_point(value)).flatten();
        let seen = match (&as_number, decimal_comma) {
            (Some(number), true) => type_of(number),
            (None, true) => Some(type_of(value)).filter(|seen| !seen.is_numeric()).unwrap_or(Utf8),
            (_, false) => type_of(value),
        };
        match as_number {
            Some(_) if self.with_comma.is_none() => self.with_comma = Some(value.to_owned()),
            Some(_) => {}
            None => self.has_words = seen == Utf8,
        }
        let whole_digits = value.trim_start_matches('-').bytes().take_while(u8::is_ascii_digit).count();
        self.is_too_long_for_a_float |= whole_digits > FLOAT_DIGITS;
        self.data_type = Some(common_type(&self.data_type(), &seen));
    }

    pub fn data_type(&self) -> DataType {
        match self.data_type.clone().unwrap_or(Null) {
            Float64 if self.is_too_long_for_a_float => Utf8,
            data_type => data_type,
        }
    }

    /// An example, if every value is a number once its comma is taken for a decimal one.
    pub fn decimal_comma(&self) -> Option<&str> {
        self.with_comma.as_deref().filter(|_| !self.has_words)
    }
}

/// Whether it could be a column's name, rather than a number or a date.
pub(super) fn is_word(value: &str) -> bool {
    !value.contains(|letter: char| letter.is_ascii_digit()) || type_of(value.trim()) == Utf8
}

/// `Customer Id` is `customer_id`.
pub(crate) fn is_same_name(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace([' ', '_', '-'], "");
    letters(a) == letters(b)
}

fn type_of(value: &str) -> DataType {
    let unsigned = value.strip_prefix('-').unwrap_or(value).as_bytes();
    if value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false") {
        Boolean
    } else if let Some(temporal) = temporal_type(value) {
        temporal
    } else if let [b'0', b'0'..=b'9', ..] | [b'+', ..] = unsigned {
        // Postal codes and telephone numbers.
        Utf8
    } else if unsigned.iter().all(u8::is_ascii_digit) {
        value.parse::<i64>().map_or(Utf8, |_| Int64)
    } else {
        let overflows = |number: &f64| number.is_infinite() && unsigned[0].is_ascii_digit();
        value.parse::<f64>().ok().filter(|number| !overflows(number)).map_or(Utf8, |_| Float64)
    }
}

pub(super) fn temporal_type(value: &str) -> Option<DataType> {
    let (date, time) = value.split_at_checked(DATE_LENGTH)?;
    let [_, _, _, _, b'-', _, _, b'-', _, _] = date.as_bytes() else { return None };
    if time.is_empty() {
        return Date32Type::parse(date).map(|_| Date32);
    }
    string_to_datetime(&"+00:00".parse::<Tz>().ok()?, value).ok()?;
    let fraction =
        time.split_once('.').map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
    let unit = if fraction > 6 { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
    let is_zoned = time.bytes().skip(1).any(|byte| !matches!(byte, b'0'..=b'9' | b':' | b'.'));
    Some(Timestamp(unit, is_zoned.then(|| "UTC".into())))
}

/// The type for values of both types. Any value can be read as text.
pub(crate) fn common_type(a: &DataType, b: &DataType) -> DataType {
    match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Int64, Float64) | (Float64, Int64) => Float64,
        (Date32, time @ Timestamp(_, None)) | (time @ Timestamp(_, None), Date32) => time.clone(),
        (Timestamp(a, zone), Timestamp(b, other)) if zone == other => Timestamp(*a.max(b), zone.clone()),
        _ => Utf8,
    }
}

/// `-1.234,5` as `-1234.5`; `None` if it is no number in that notation.
pub(super) fn with_decimal_point(value: &str) -> Option<String> {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = value.split_once(',').map_or((value, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = whole.strip_prefix('-').unwrap_or(whole).split('.');
    let is_number = groups.next().is_some_and(digits)
        && groups.all(|group| group.len() == 3 && digits(group))
        && fraction.is_none_or(digits);
    is_number.then(|| value.replace('.', "").replace(',', "."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(values: &[&str], decimal_comma: bool) -> InferredType {
        let mut guess = InferredType::default();
        values.iter().for_each(|value| guess.observe(value, decimal_comma));
        guess
    }

    #[test]
    fn a_column_gets_the_narrowest_type_that_keeps_every_value() {
        let naive = Timestamp(TimeUnit::Microsecond, None);
        for (values, expected) in [
            (&["1", "-2", "0"][..], Int64),
            (&["1", "0.5", "1e3"], Float64),
            (&["1", "007"], Utf8),
            (&["+41791234567"], Utf8),
            (&["1", "9223372036854775808"], Utf8),
            (&["9007199254740993", "0.5"], Utf8),
            (&["12345678901234567.89"], Utf8),
            (&["12E345"], Utf8),
            (&["-"], Utf8),
            (&["TRUE", "false"], Boolean),
            (&["true", "1"], Utf8),
            (&["2026-01-31"], Date32),
            (&["2026-02-31"], Utf8),
            (&["2026-01-31", "9999-12-31 23:59:59.5"], naive),
            (&["2026-01-31T10:00:00.123456789Z"], Timestamp(TimeUnit::Nanosecond, Some("UTC".into()))),
            (&["2026-01-31T10:00:00+01:00", "2026-01-31T10:00:00"], Utf8),
        ] {
            assert_eq!(guess(values, false).data_type(), expected, "{values:?}");
        }
    }

    #[test]
    fn a_comma_is_a_doubt_only_among_numbers() {
        assert_eq!(guess(&["2", "-1.234,50"], false).decimal_comma(), Some("-1.234,50"));
        assert_eq!(guess(&["1,5", "a,b"], false).decimal_comma(), None);
        assert_eq!(guess(&["2", "-1.234,50"], true).data_type(), Float64);
        assert_eq!(guess(&["1,5", "1.5"], true).data_type(), Utf8);
        assert_eq!(with_decimal_point("-1.234,50").unwrap(), "-1234.50");
    }
}
