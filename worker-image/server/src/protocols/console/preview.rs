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
/// Of all the cells that are longer than that.
const MAX_LONG_CELLS_BYTES: usize = 16 << 20;

#[derive(Default, Serialize)]
pub struct Preview {
    query_id: String,
    columns: Vec<Column>,
    rows: Vec<Vec<Option<String>>>,
    /// If not, the query was stopped once it had given these rows.
    is_whole: bool,
    /// Those that `rows` has only the start of.
    long_cells: Vec<LongCell>,
    #[serde(skip)]
    long_cells_bytes: usize,
}

#[derive(Serialize)]
struct LongCell {
    row: usize,
    column: usize,
    /// Absent if there was no room for it.
    text: Option<String>,
}

impl Preview {
    fn add(&mut self, mut cells: Vec<Option<String>>) {
        for (column, cell) in cells.iter_mut().enumerate() {
            let Some(text) = cell.take_if(|text| text.len() > MAX_CELL_BYTES) else { continue };
            *cell = Some(shortened(&text, MAX_CELL_BYTES));
            let text = Some(text).filter(|text| self.long_cells_bytes + text.len() <= MAX_LONG_CELLS_BYTES);
            self.long_cells_bytes += text.as_ref().map_or(0, String::len);
            self.long_cells.push(LongCell { row: self.rows.len(), column, text });
        }
        self.rows.push(cells);
    }
}

#[derive(Serialize)]
pub struct Column {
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

/// Those of a script's result, without running it.
pub async fn result_columns(context: RequestContext, sql: String) -> Result<Vec<Column>> {
    Ok(columns(&context.describe(&sql, None).await?.description.schema))
}

pub async fn preview(context: RequestContext, sql: String) -> Result<Preview> {
    let (query_id, request) = (uuid::Uuid::new_v4().to_string(), context.request_for(&sql)?);
    let mut result = context.run(Some(query_id.clone()), request, &sql, &Parameters::default()).await?;
    let mut preview =
        Preview { query_id, columns: columns(&result.schema), is_whole: true, ..Preview::default() };
    while preview.is_whole
        && let Some(batch) = result.next().await?
    {
        let room = MAX_ROWS.min(MAX_CELLS.div_ceil(preview.columns.len().max(1))) - preview.rows.len();
        let shown = as_text(&batch.slice(0, room.min(batch.num_rows())));
        shown.map_err(|error| result.fail(error))?.into_iter().for_each(|row| preview.add(row));
        preview.is_whole = batch.num_rows() <= room;
    }
    if !preview.is_whole {
        result.stop_at(preview.rows.len() as u64);
    }
    Ok(preview)
}

pub(super) fn as_text(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for column in batch.columns() {
        let (formatter, nulls) = (
            ArrayFormatter::try_new(column, &FormatOptions::new().with_display_error(false))?,
            column.logical_nulls(),
        );
        for (at, row) in rows.iter_mut().enumerate() {
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(at));
            row.push(is_valid.then(|| formatter.value(at).try_to_string()).transpose()?);
        }
    }
    Ok(rows)
}
