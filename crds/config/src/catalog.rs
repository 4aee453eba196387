//! Declared tables and views.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, scalars};

pub const DEFAULT_CATALOG: &str = "main";
pub const DEFAULT_SCHEMA: &str = "public";
const BUILT_IN_SCHEMAS: [&str; 2] = ["information_schema", "system"];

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
    /// The format of the files: parquet, csv or json. Absent: taken from their extension.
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

/// The name of a declared table or view, resolved as SQL would resolve it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub schema: String,
    pub table: String,
}

impl TableName {
    pub fn parse(name: &str) -> Result<Self, String> {
        let identifier = |part: &str| match part.strip_prefix('"').and_then(|part| part.strip_suffix('"')) {
            Some(quoted) => quoted.to_owned(),
            None => part.trim().to_ascii_lowercase(),
        };
        let parts: Vec<String> = name.split('.').map(identifier).collect();
        let (schema, table) = match &parts[..] {
            _ if parts.iter().any(|part| part.is_empty() || part.contains('"')) => None,
            [table] => Some((DEFAULT_SCHEMA, table)),
            [schema, table] => Some((schema.as_str(), table)),
            _ => None,
        }
        .ok_or_else(|| format!("{name:?} is neither `table` nor `schema.table`"))?;
        if BUILT_IN_SCHEMAS.contains(&schema) {
            return Err(format!("the schema {schema:?} is built in; choose another"));
        }
        Ok(Self { schema: schema.to_owned(), table: table.clone() })
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.schema.as_str() {
            DEFAULT_SCHEMA => f.write_str(&self.table),
            schema => write!(f, "{schema}.{}", self.table),
        }
    }
}
