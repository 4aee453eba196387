//! Results as they leave a query: without the zone that only marks an instant.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::{LogicalPlan, cast};

use super::with_columns;
use super::zones::INTERNAL_ZONE;
use crate::repairs::expressions::columns;

pub(crate) fn without_internal_zone(plan: LogicalPlan) -> Result<LogicalPlan> {
    let shown = |(column, field): (_, &FieldRef)| match output_type(field.data_type()) {
        same if same == *field.data_type() => column,
        other => cast(column, other),
    };
    let values = columns(plan.schema()).into_iter().zip(plan.schema().fields()).map(shown).collect();
    with_columns(Arc::new(plan), values).map(Arc::unwrap_or_clone)
}

/// A table's columns or a statement's parameters, as a client sees them.
pub fn output_schema(schema: &Schema) -> Schema {
    Schema::new_with_metadata(
        schema.fields().iter().map(output_field).collect::<Vec<_>>(),
        schema.metadata.clone(),
    )
}

fn output_field(field: &FieldRef) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(output_type(field.data_type())))
}

pub(super) fn output_type(kind: &DataType) -> DataType {
    match kind {
        DataType::Timestamp(unit, Some(zone)) if &**zone == INTERNAL_ZONE => DataType::Timestamp(*unit, None),
        DataType::List(item) => DataType::List(output_field(item)),
        DataType::LargeList(item) => DataType::LargeList(output_field(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(output_field(item), *size),
        DataType::Map(entry, sorted) => DataType::Map(output_field(entry), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(output_field).collect()),
        other => other.clone(),
    }
}
