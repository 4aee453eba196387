//! `qc queries` and `qc cancel`.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::FieldRef;
use futures::{StreamExt, TryStreamExt};

use crate::client::Rows;
use crate::encoding::Format;
use crate::output::{self, View};
use crate::script;
use crate::target::Target;

/// Of the SQL and the error, in a table.
const SHOWN_CHARS: usize = 50;

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    target: Target,
    /// How many to list: first those that have not ended, then the newest
    #[arg(long, default_value_t = 20)]
    limit: usize,
    /// How to print them. Only a table shortens the SQL and the error
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Cancel {
    #[command(flatten)]
    target: Target,
    /// As `qc queries` shows it
    query_id: String,
}

pub async fn list(List { target, limit, format }: List) -> Result<()> {
    // The comment keeps this query out of its own list.
    let mark = "/* qc queries */";
    let query = format!(
        "{mark} SELECT query_id, state, user_name, started_at, elapsed_ms, rows, sql, error FROM system.queries q \
         WHERE NOT starts_with(q.sql, '{mark}') ORDER BY state IN ('queued', 'running') DESC, started_at DESC LIMIT {limit}"
    );
    let mut client = target.connect().await?;
    let watcher = client.clone();
    let rows = async {
        let Rows { schema, batches } = client.query(&query).await?;
        let shorten =
            move |batch: Result<_>| if format == Format::Table { shortened(&batch?) } else { batch };
        Ok(Rows { schema, batches: batches.map(shorten).boxed() })
    };
    output::show(rows, watcher, &View::of(format)).await.map(drop)
}

fn shortened(queries: &RecordBatch) -> Result<RecordBatch> {
    let start = |text: &str| {
        Vec::from_iter(text.split_whitespace()).join(" ").chars().take(SHOWN_CHARS).collect::<String>()
    };
    let shorten = |(field, column): (&FieldRef, &ArrayRef)| -> ArrayRef {
        let texts = || column.as_string::<i32>().iter();
        match field.name().as_str() {
            "sql" => Arc::new(StringArray::from_iter(texts().map(|sql| Some(start(&last_statement(sql?)))))),
            "error" => Arc::new(StringArray::from_iter(texts().map(|error| error.map(start)))),
            _ => Arc::clone(column),
        }
    };
    let columns = queries.schema_ref().fields().iter().zip(queries.columns()).map(shorten);
    Ok(RecordBatch::try_new(queries.schema(), columns.collect())?)
}

/// The one whose rows are the result.
fn last_statement(sql: &str) -> String {
    match &script::split(sql)[..] {
        [_, .., last] => format!("… {}", last.text),
        _ => sql.to_owned(),
    }
}

pub async fn cancel(Cancel { target, query_id }: Cancel) -> Result<()> {
    let call = format!("CALL system.cancel_query('{}')", query_id.replace('\'', "''"));
    target.connect().await?.query(&call).await?.batches.try_for_each(async |_| Ok(())).await
}
