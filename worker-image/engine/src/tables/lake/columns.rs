//! A table's columns, and how each is found in a file. This is all that a worker knows of the table's schema.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use datafusion::common::ScalarValue;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    /// It decides, in a file that has field ids.
    pub id: Option<i32>,
    /// Its names in any other file.
    pub stored_names: Vec<String>,
    /// Its value in a file that lacks it.
    pub default: Option<Constant>,
    pub kind: Kind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Kind {
    Primitive(#[serde(serialize_with = "write_type", deserialize_with = "read_type")] DataType),
    Struct(Vec<Column>),
    List(Box<Kind>),
    Map(Box<[Kind; 2]>),
}

/// A value without its type: a date is its days, and a decimal its digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Constant {
    Boolean(bool),
    Integer(i128),
    /// The bits of a double, since JSON has no NaN.
    Float(u64),
    Text(String),
    Bytes(Vec<u8>),
}

fn write_type<S: Serializer>(kind: &DataType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(kind)
}

fn read_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DataType, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

pub(super) fn schema_of(columns: &[Column]) -> Schema {
    Schema::new(columns.iter().map(Column::field).collect::<Fields>())
}

impl Column {
    /// Any column may be NULL: a writer's promise to the contrary is nothing to base a plan on.
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.kind.data_type(), true)
    }

    /// A table's own text is read as views, as that of plain Parquet is.
    pub fn with_views(self) -> Self {
        match self.kind {
            Kind::Primitive(DataType::Utf8) => Self { kind: Kind::Primitive(DataType::Utf8View), ..self },
            Kind::Primitive(DataType::Binary) => Self { kind: Kind::Primitive(DataType::BinaryView), ..self },
            _ => self,
        }
    }

    pub fn primitive_type(&self) -> Option<&DataType> {
        if let Kind::Primitive(kind) = &self.kind { Some(kind) } else { None }
    }
}

impl Kind {
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Primitive(kind) => kind.clone(),
            Self::Struct(columns) => DataType::Struct(schema_of(columns).fields),
            Self::List(item) => DataType::new_list(item.data_type(), true),
            Self::Map(pair) => {
                let [key, value] = &**pair;
                let pair =
                    [Field::new("key", key.data_type(), false), Field::new("value", value.data_type(), true)];
                DataType::Map(Arc::new(Field::new_struct("entries", pair.to_vec(), false)), false)
            }
        }
    }
}

impl Constant {
    /// `None` if it is no value of this type.
    pub fn typed(&self, kind: &DataType) -> Option<ScalarValue> {
        use ScalarValue as Value;
        Some(match (self, kind) {
            (Self::Boolean(value), DataType::Boolean) => Value::Boolean(Some(*value)),
            (Self::Integer(value), DataType::Int32) => Value::Int32(Some((*value).try_into().ok()?)),
            (Self::Integer(value), DataType::Date32) => Value::Date32(Some((*value).try_into().ok()?)),
            (Self::Integer(value), DataType::Decimal128(digits, scale)) => {
                Value::Decimal128(Some(*value), *digits, *scale)
            }
            (Self::Integer(value), _) => {
                let value = Some((*value).try_into().ok()?);
                match kind {
                    DataType::Int64 => Value::Int64(value),
                    DataType::Time64(TimeUnit::Microsecond) => Value::Time64Microsecond(value),
                    DataType::Timestamp(TimeUnit::Microsecond, zone) => {
                        Value::TimestampMicrosecond(value, zone.clone())
                    }
                    DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
                        Value::TimestampNanosecond(value, zone.clone())
                    }
                    _ => return None,
                }
            }
            (Self::Float(bits), DataType::Float32) => Value::Float32(Some(f64::from_bits(*bits) as f32)),
            (Self::Float(bits), DataType::Float64) => Value::Float64(Some(f64::from_bits(*bits))),
            (Self::Text(text), DataType::Utf8) => Value::Utf8(Some(text.clone())),
            (Self::Text(text), DataType::Utf8View) => Value::Utf8View(Some(text.clone())),
            (Self::Bytes(bytes), DataType::Binary) => Value::Binary(Some(bytes.clone())),
            (Self::Bytes(bytes), DataType::BinaryView) => Value::BinaryView(Some(bytes.clone())),
            (Self::Bytes(bytes), DataType::FixedSizeBinary(size)) if bytes.len() == *size as usize => {
                Value::FixedSizeBinary(*size, Some(bytes.clone()))
            }
            _ => return None,
        })
    }
}
