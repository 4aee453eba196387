//! Rows as text.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::{pretty_format_batches, pretty_format_batches_with_options};
use arrow::{csv, json};
use console::{Alignment, measure_text_width, pad_str};

const NULL: &str = "NULL";

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    /// One object a line
    Json,
}

/// Whether the shell prints each value on a line of its own.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Expanded {
    On,
    Off,
    /// If a table would be wider than the terminal.
    #[default]
    Auto,
}

/// The shell's table. `before` rows have been printed already, and the terminal has `columns`.
pub fn for_reading(
    batch: &RecordBatch,
    expanded: Expanded,
    before: u64,
    columns: Option<usize>,
) -> Result<String> {
    let batch = as_text(batch, |_| true)?;
    let options = FormatOptions::new().with_null(NULL);
    let table = pretty_format_batches_with_options(std::slice::from_ref(&batch), &options)?.to_string();
    let width = measure_text_width(table.lines().next().unwrap_or_default());
    // A single column gains nothing.
    let is_wide = batch.num_columns() > 1 && columns.is_some_and(|columns| width > columns);
    let expands = expanded == Expanded::On || (expanded == Expanded::Auto && is_wide);
    Ok(sanitize(&if expands && batch.num_rows() > 0 { records(&batch, before) } else { table + "\n" }))
}

fn records(batch: &RecordBatch, before: u64) -> String {
    let fields = batch.schema_ref().fields();
    let width = fields.iter().map(|field| measure_text_width(field.name())).max().unwrap_or_default();
    let mut text = String::new();
    for (row, number) in (0..batch.num_rows()).zip(before + 1..) {
        text += &format!("-[ row {number} ]-\n");
        for (field, column) in fields.iter().zip(batch.columns()) {
            let value = if column.is_null(row) { NULL } else { column.as_string::<i32>().value(row) };
            let name = pad_str(field.name(), width, Alignment::Left, None);
            text += &format!("{name} | {}\n", value.replace('\n', &format!("\n{:width$} | ", "")));
        }
    }
    text
}

pub fn encode(batch: &RecordBatch, format: Format, with_header: bool) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    match format {
        Format::Table => {
            writeln!(text, "{}", sanitize(&pretty_format_batches(&[as_text(batch, |_| true)?])?.to_string()))?
        }
        // CSV has no lists or structs.
        Format::Csv => csv::WriterBuilder::new()
            .with_header(with_header)
            .build(&mut text)
            .write(&as_text(batch, DataType::is_nested)?)?,
        Format::Json => {
            let (fields, mut names) = (batch.schema_ref().fields(), HashSet::new());
            if let Some(field) = fields.iter().find(|field| !names.insert(field.name())) {
                bail!(
                    "two columns are named {:?}, and a JSON object can hold only one; use AS",
                    field.name()
                );
            }
            // Only for its error, which the JSON writer would print as a value.
            as_text(batch, |kind| kind.is_temporal() || kind.is_nested())?;
            let writer = json::WriterBuilder::new().with_explicit_nulls(true);
            writer.build::<_, json::writer::LineDelimited>(&mut text).write(batch)?;
        }
    }
    Ok(text)
}

/// Arrow's own printing would put an error in the place of a value that it cannot write.
fn as_text(batch: &RecordBatch, is_meant: fn(&DataType) -> bool) -> Result<RecordBatch> {
    let convert = |column: &ArrayRef| -> Result<ArrayRef> {
        let formatter = ArrayFormatter::try_new(column, &FormatOptions::new().with_display_error(false))?;
        let nulls = column.logical_nulls();
        let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let value = |row| is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
        Ok(Arc::new((0..column.len()).map(value).collect::<Result<StringArray, _>>()?))
    };
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
        Ok((field.name(), if is_meant(field.data_type()) { convert(column)? } else { Arc::clone(column) }))
    });
    Ok(RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)
}

/// Replaces control characters, which a terminal would interpret.
pub fn sanitize(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "\u{fffd}")
}
