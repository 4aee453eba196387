//! Rows as CSV that a spreadsheet can open without running any of it.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;

use super::preview::as_text;
use crate::service::Result;

/// With the full-width forms, which some spreadsheets take for the same.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// The byte order mark is how Excel knows that it is UTF-8.
pub(super) fn header(schema: &Schema) -> String {
    format!("\u{feff}{}", line(schema.fields().iter().map(|field| quoted(field.name()))))
}

/// Numbers are bare, a NULL is nothing, and all else is in quotes.
pub(super) fn rows(batch: &RecordBatch) -> Result<String> {
    let are_numbers = Vec::from_iter(batch.columns().iter().map(|column| column.data_type().is_numeric()));
    let cell = |(value, is_number): (Option<String>, &bool)| match value {
        Some(text) if !is_number => quoted(&text),
        number => number.unwrap_or_default(),
    };
    Ok(as_text(batch)?.into_iter().map(|row| line(row.into_iter().zip(&are_numbers).map(cell))).collect())
}

fn line(cells: impl Iterator<Item = String>) -> String {
    let text = Vec::from_iter(cells).join(",");
    // Readers skip an empty line.
    if text.is_empty() { "\"\"\r\n".to_owned() } else { text + "\r\n" }
}

fn quoted(text: &str) -> String {
    let guard = if text.trim_start().starts_with(FORMULA_STARTS) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
