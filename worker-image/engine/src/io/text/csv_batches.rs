//! CSV rows as typed columns.

use std::ops::Range;
use std::sync::Arc;

use csv::StringRecord;
use datafusion::arrow::array::{ArrayBuilder, ArrayRef, RecordBatch, RecordBatchOptions, StringBuilder};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::table_schema::TableSchema;

use super::ambiguity::HEADER_HINT;
use super::csv_rows::Rows;
use super::values::{InferredType, is_same_name, is_word, with_decimal_point};
use super::{Batches, Dates, FileSample, Options, ReadResult, TextFile, all_as_iso};
use crate::memory::SLICE_BYTES;

pub(super) const INFERENCE_HINT: &str = "declare the table's columns, or raise the option infer_bytes";

pub(super) fn sample(file: &TextFile, options: &Arc<Options>) -> ReadResult<FileSample> {
    let mut rows = Rows::open(file, file.whole(), options)?;
    let mut guesses = vec![InferredType::default(); rows.names.len()];
    let mut dates = vec![Dates::new(options.date_format.as_deref()); rows.names.len()];
    let (mut row, mut reached_end, mut has_newline_in_value) = (StringRecord::new(), true, false);
    while reached_end && rows.next(&mut row)? {
        has_newline_in_value |= row.as_slice().contains('\n');
        for ((guess, dates), value) in guesses.iter_mut().zip(&mut dates).zip(&row) {
            if !options.columns_are_declared && !options.is_null(value.trim()) {
                guess.observe(value.trim(), options.has_decimal_comma());
                dates.observe(value.trim());
            }
        }
        reached_end = rows.bytes_read() <= options.infer_bytes;
    }
    let field = |(name, guess): (&String, InferredType)| match guess.decimal_comma() {
        Some(value) if options.decimal_separator.is_none() => Err(format!(
            "the column {name:?} has values such as {value:?}; set the option decimal_separator to ',' if that is a \
             decimal comma, or to '.' to read them as text"
        )),
        _ => Ok(Field::new(name, guess.data_type(), true)),
    };
    let fields: Vec<_> = rows.names.iter().zip(guesses).map(field).collect::<Result<_, _>>()?;
    let dates = rows.names.into_iter().zip(dates).collect();
    Ok(FileSample { schema: Schema::new(fields), dates, reached_end, has_newline_in_value })
}

/// `columns` are the indices of those to read, in the table's file schema.
pub(super) fn read(
    file: &TextFile,
    range: Range<u64>,
    options: &Arc<Options>,
    table: &TableSchema,
    columns: &[usize],
    batch_size: usize,
) -> ReadResult<Batches> {
    let mut rows = Rows::open(file, range, options)?;
    let positions = positions(&rows.names, table, options)?;
    let positions: Vec<_> = columns.iter().map(|column| positions[*column]).collect();
    let (schema, options) = (Arc::new(table.file_schema().project(columns)?), Arc::clone(options));
    let next = move || next_batch(&mut rows, &schema, &positions, &options, batch_size).transpose();
    Ok(Box::new(std::iter::from_fn(next)))
}

/// Where in the file each of the table's columns is.
fn positions(
    header: &[String],
    table: &TableSchema,
    options: &Options,
) -> Result<Vec<Option<usize>>, String> {
    let fields = table.file_schema().fields();
    let find = |name: &str| {
        let loosely = || header.iter().position(|other| is_same_name(other, name));
        header
            .iter()
            .position(|other| other == name)
            .or_else(|| loosely().filter(|_| options.columns_are_declared))
    };
    let by_name: Vec<_> = fields.iter().map(|field| find(field.name())).collect();
    let is_partition = |name: &String| table.table_partition_cols().iter().any(|field| field.name() == name);
    let extra = (0..header.len()).find(|at| !by_name.contains(&Some(*at)) && !is_partition(&header[*at]));
    let Some(extra) = extra else { return Ok(by_name) };
    if !options.columns_are_declared {
        return Err(format!(
            "its column {:?} is in none of the files that were sampled; {INFERENCE_HINT}",
            header[extra]
        ));
    }
    if !by_name.contains(&None) {
        return Ok(by_name);
    }
    // Declared columns may rename the file's, as long as no name says otherwise.
    let in_place = by_name.iter().enumerate().all(|(at, found)| found.is_none_or(|found| found == at));
    let fits = header.len() == fields.len() || (options.truncated_rows && header.len() < fields.len());
    if in_place && fits {
        if options.has_header.is_none() && !header.iter().all(|name| is_word(name)) {
            return Err(HEADER_HINT.to_owned());
        }
        return Ok((0..fields.len()).map(Some).collect());
    }
    let declared: Vec<_> = fields.iter().map(|field| field.name()).collect();
    Err(format!(
        "its columns {header:?} match the declared columns {declared:?} neither by name nor by position"
    ))
}

fn next_batch(
    rows: &mut Rows,
    schema: &SchemaRef,
    positions: &[Option<usize>],
    options: &Options,
    batch_size: usize,
) -> ReadResult<Option<RecordBatch>> {
    let mut texts: Vec<_> = positions.iter().map(|_| StringBuilder::new()).collect();
    let (mut row, mut count) = (StringRecord::new(), 0);
    let end = rows.bytes_read() + SLICE_BYTES as u64;
    while count < batch_size && rows.bytes_read() < end && rows.next(&mut row)? {
        count += 1;
        for ((text, position), field) in texts.iter_mut().zip(positions).zip(schema.fields()) {
            let value = position.and_then(|position| row.get(position)).unwrap_or_default();
            let value = if is_text(field.data_type()) { value } else { value.trim() };
            let is_empty_text = || {
                is_text(field.data_type())
                    && position.is_some_and(|position| rows.empty_texts.contains(&position))
            };
            if value.is_empty()
                && is_empty_text()
                && options.null_regex.as_ref().is_none_or(|null| !null.is_match(""))
            {
                text.append_value("");
            } else if options.is_null(value) {
                text.append_null();
            } else if options.has_decimal_comma() && field.data_type().is_numeric() {
                let refuse = || {
                    format!(
                        "in the column {:?}, {value:?} is not a number with a decimal comma",
                        field.name()
                    )
                };
                text.append_value(with_decimal_point(value).ok_or_else(refuse)?);
            } else {
                text.append_value(value);
            }
        }
    }
    let hint = match options.columns_are_declared {
        true => "correct its type, or set the option date_format, decimal_separator or null_regex",
        false => INFERENCE_HINT,
    };
    let texts: Vec<_> = texts.iter_mut().map(ArrayBuilder::finish).collect();
    (count > 0).then(|| typed(&texts, count, schema, options, hint)).transpose()
}

/// A value that does not fit its column's type is an error.
pub(super) fn typed(
    columns: &[ArrayRef],
    rows: usize,
    schema: &SchemaRef,
    options: &Options,
    hint: &str,
) -> ReadResult<RecordBatch> {
    let exact = CastOptions { safe: false, ..Default::default() };
    let typed = columns.iter().zip(schema.fields()).map(|(column, field)| {
        let column = match options.date_format_of(field) {
            Some(format) => all_as_iso(column, Some(format).filter(|format| !format.is_empty())),
            None => Ok(Arc::clone(column)),
        };
        column
            .and_then(|column| cast_with_options(&column, field.data_type(), &exact))
            .map_err(|error| format!("in the column {:?}: {error}; {hint}", field.name()))
    });
    let counted = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), typed.collect::<Result<_, _>>()?, &counted)?)
}

fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}
