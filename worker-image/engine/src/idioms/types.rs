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
