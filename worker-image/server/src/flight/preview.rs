//! For the web console: a script's first rows as text, under the rules of any other call.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;
use http::HeaderMap;
use querycluster_engine::Parameters;
use serde::Serialize;
use tonic::Status;

use super::call::Call;
use super::logged::{Deadline, Logged};
use super::{results, status};
use crate::coordinator::{Coordinator, shortened};

const MAX_ROWS: usize = 1000;
/// A very wide result shows fewer rows.
const MAX_CELLS: usize = 50_000;
const MAX_CELL_BYTES: usize = 1000;

#[derive(Serialize)]
pub struct Preview {
    query_id: String,
    columns: Vec<Column>,
    rows: Vec<Vec<Option<String>>>,
    /// If not, the query was stopped once it had given these rows.
    is_whole: bool,
}

#[derive(Serialize)]
struct Column {
    name: String,
    kind: String,
    is_number: bool,
}

#[derive(Serialize)]
pub struct TableOutline {
    schema: String,
    name: String,
    columns: Vec<Column>,
}

fn columns(schema: &Schema) -> Vec<Column> {
    let schema = results::for_clients(schema);
    let columns = schema.fields().iter().map(|field| Column {
        name: field.name().clone(),
        kind: field.data_type().to_string(),
        is_number: field.data_type().is_numeric(),
    });
    columns.collect()
}

/// A browser's cookies are for all ports of a host, so they are not this server's.
fn call(coordinator: Arc<Coordinator>, mut headers: HeaderMap) -> Result<Call, Status> {
    headers.remove(http::header::COOKIE);
    Call::new(coordinator, headers)
}

pub async fn table_outlines(
    coordinator: Arc<Coordinator>,
    headers: HeaderMap,
) -> Result<Vec<TableOutline>, Status> {
    let call = call(coordinator, headers)?;
    let tables = async { call.converse(call.job()?)?.tables().await.map_err(status) };
    let outlines = Deadline::of(&call).bound(tables).await?.into_iter().map(|(name, table)| TableOutline {
        schema: name.schema,
        name: name.table,
        columns: columns(&table.schema()),
    });
    Ok(outlines.collect())
}

pub async fn preview(
    coordinator: Arc<Coordinator>,
    headers: HeaderMap,
    sql: String,
) -> Result<Preview, Status> {
    let (call, query_id) = (call(coordinator, headers)?, uuid::Uuid::new_v4().to_string());
    let mut result =
        Logged::run(&call, Some(query_id.clone()), call.job()?, &sql, &Parameters::default()).await?;
    let mut preview =
        Preview { query_id, columns: columns(&result.schema), rows: Vec::new(), is_whole: true };
    while preview.is_whole
        && let Some(batch) = result.next().await?
    {
        let room = MAX_ROWS.min(MAX_CELLS.div_ceil(preview.columns.len().max(1))) - preview.rows.len();
        let shown = as_text(&batch.slice(0, room.min(batch.num_rows())));
        preview.rows.extend(shown.map_err(|error| result.fail(status(error)))?);
        preview.is_whole = batch.num_rows() <= room;
    }
    result.has_given_enough();
    Ok(preview)
}

fn as_text(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for column in batch.columns() {
        let (formatter, nulls) = (
            ArrayFormatter::try_new(column, &FormatOptions::new().with_display_error(false))?,
            column.logical_nulls(),
        );
        for (at, row) in rows.iter_mut().enumerate() {
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(at));
            let text = is_valid.then(|| formatter.value(at).try_to_string()).transpose()?;
            row.push(text.map(|text| shortened(&text, MAX_CELL_BYTES)));
        }
    }
    Ok(rows)
}
