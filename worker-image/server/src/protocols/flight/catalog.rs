//! The calls by which a client learns about the server and its tables.

use std::sync::Arc;

use arrow_flight::sql::Command;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::logical_expr::TableType;
use querycluster_engine::{Depth, ListRequest};
use tonic::Status;

use super::call::Call;
use super::capabilities::{SQL_INFO, TYPES};
use super::{status, unsupported};
use crate::protocols::client_types::for_clients;

const BASE_TABLE: &str = "BASE TABLE";
const VIEW: &str = "VIEW";

pub(super) fn schema(command: Command) -> Result<SchemaRef, Status> {
    Ok(match command {
        Command::CommandGetCatalogs(query) => query.into_builder().schema(),
        Command::CommandGetDbSchemas(query) => query.into_builder().schema(),
        Command::CommandGetTables(query) => query.into_builder().schema(),
        Command::CommandGetTableTypes(query) => query.into_builder().schema(),
        Command::CommandGetSqlInfo(query) => query.into_builder(&SQL_INFO).schema(),
        Command::CommandGetXdbcTypeInfo(_) => TYPES.schema(),
        Command::CommandGetPrimaryKeys(_) => primary_keys(),
        Command::CommandGetExportedKeys(_)
        | Command::CommandGetImportedKeys(_)
        | Command::CommandGetCrossReference(_) => foreign_keys(),
        other => return Err(unsupported(other.type_url())),
    })
}

pub(super) async fn rows(command: Command, call: &Call) -> Result<RecordBatch, Status> {
    let list = async |request| call.context.list(request).await.map_err(status);
    Ok(match command {
        Command::CommandGetCatalogs(query) => {
            let mut rows = query.into_builder();
            list(ListRequest { depth: Depth::Catalogs, ..Default::default() })
                .await?
                .catalogs
                .into_iter()
                .for_each(|name| rows.append(name));
            rows.build()?
        }
        Command::CommandGetDbSchemas(query) => {
            let (catalog, schema_pattern) = (query.catalog.clone(), query.db_schema_filter_pattern.clone());
            let mut rows = query.into_builder();
            for (catalog, schema) in
                list(ListRequest { depth: Depth::Schemas, catalog, schema_pattern, table_pattern: None })
                    .await?
                    .schemas
            {
                rows.append(catalog, schema);
            }
            rows.build()?
        }
        Command::CommandGetTables(query) => {
            let request = ListRequest {
                depth: if query.include_schema { Depth::Columns } else { Depth::Tables },
                catalog: query.catalog.clone(),
                schema_pattern: query.db_schema_filter_pattern.clone(),
                table_pattern: query.table_name_filter_pattern.clone(),
            };
            let mut rows = query.into_builder();
            for (name, table) in list(request).await?.tables {
                let kind = if table.table_type() == TableType::View { VIEW } else { BASE_TABLE };
                rows.append(
                    name.catalog,
                    name.schema,
                    name.table,
                    kind,
                    &super::column_types::described(&for_clients(&querycluster_engine::output_schema(
                        &table.schema(),
                    ))),
                )?;
            }
            rows.build()?
        }
        Command::CommandGetTableTypes(query) => {
            let mut rows = query.into_builder();
            rows.append(BASE_TABLE);
            rows.append(VIEW);
            rows.build()?
        }
        Command::CommandGetSqlInfo(query) => query.into_builder(&SQL_INFO).build()?,
        Command::CommandGetXdbcTypeInfo(query) => query.into_builder(&TYPES).build()?,
        // Tables over files have no keys.
        other => RecordBatch::new_empty(schema(other)?),
    })
}

fn text(name: &str, nullable: bool) -> Field {
    Field::new(name, DataType::Utf8, nullable)
}

fn key_column(prefix: &str) -> [Field; 4] {
    [("catalog_name", true), ("db_schema_name", true), ("table_name", false), ("column_name", false)]
        .map(|(name, nullable)| text(&format!("{prefix}{name}"), nullable))
}

fn primary_keys() -> SchemaRef {
    let rest = [text("key_name", true), Field::new("key_sequence", DataType::Int32, false)];
    Arc::new(Schema::new([&key_column("")[..], &rest].concat()))
}

fn foreign_keys() -> SchemaRef {
    let rest = [
        Field::new("key_sequence", DataType::Int32, false),
        text("fk_key_name", true),
        text("pk_key_name", true),
        Field::new("update_rule", DataType::UInt8, false),
        Field::new("delete_rule", DataType::UInt8, false),
    ];
    Arc::new(Schema::new([&key_column("pk_")[..], &key_column("fk_"), &rest].concat()))
}
