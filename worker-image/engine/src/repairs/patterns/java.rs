//! Spark's patterns, such as `yyyy-MM-dd HH:mm`. How often a letter is repeated gives its form.

use super::fields::{Case, Field, Piece};

pub(super) fn parse(mut pattern: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some(first) = pattern.chars().next() {
        let (piece, rest) = if first == '\'' {
            quoted(&pattern[1..])?
        } else if first.is_ascii_alphabetic() || "[]{}#".contains(first) {
            let rest = pattern.trim_start_matches(first);
            let letters = &pattern[..pattern.len() - rest.len()];
            (field(first, letters.len()).ok_or_else(|| unknown(letters))?, rest)
        } else {
            (Piece::Text(first.to_string()), &pattern[first.len_utf8()..])
        };
        pieces.push(piece);
        pattern = rest;
    }
    Ok(pieces)
}

fn unknown(letters: &str) -> String {
    format!(
        "{letters} is not supported; a date is yyyy-MM-dd, a time is HH:mm:ss, and text goes in single quotes"
    )
}

fn quoted(mut rest: &str) -> Result<(Piece, &str), String> {
    let mut parts = Vec::new();
    loop {
        let (part, after) = rest.split_once('\'').ok_or("a quote is not closed")?;
        parts.push(part);
        match after.strip_prefix('\'').filter(|_| parts != [""]) {
            Some(more) => rest = more,
            None if parts == [""] => return Ok((Piece::Text("'".to_owned()), after)),
            None => return Ok((Piece::Text(parts.join("'")), after)),
        }
    }
}

fn field(letter: char, count: usize) -> Option<Piece> {
    let number = |field| Piece::Number(field, count);
    let name = |pattern| Piece::Name(pattern, Case::Title, 0);
    let separator = if count == 3 && letter != 'Z' { ":" } else { "" };
    Some(match (letter, count) {
        ('y', 2) => Piece::LastDigits(Field::Year, 2),
        ('y', ..=6) => number(Field::Year),
        ('Q' | 'q', ..=2) => number(Field::Quarter),
        ('M' | 'L', ..=2) => number(Field::Month),
        ('M' | 'L', 3) => name("%b"),
        ('M' | 'L', 4) => name("%B"),
        ('D', ..=3) => number(Field::DayOfYear),
        ('d', ..=2) => number(Field::Day),
        ('E', ..=3) => name("%a"),
        ('E', 4) => name("%A"),
        ('a', 1) => name("%p"),
        ('H', ..=2) => number(Field::Hour),
        ('h', ..=2) => number(Field::ClockHour),
        ('K', ..=2) => number(Field::HourOfHalfDay),
        ('k', ..=2) => number(Field::ClockHourOfDay),
        ('m', ..=2) => number(Field::Minute),
        ('s', ..=2) => number(Field::Second),
        ('S', ..=9) => Piece::Fraction(count),
        ('X' | 'x', ..=3) => {
            Piece::Offset { separator, always_minutes: count > 1, for_utc: (letter == 'X').then_some("Z") }
        }
        ('Z', ..=3) => Piece::Offset { separator, always_minutes: true, for_utc: None },
        _ => return None,
    })
}
