//! `qc queries` and `qc cancel`.

use anyhow::Result;
use futures::TryStreamExt;

use crate::output::{self, Format};
use crate::target::Target;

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
    // All scripts of one shell start alike.
    let last_statement = r"regexp_replace(sql, '(?s)^.*;\n\s*(\S)', '… \1')";
    let [sql, error] = [("sql", last_statement), ("error", "error")].map(|(name, text)| match format {
        Format::Table => format!(r"left(regexp_replace({text}, '\s+', ' ', 'g'), 50) AS {name}"),
        _ => name.to_owned(),
    });
    let query = format!(
        "{mark} SELECT query_id, state, user_name, started_at, elapsed_ms, rows, {sql}, {error} FROM system.queries q \
         WHERE NOT starts_with(q.sql, '{mark}') ORDER BY state IN ('queued', 'running') DESC, started_at DESC LIMIT {limit}"
    );
    output::show(target.connect().await?.query(&query), format).await.map(drop)
}

pub async fn cancel(Cancel { target, query_id }: Cancel) -> Result<()> {
    let call = format!("CALL system.cancel_query('{}')", query_id.replace('\'', "''"));
    target.connect().await?.query(&call).await?.batches.try_for_each(async |_| Ok(())).await
}
