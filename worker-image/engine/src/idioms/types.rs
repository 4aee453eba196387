//! Other engines' names for the types that we have.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::Result;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast;

/// Leaves the other names to the planner within it.
#[derive(Debug)]
pub(super) struct TypeNames(pub Option<Arc<dyn TypePlanner>>);

impl TypePlanner for TypeNames {
    fn plan_type_field(&self, name: &ast::DataType) -> Result<Option<FieldRef>> {
        match (known(name), &self.0) {
            (Some(kind), _) => Ok(Some(Arc::new(Field::new("", kind, true)))),
            (None, Some(inner)) => inner.plan_type_field(name),
            (None, None) => Ok(None),
        }
    }
}

fn known(name: &ast::DataType) -> Option<DataType> {
    use ast::DataType::*;
    Some(match name {
        Character(_) | CharacterVarying(_) | CharVarying(_) | Nvarchar(_) | JSON | JSONB | Uuid => {
            DataType::Utf8View
        }
        Binary(_) | Varbinary(_) | Blob(_) => DataType::Binary,
        Datetime(None) | TimestampNtz(None) => DataType::Timestamp(TimeUnit::Nanosecond, None),
        Int64 => DataType::Int64,
        Float64 => DataType::Float64,
        HugeInt => DataType::Decimal128(38, 0),
        UTinyInt => DataType::UInt8,
        USmallInt => DataType::UInt16,
        UBigInt => DataType::UInt64,
        Map(key, value) => {
            let (key, value) =
                (Field::new("key", plain(key)?, false), Field::new("value", plain(value)?, true));
            Field::new_map("", "entries", key, value, false, true).data_type().clone()
        }
        Custom(name, size) if size.is_empty() => match name.to_string().to_lowercase().as_str() {
            "byte" => DataType::Int8,
            "short" => DataType::Int16,
            "long" => DataType::Int64,
            "uinteger" => DataType::UInt32,
            _ => return None,
        },
        _ => return None,
    })
}

/// DataFusion plans no map, and its planner cannot be asked for the types within one.
fn plain(name: &ast::DataType) -> Option<DataType> {
    use ast::DataType::*;
    match name {
        Varchar(_) | Text | String(_) => Some(DataType::Utf8),
        Int(_) | Integer(_) => Some(DataType::Int32),
        BigInt(_) => Some(DataType::Int64),
        Double(_) | DoublePrecision => Some(DataType::Float64),
        Bool | Boolean => Some(DataType::Boolean),
        Date => Some(DataType::Date32),
        other => known(other),
    }
}
