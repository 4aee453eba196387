//! Hooks for the line editor: name completion.

use std::collections::BTreeSet;

use anyhow::Result;
use arrow::array::AsArray;
use arrow::ipc::convert::try_schema_from_ipc_buffer;
use arrow_flight::sql::CommandGetTables;
use futures::TryStreamExt;
use querycluster_config::DEFAULT_CATALOG;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use crate::client::Client;
use crate::encoding::sanitize;

pub struct SqlHelper {
    /// Of catalogs, schemas, tables and columns.
    pub names: BTreeSet<String>,
}

pub async fn fetch_names(client: &mut Client) -> Result<BTreeSet<String>> {
    let (mut tables, mut names) = (client.fetch(CommandGetTables::default()).await?, BTreeSet::new());
    while let Some(batch) = tables.batches.try_next().await? {
        for column in ["catalog_name", "db_schema_name", "table_name"] {
            names.extend(batch[column].as_string::<i32>().iter().flatten().map(sanitize));
        }
    }
    // The columns of a catalog's tables would take a request for each.
    let catalog = Some(DEFAULT_CATALOG.to_owned());
    let mut tables =
        client.fetch(CommandGetTables { include_schema: true, catalog, ..Default::default() }).await?;
    while let Some(batch) = tables.batches.try_next().await? {
        for schema in batch["table_schema"].as_binary::<i32>().iter().flatten() {
            names.extend(
                try_schema_from_ipc_buffer(schema)?.fields().iter().map(|field| sanitize(field.name())),
            );
        }
    }
    Ok(names)
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// SQL folds a bare name to lower case.
fn as_written(name: &str) -> String {
    let is_bare =
        name.chars().all(is_in_name) && name == name.to_lowercase() && !name.starts_with(char::is_numeric);
    if is_bare { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

impl Completer for SqlHelper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let is_quoted = line[..cursor].matches('"').count() % 2 == 1;
        let before =
            line[..cursor].trim_end_matches(|letter| is_in_name(letter) || (is_quoted && letter != '"'));
        let typed = line[before.len()..cursor].to_lowercase();
        let fitting = self.names.iter().filter(|name| name.to_lowercase().starts_with(&typed));
        Ok((before.strip_suffix('"').unwrap_or(before).len(), fitting.map(|name| as_written(name)).collect()))
    }
}

impl Validator for SqlHelper {}

impl Hinter for SqlHelper {
    type Hint = String;
}

impl Highlighter for SqlHelper {}

impl Helper for SqlHelper {}
