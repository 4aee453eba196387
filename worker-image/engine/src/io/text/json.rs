//! JSON files: objects one after another, or one array of them.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::ReaderBuilder;
use datafusion::arrow::json::reader::{Decoder, infer_json_schema_from_iterator};
use datafusion_datasource_json::utils::JsonArrayToNdjsonReader;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::csv_batches::{INFERENCE_HINT, typed};
use super::csv_rows::ENCODING_HINT;
use super::file::{HEAD_BYTES, Text};
use super::{Batches, Dates, FileSample, Options, ReadResult, TextFile, is_same_name};
use crate::common::library_text::is_bad_encoding;
use crate::memory::SLICE_BYTES;

pub(super) fn sample(file: &TextFile, options: &Options) -> ReadResult<FileSample> {
    let mut reached_end = true;
    let mut values = serde_json::Deserializer::from_reader(objects(file, file.whole(), options)?).into_iter();
    if options.columns_are_declared {
        // Only names are of use. The reader reports a row that is broken.
        let first: Option<Value> = values.next().and_then(Result::ok);
        let names = first.iter().filter_map(Value::as_object).flat_map(|row| row.keys());
        let schema =
            Schema::new(names.map(|name| Field::new(name, DataType::Null, true)).collect::<Fields>());
        return Ok(FileSample {
            schema,
            dates: BTreeMap::new(),
            reached_end: false,
            has_newline_in_value: false,
        });
    }
    let mut dates = BTreeMap::new();
    let sample = std::iter::from_fn(|| {
        reached_end = values.byte_offset() as u64 <= options.infer_bytes;
        let value: serde_json::Result<Value> = reached_end.then(|| values.next())??;
        Some(match value {
            Ok(Value::Object(row)) => {
                observe_dates(&mut dates, &row, options);
                Ok(Value::Object(row))
            }
            Ok(_) => Err(ArrowError::JsonError("each row must be an object".to_owned())),
            Err(error) => Err(ArrowError::JsonError(error.to_string())),
        })
    });
    let schema =
        infer_json_schema_from_iterator(sample).map_err(|error| explain(&error, "correct the file"))?;
    Ok(FileSample { schema, dates, reached_end, has_newline_in_value: false })
}

fn observe_dates(columns: &mut BTreeMap<String, Dates>, row: &Map<String, Value>, options: &Options) {
    for (name, value) in row {
        if !columns.contains_key(name) {
            columns.insert(name.clone(), Dates::new(options.date_format.as_deref()));
        }
        match (value, columns.get_mut(name).expect("it is there now")) {
            (Value::Null, _) => {}
            (Value::String(text), _) if text.trim().is_empty() => {}
            (Value::String(text), dates) => dates.observe(text.trim()),
            (_, dates) => dates.reject(),
        }
    }
}

/// A cut in an object of several lines, further on, is a parse error and never a lost row.
pub(super) fn can_cut(file: &TextFile, options: &Options) -> ReadResult<bool> {
    let mut line = Vec::new();
    file.text(file.whole(), options)?.take(HEAD_BYTES).read_until(b'\n', &mut line)?;
    Ok(line.starts_with(b"{")
        && serde_json::from_slice::<IgnoredAny>(&line).is_ok()
        && file.is_plain(options)?)
}

pub(super) fn read(
    file: &TextFile,
    range: Range<u64>,
    options: &Arc<Options>,
    table: &Schema,
    columns: &[usize],
    batch_size: usize,
) -> ReadResult<Batches> {
    let schema = Arc::new(table.project(columns)?);
    if options.columns_are_declared && range.start == 0 {
        check_keys(file, options, table)?;
    }
    let as_text = |field: &FieldRef| match options.date_format_of(field) {
        Some(_) => Arc::new(Field::clone(field).with_data_type(DataType::Utf8)),
        None => integers_as_text(field),
    };
    let as_text = Arc::new(Schema::new(schema.fields().iter().map(as_text).collect::<Fields>()));
    let reader = ReaderBuilder::new(as_text).with_batch_size(batch_size).with_coerce_primitive(true);
    let hint =
        if options.columns_are_declared { "correct the file or the column's type" } else { INFERENCE_HINT };
    let (mut decoder, mut text) = (reader.build_decoder()?, objects(file, range, options)?);
    let (batches, options) =
        (std::iter::from_fn(move || next_batch(&mut decoder, &mut text).transpose()), Arc::clone(options));
    Ok(Box::new(batches.map(move |batch| {
        let batch = batch.map_err(|error| explain(&error, hint))?;
        typed(batch.columns(), batch.num_rows(), &schema, &options, hint)
    })))
}

/// The decoder keeps the text of all columns, so a batch of wide rows ends early, with the first line that ends a row.
fn next_batch(decoder: &mut Decoder, text: &mut Text) -> Result<Option<RecordBatch>, ArrowError> {
    let mut bytes = 0;
    while bytes < SLICE_BYTES || decoder.is_empty() || decoder.has_partial_record() {
        let buffer = text.fill_buf()?;
        let line = (bytes >= SLICE_BYTES).then(|| buffer.iter().position(|byte| *byte == b'\n')).flatten();
        let offered = line.map_or(buffer.len(), |end| end + 1);
        let taken = decoder.decode(&buffer[..offered])?;
        text.consume(taken);
        bytes += taken;
        if offered == 0 || taken < offered {
            break;
        }
    }
    decoder.flush()
}

/// The reader treats a key with another spelling as missing, and returns NULL.
fn check_keys(file: &TextFile, options: &Options, declared: &Schema) -> ReadResult<()> {
    let rows =
        serde_json::Deserializer::from_reader(objects(file, file.whole(), options)?.take(HEAD_BYTES - 1))
            .into_iter();
    for row in rows.map_while(Result::<BTreeMap<String, IgnoredAny>, _>::ok) {
        for name in declared.fields().iter().map(|field| field.name()).filter(|name| !row.contains_key(*name))
        {
            if let Some(key) =
                row.keys().find(|key| is_same_name(key, name) && declared.index_of(key).is_err())
            {
                return Err(format!(
                    "the declared column {name:?} is spelt {key:?} in the files; declare it so"
                )
                .into());
            }
        }
    }
    Ok(())
}

/// Arrow's reader would cut 2.9 to 2.
pub(crate) fn integers_as_text(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(integers_as_text(item)),
        DataType::Map(entries, is_sorted) => DataType::Map(integers_as_text(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(integers_as_text).collect()),
        integer if integer.is_integer() => DataType::Utf8,
        _ => return Arc::clone(field),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

fn explain(error: &ArrowError, hint: &str) -> String {
    let text = error.to_string();
    match error {
        _ if is_bad_encoding(error) => ENCODING_HINT.to_owned(),
        ArrowError::JsonError(_) => format!("{text}; {hint}"),
        _ => text,
    }
}

fn objects(file: &TextFile, range: Range<u64>, options: &Options) -> ReadResult<Text> {
    let is_start = range.start == 0;
    let mut text = file.text(range, options)?;
    while text.fill_buf()?.first().is_some_and(u8::is_ascii_whitespace) {
        text.consume(1);
    }
    if is_start && text.fill_buf()?.starts_with(b"[") {
        return Ok(BufReader::new(Box::new(WholeArray(JsonArrayToNdjsonReader::new(text)))));
    }
    Ok(text)
}

/// Makes an error of an array that is cut short, or is followed by more.
struct WholeArray(JsonArrayToNdjsonReader<Text>);

impl Read for WholeArray {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => self.0.validate_complete().map(|()| 0),
            amount => Ok(amount),
        }
    }
}
