//! SQL's name for a type that `arrow_typeof` has named.

use std::sync::Arc;

use datafusion::arrow::array::StringArray;
use datafusion::arrow::datatypes::DataType;

use super::{Function, texts};

pub(super) static ALL: &[&Function] = &[&Function {
    name: "qc_type_name",
    arity: Some(1),
    returns: |_| Some(DataType::Utf8),
    invoke: |args, _| {
        let in_sql = |arrows: &str| arrows.parse().map_or_else(|_| arrows.to_owned(), |kind| name(&kind));
        Ok(Arc::new(texts(&args[0])?.iter().map(|arrows| arrows.map(in_sql)).collect::<StringArray>()))
    },
}];

fn name(kind: &DataType) -> String {
    use DataType::*;
    let plain = match kind {
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INTEGER",
        Int64 => "BIGINT",
        UInt8 => "UTINYINT",
        UInt16 => "USMALLINT",
        UInt32 => "UINTEGER",
        UInt64 => "UBIGINT",
        Float16 | Float32 => "FLOAT",
        Float64 => "DOUBLE",
        Utf8 | LargeUtf8 | Utf8View => "VARCHAR",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "BLOB",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(_, None) => "TIMESTAMP",
        Timestamp(_, Some(_)) => "TIMESTAMP WITH TIME ZONE",
        Interval(_) | Duration(_) => "INTERVAL",
        Decimal128(digits, scale) | Decimal256(digits, scale) => return format!("DECIMAL({digits},{scale})"),
        Dictionary(_, values) => return name(values),
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            return format!("{}[]", name(item.data_type()));
        }
        Map(entry, _) if let Struct(pair) = entry.data_type() => {
            return format!("MAP({}, {})", name(pair[0].data_type()), name(pair[1].data_type()));
        }
        Struct(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|field| format!("{} {}", field.name(), name(field.data_type()))).collect();
            return format!("STRUCT({})", fields.join(", "));
        }
        other => return other.to_string().to_uppercase(),
    };
    plain.to_owned()
}
