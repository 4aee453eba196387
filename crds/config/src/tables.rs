//! Declared tables and views.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Duration, scalars};

/// A table over files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Table {
    /// `table` or `schema.table`. As in SQL, case is ignored unless a part is in double quotes.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// The URL of a file or a directory, inside one of the `storage` entries.
    #[schemars(length(min = 1, max = 2048))]
    pub location: String,
    /// parquet, csv, json, delta or iceberg. Absent: a Delta or Iceberg table is recognised, and other
    /// files go by their extension.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// Options of the format's reader, such as `delimiter`, `has_header`, `skip_rows` or `encoding` for CSV.
    #[serde(default, deserialize_with = "scalars::deserialize", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "scalars::schema")]
    pub options: BTreeMap<String, String>,
    /// The columns in the files. Absent: inferred from the files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<Column>,
    /// Hive partition columns (`name=value` directories), outermost first. Absent: inferred, as text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition_by: Vec<Column>,
    /// The longest that a query may go on without seeing files that were added or replaced. Default 30s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refresh_interval: Option<Duration>,
    /// An SQL condition on the table's columns, such as `tenant = request_header('x-tenant')`. Every
    /// reader sees only the rows for which it is true, and is refused if a header that it reads is missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub row_filter: Option<String>,
}

impl Table {
    /// The fields that are set, of those that only say how to read plain files.
    pub fn file_fields(&self) -> impl Iterator<Item = &'static str> {
        let fields = [
            ("columns", self.columns.len()),
            ("partitionBy", self.partition_by.len()),
            ("options", self.options.len()),
        ];
        fields.into_iter().filter(|(_, length)| *length > 0).map(|(field, _)| field)
    }

    pub fn refresh_interval(&self) -> std::time::Duration {
        self.refresh_interval.map_or(std::time::Duration::from_secs(30), |interval| interval.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Parquet,
    Csv,
    Json,
    Delta,
    Iceberg,
}

impl Format {
    /// Whether metadata says which files are the table's.
    pub fn is_lake(self) -> bool {
        matches!(self, Self::Delta | Self::Iceberg)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The directory of an Iceberg table that has its metadata files.
pub const ICEBERG_METADATA: &str = "metadata";

pub fn is_iceberg_metadata(path: &str) -> bool {
    let is_named = path.strip_suffix(".gz").unwrap_or(path).ends_with(".metadata.json");
    is_named && path.rsplit('/').nth(1) == Some(ICEBERG_METADATA)
}

/// The table's directory, if the location is one of its metadata files, and else the location.
pub fn table_root(location: Url) -> Url {
    location.join("..").ok().filter(|_| is_iceberg_metadata(location.path())).unwrap_or(location)
}

/// A column and its type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    /// The column's name, exactly as the files or directories spell it.
    #[schemars(length(min = 1))]
    pub name: String,
    /// An SQL type, such as BIGINT, VARCHAR, DATE or DECIMAL(15,2).
    #[serde(rename = "type")]
    pub sql_type: String,
}

/// A named query.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct View {
    /// `view` or `schema.view`. As in SQL, case is ignored unless a part is in double quotes.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    /// One SELECT statement. It may read tables and other views, declared in any order.
    #[schemars(length(min = 1))]
    pub sql: String,
}
