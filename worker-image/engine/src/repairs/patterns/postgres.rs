//! PostgreSQL's patterns, such as `YYYY-MM-DD HH24:MI`. A keyword is in upper or in lower case.

use super::fields::{Case, Field, Piece};

/// Those that begin as another does come first.
const NUMBERS: [(&str, Field, usize); 20] = [
    ("HH24", Field::Hour, 2),
    ("HH12", Field::ClockHour, 2),
    ("HH", Field::ClockHour, 2),
    ("MI", Field::Minute, 2),
    ("SSSSS", Field::SecondOfDay, 0),
    ("SSSS", Field::SecondOfDay, 0),
    ("SS", Field::Second, 2),
    ("YYYY", Field::Year, 4),
    ("IYYY", Field::IsoYear, 4),
    ("MM", Field::Month, 2),
    ("DDD", Field::DayOfYear, 3),
    ("DD", Field::Day, 2),
    ("D", Field::Weekday, 0),
    ("ID", Field::IsoWeekday, 0),
    ("IW", Field::IsoWeek, 2),
    ("WW", Field::WeekOfYear, 2),
    ("W", Field::WeekOfMonth, 0),
    ("CC", Field::Century, 2),
    ("J", Field::JulianDay, 0),
    ("Q", Field::Quarter, 0),
];
const LAST_DIGITS: [(&str, Field); 6] = [
    ("YYY", Field::Year),
    ("YY", Field::Year),
    ("Y", Field::Year),
    ("IYY", Field::IsoYear),
    ("IY", Field::IsoYear),
    ("I", Field::IsoYear),
];
const NAMES: [(&str, &str, usize); 4] =
    [("Month", "%B", 9), ("Mon", "%b", 0), ("Day", "%A", 9), ("Dy", "%a", 0)];
const FRACTIONS: [(&str, usize); 8] =
    [("MS", 3), ("US", 6), ("FF1", 1), ("FF2", 2), ("FF3", 3), ("FF4", 4), ("FF5", 5), ("FF6", 6)];
const UNSUPPORTED: [&str; 13] =
    ["A.D.", "A.M.", "AD", "B.C.", "BC", "FX", "IDDD", "P.M.", "RM", "SP", "TM", "TZ", "Y,YYY"];

pub(super) fn parse(mut pattern: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while !pattern.is_empty() {
        let fills = eat(&mut pattern, "FM").is_none();
        if let Some(keyword) = UNSUPPORTED.iter().find(|keyword| eat(&mut pattern, keyword).is_some()) {
            return Err(format!("{keyword} is not supported; put text in double quotes"));
        }
        let Some(piece) = keyword(&mut pattern, fills).or_else(|| text(&mut pattern)) else { break };
        let counted = if let Piece::Number(field, _) | Piece::LastDigits(field, _) = piece {
            Some(field)
        } else {
            None
        };
        pieces.push(piece);
        pieces.extend(counted.and_then(|field| Some(Piece::Ordinal(field, eat(&mut pattern, "TH")?))));
    }
    Ok(pieces)
}

fn eat(pattern: &mut &str, keyword: &str) -> Option<Case> {
    let spellings = [
        (keyword.to_uppercase(), Case::Upper),
        (keyword.to_lowercase(), Case::Lower),
        (keyword.to_owned(), Case::Title),
    ];
    let (rest, case) =
        spellings.iter().find_map(|(spelling, case)| Some((pattern.strip_prefix(spelling)?, *case)))?;
    *pattern = rest;
    Some(case)
}

fn keyword(pattern: &mut &str, fills: bool) -> Option<Piece> {
    let width = |width| if fills { width } else { 0 };
    NAMES
        .iter()
        .find_map(|(keyword, name, size)| Some(Piece::Name(name, eat(pattern, keyword)?, width(*size))))
        .or_else(|| {
            ["AM", "PM"].iter().find_map(|keyword| Some(Piece::Name("%p", eat(pattern, keyword)?, 0)))
        })
        .or_else(|| {
            FRACTIONS
                .iter()
                .find_map(|(keyword, digits)| eat(pattern, keyword).map(|_| Piece::Fraction(*digits)))
        })
        .or_else(|| {
            NUMBERS.iter().find_map(|(keyword, field, size)| {
                eat(pattern, keyword).map(|_| Piece::Number(*field, width(*size)))
            })
        })
        .or_else(|| {
            LAST_DIGITS.iter().find_map(|(keyword, field)| {
                eat(pattern, keyword).map(|_| Piece::LastDigits(*field, keyword.len() as u32))
            })
        })
        .or_else(|| {
            eat(pattern, "OF").map(|_| Piece::Offset { separator: ":", always_minutes: false, for_utc: None })
        })
}

fn text(pattern: &mut &str) -> Option<Piece> {
    let mut characters = pattern.chars();
    let mut text = String::new();
    match characters.next()? {
        '"' => {
            while let Some(character) = characters.next().filter(|character| *character != '"') {
                text.extend(if character == '\\' { characters.next() } else { Some(character) });
            }
        }
        '\\' if characters.as_str().starts_with('"') => text.extend(characters.next()),
        other => text.push(other),
    }
    *pattern = characters.as_str();
    Some(Piece::Text(text))
}
