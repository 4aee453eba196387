//! An Iceberg schema as our columns.

use std::collections::HashMap;

use datafusion::common::Result;
use iceberg::spec::{Literal, NestedField, Schema, Type};

use super::values::{constant, data_type};
use crate::tables::lake::columns::{Column, Kind};
use crate::tables::lake::unsupported;

type StoredNames = HashMap<i32, Vec<String>>;

pub(super) fn columns(schema: &Schema, names: &StoredNames) -> Result<Vec<Column>> {
    schema.as_struct().fields().iter().map(|field| Ok(column(field, names)?.with_views())).collect()
}

/// The column that is this field, or that holds it and no other.
pub(super) fn path_to(id: i32, columns: Vec<Column>) -> Option<Column> {
    columns.into_iter().find_map(|column| match column.kind {
        _ if column.id == Some(id) => Some(column),
        Kind::Struct(fields) => Some(Column { kind: Kind::Struct(vec![path_to(id, fields)?]), ..column }),
        _ => None,
    })
}

fn column(field: &NestedField, names: &StoredNames) -> Result<Column> {
    let default = match &field.initial_default {
        Some(Literal::Primitive(value)) => constant(value),
        Some(_) => return Err(unsupported(format!("a default for the nested column {:?}", field.name))),
        None => None,
    };
    Ok(Column {
        name: field.name.clone(),
        id: Some(field.id),
        stored_names: names.get(&field.id).cloned().unwrap_or_default(),
        default,
        kind: kind(&field.field_type, names)?,
    })
}

fn kind(of: &Type, names: &StoredNames) -> Result<Kind> {
    Ok(match of {
        Type::Primitive(primitive) => Kind::Primitive(data_type(primitive)),
        Type::Struct(fields) => {
            Kind::Struct(fields.fields().iter().map(|field| column(field, names)).collect::<Result<_>>()?)
        }
        Type::List(list) => Kind::List(Box::new(kind(&list.element_field.field_type, names)?)),
        Type::Map(map) => Kind::Map(Box::new([
            kind(&map.key_field.field_type, names)?,
            kind(&map.value_field.field_type, names)?,
        ])),
        Type::Variant(_) => return Err(unsupported("the variant type")),
    })
}
