//! Columns' types as SQL names them. Tools take these from a table's schema, and show none without them.

use std::collections::HashMap;

use datafusion::arrow::datatypes::{DataType, Field, Schema, TimeUnit};

const PREFIX: &str = "ARROW:FLIGHT:SQL:";

/// `schema` has the types that clients get.
pub(super) fn described(schema: &Schema) -> Schema {
    let describe = |field: &Field| {
        let (name, precision, scale) = sql_type(field.data_type());
        let facts = [
            ("TYPE_NAME", Some(name.to_owned())),
            ("PRECISION", precision.map(|n| n.to_string())),
            ("SCALE", scale.map(|n| n.to_string())),
        ];
        let facts = facts.into_iter().filter_map(|(key, value)| Some((format!("{PREFIX}{key}"), value?)));
        field
            .clone()
            .with_metadata(field.metadata().clone().into_iter().chain(facts).collect::<HashMap<_, _>>())
    };
    Schema::new(schema.fields().iter().map(|field| describe(field)).collect::<Vec<_>>())
}

/// The name, the most digits or characters, and the digits after the point.
fn sql_type(kind: &DataType) -> (&'static str, Option<i32>, Option<i32>) {
    use DataType::*;
    let whole = |name, digits| (name, Some(digits), Some(0));
    let with_fraction = |name, characters: usize, unit: &TimeUnit| {
        let digits = match unit {
            TimeUnit::Second => 0,
            TimeUnit::Millisecond => 3,
            TimeUnit::Microsecond => 6,
            TimeUnit::Nanosecond => 9,
        };
        (name, Some(characters as i32 + digits + digits.min(1)), Some(digits))
    };
    match kind {
        Boolean => ("BOOLEAN", Some(1), None),
        Int8 => whole("TINYINT", 3),
        Int16 => whole("SMALLINT", 5),
        Int32 => whole("INTEGER", 10),
        Int64 => whole("BIGINT", 19),
        UInt8 => whole("TINYINT UNSIGNED", 3),
        UInt16 => whole("SMALLINT UNSIGNED", 5),
        UInt32 => whole("INTEGER UNSIGNED", 10),
        UInt64 => whole("BIGINT UNSIGNED", 20),
        Float16 | Float32 => ("REAL", Some(7), None),
        Float64 => ("DOUBLE", Some(15), None),
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits, scale) => ("DECIMAL", Some((*digits).into()), Some((*scale).into())),
        Utf8 | LargeUtf8 | Utf8View => ("VARCHAR", None, None),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => ("BYTEA", None, None),
        Date32 | Date64 => ("DATE", Some(10), None),
        Time32(unit) | Time64(unit) => with_fraction("TIME", "12:00:00".len(), unit),
        Timestamp(unit, None) => with_fraction("TIMESTAMP", "2026-01-31 12:00:00".len(), unit),
        Timestamp(unit, Some(_)) => {
            with_fraction("TIMESTAMP WITH TIME ZONE", "2026-01-31 12:00:00+01:00".len(), unit)
        }
        Interval(_) | Duration(_) => ("INTERVAL", None, None),
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) => ("ARRAY", None, None),
        Struct(_) => ("STRUCT", None, None),
        Map(..) => ("MAP", None, None),
        Union(..) => ("UNION", None, None),
        Dictionary(_, values) => sql_type(values),
        RunEndEncoded(_, values) => sql_type(values.data_type()),
        Null => ("NULL", None, None),
    }
}
