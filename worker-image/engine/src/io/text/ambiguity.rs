//! Detects CSV files whose first rows are ambiguous. The user must then set an option.

use csv::StringRecord;

use super::dialect::Dialect;
use super::values::is_word;
use super::{Dates, Options};

pub(super) const SEPARATORS: [u8; 4] = *b";\t|,";
pub(super) const TITLE_HINT: &str =
    "if there is a title above the header, set the option skip_rows to its number of lines";
pub(super) const HEADER_HINT: &str =
    "its first row looks like data; set the option has_header to false, or to true if it is a header";

pub(super) fn ambiguity_in(rows: &[StringRecord], dialect: &Dialect, options: &Options) -> Option<String> {
    let (first, rest) = rows.split_first()?;
    let delimiter = char::from(dialect.delimiter);
    let other = SEPARATORS
        .into_iter()
        .map(char::from)
        .find(|other| *other != delimiter && divides(*other, first, rest));
    if let (Some(other), false) = (other, dialect.is_delimiter_known) {
        return Some(format!(
            "its columns seem to be separated by {other:?}, not {delimiter:?}; set the option delimiter to the right one"
        ));
    }
    if options.has_header() && options.skip_rows.is_none() && is_title(first, rest) {
        return Some(format!("its first row may not name its columns; {TITLE_HINT}, and otherwise to 0"));
    }
    (options.has_header.is_none() && (!is_word(&first[0]) || Dates::new(None).can_parse(&first[0])))
        .then(|| HEADER_HINT.to_owned())
}

fn divides(separator: char, first: &StringRecord, rest: &[StringRecord]) -> bool {
    let count = |row: &StringRecord| row.as_slice().matches(separator).count();
    let evenly = |rows: &[StringRecord], times| times > 0 && rows.iter().all(|row| count(row) == times);
    let under_a_title = first.len() == 1 && rest.len() > 1 && evenly(rest, count(&rest[0]));
    count(first) >= first.len() || under_a_title || (!rest.is_empty() && evenly(rest, count(first)))
}

fn is_title(first: &StringRecord, rest: &[StringRecord]) -> bool {
    let is_full = |row: &StringRecord| !row.iter().any(str::is_empty);
    // A spreadsheet fills up the row of a title with empty fields.
    let is_padded = first.len() > 1 && first.iter().skip(1).all(str::is_empty) && rest.iter().any(is_full);
    let is_uneven = |row: &StringRecord| row.iter().any(|name| name.is_empty() || name.starts_with(' '));
    let heads_the_rest = rest.split_first().is_some_and(|(second, data)| {
        let is_typed = |at| data.iter().all(|row| row.get(at).is_some_and(|value| !is_word(value)));
        !is_uneven(second)
            && second.iter().all(is_word)
            && !data.is_empty()
            && (0..second.len()).any(is_typed)
    });
    is_padded || (is_uneven(first) && heads_the_rest)
}
