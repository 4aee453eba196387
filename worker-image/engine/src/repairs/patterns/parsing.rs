//! A pattern as chrono's, which can also read text.

use super::fields::{Field, Piece};
use super::{java, postgres};

pub(crate) fn java_as_chrono(pattern: &str) -> Result<String, String> {
    java::parse(pattern)?.iter().map(as_chrono).collect()
}

pub(crate) fn postgres_as_chrono(pattern: &str) -> Result<String, String> {
    postgres::parse(pattern)?.iter().map(as_chrono).collect()
}

fn as_chrono(piece: &Piece) -> Result<String, String> {
    let field = match piece {
        Piece::Text(text) => return Ok(text.replace('%', "%%")),
        Piece::Fraction(digits) => return Ok(format!("%{}f", digits.div_ceil(3) * 3)),
        Piece::Name(pattern, ..) => pattern,
        Piece::Offset { .. } => "%z",
        Piece::LastDigits(Field::Year, 2) => "%y",
        Piece::Number(Field::Year, _) => "%Y",
        Piece::Number(Field::Month, _) => "%m",
        Piece::Number(Field::Day, _) => "%d",
        Piece::Number(Field::DayOfYear, _) => "%j",
        Piece::Number(Field::Hour, _) => "%H",
        Piece::Number(Field::ClockHour, _) => "%I",
        Piece::Number(Field::Minute, _) => "%M",
        Piece::Number(Field::Second, _) => "%S",
        _ => return Err("a field such as the week or the quarter can be written, but not read".to_owned()),
    };
    Ok(field.to_owned())
}
