//! The records of an Avro file, as Iceberg's writers make them.

use std::io::{Cursor, Read};
use std::sync::Once;

use apache_avro::types::Value;
use apache_avro::validator::{RecordFieldNameValidator, set_record_field_name_validator};
use apache_avro::{AvroResult, Reader};
use datafusion::common::Result;

use crate::tables::lake::corrupt;

const SYNC_MARKER_BYTES: usize = 16;

/// Java's Avro takes any letter in a name, and so do Iceberg's writers.
struct AnyName;

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

pub(super) fn records(bytes: &[u8], name: &str) -> Result<impl Iterator<Item = Result<Value>>> {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(set_record_field_name_validator(Box::new(AnyName))));
    // The header ends with the marker that ends every block.
    let marker = &bytes[bytes.len().saturating_sub(SYNC_MARKER_BYTES)..];
    let (header, blocks) = bytes.split_at(find(bytes, marker).unwrap_or(0));
    let reader = Reader::new(Cursor::new(with_plain_uuids(header)).chain(blocks));
    Ok(reader.map_err(|why| corrupt(name, why))?.map(move |record| record.map_err(|why| corrupt(name, why))))
}

/// The library expects a length before every UUID, and one of the type `fixed` has none. Under a logical type that it
/// does not know, it reads the 16 bytes.
fn with_plain_uuids(header: &[u8]) -> Vec<u8> {
    let mut header = header.to_vec();
    if find(&header, b"\"uuid_fixed\"").is_some() {
        while let Some(at) = find(&header, b"\"uuid\"") {
            header[at + 1] = b'_';
        }
    }
    header
}

fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
    (0..bytes.len()).find(|at| bytes[*at..].starts_with(part))
}

pub(super) fn known(value: &Value) -> Option<&Value> {
    match value {
        Value::Union(_, inner) => known(inner),
        Value::Null => None,
        other => Some(other),
    }
}

pub(super) fn field<'a>(record: &'a Value, name: &str) -> Option<&'a Value> {
    let Value::Record(fields) = record else { return None };
    known(&fields.iter().find(|(own, _)| own == name)?.1)
}

pub(super) fn text<'a>(record: &'a Value, name: &str) -> Option<&'a str> {
    if let Value::String(text) = field(record, name)? { Some(text) } else { None }
}

pub(super) fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Int(value) | Value::Date(value) => Some((*value).into()),
        Value::Long(value)
        | Value::TimeMicros(value)
        | Value::TimestampMicros(value)
        | Value::TimestampNanos(value)
        | Value::LocalTimestampMicros(value)
        | Value::LocalTimestampNanos(value) => Some(*value),
        _ => None,
    }
}

pub(super) fn bytes<'a>(record: &'a Value, name: &str) -> Option<&'a [u8]> {
    if let Value::Bytes(bytes) = field(record, name)? { Some(bytes) } else { None }
}
