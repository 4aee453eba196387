//! The tables' columns, and a script's first rows as text.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use querycluster_engine::Parameters;
use serde::Serialize;

use crate::protocols::client_types::for_clients;
use crate::service::{RequestContext, Result, shortened};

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
    catalog: String,
    schema: String,
    name: String,
    /// Only in `main`. The page asks for the others one by one.
    columns: Vec<Column>,
}

fn columns(schema: &Schema) -> Vec<Column> {
    let schema = for_clients(schema);
    let columns = schema.fields().iter().map(|field| Column {
        name: field.name().clone(),
        kind: field.data_type().to_string(),
        is_number: field.data_type().is_numeric(),
    });
    columns.collect()
}

pub async fn table_outlines(context: RequestContext) -> Result<Vec<TableOutline>> {
    let outlines =
        context.list(Default::default()).await?.tables.into_iter().map(|(name, table)| TableOutline {
            catalog: name.catalog,
            schema: name.schema,
            name: name.table,
            columns: columns(&table.schema()),
        });
    Ok(outlines.collect())
}

pub async fn preview(context: RequestContext, sql: String) -> Result<Preview> {
    let (query_id, request) = (uuid::Uuid::new_v4().to_string(), context.request_for(&sql)?);
    let mut result = context.run(Some(query_id.clone()), request, &sql, &Parameters::default()).await?;
    let mut preview =
        Preview { query_id, columns: columns(&result.schema), rows: Vec::new(), is_whole: true };
    while preview.is_whole
        && let Some(batch) = result.next().await?
    {
        let room = MAX_ROWS.min(MAX_CELLS.div_ceil(preview.columns.len().max(1))) - preview.rows.len();
        let shown = as_text(&batch.slice(0, room.min(batch.num_rows())));
        preview.rows.extend(shown.map_err(|error| result.fail(error))?);
        preview.is_whole = batch.num_rows() <= room;
    }
    if !preview.is_whole {
        result.stop_at(preview.rows.len() as u64);
    }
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
