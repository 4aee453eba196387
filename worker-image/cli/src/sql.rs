use std::io::{IsTerminal, read_to_string, stdin};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::client::Client;
use crate::encoding::Format;
use crate::output::{self, Shown, View};
use crate::target::Target;
use crate::{Interrupted, script, shell};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// One statement, or several with semicolons between them. Default: standard input, or a shell on a terminal
    #[arg(short = 'c', long = "command", value_name = "SQL", allow_hyphen_values = true)]
    sql: Option<String>,
    /// A file of SQL
    #[arg(short, long, conflicts_with = "sql")]
    file: Option<PathBuf>,
    /// A request header, such as "x-qc-extensions: json"; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// How to print rows
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub async fn run(args: Args) -> Result<()> {
    let sql = match (args.sql, &args.file) {
        (None, Some(path)) => Some(read_file(path)?),
        (None, None) if !stdin().is_terminal() => {
            Some(read_to_string(stdin()).context("cannot read the SQL")?)
        }
        (given, _) => given,
    };
    let mut client = args.target.connect().await?;
    for header in &args.headers {
        let (name, value) = header.split_once(':').context("a header is written NAME: VALUE")?;
        client.add_header(name.trim(), value.trim())?;
    }
    match sql {
        Some(sql) => send(&mut client, "", sql.trim_start_matches(BYTE_ORDER_MARK), &View::of(args.format))
            .await
            .map(drop),
        None => shell::run(client, args.target.cluster.as_deref().unwrap_or("qc"), args.format).await,
    }
}

/// Editors on Windows start a file with it.
pub const BYTE_ORDER_MARK: char = '\u{feff}';

pub fn read_file(path: &std::path::Path) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Prints the rows of `sql`, which follows `earlier` in its request.
pub async fn send(client: &mut Client, earlier: &str, sql: &str, view: &View) -> Result<Shown> {
    let watcher = client.clone();
    output::show(client.query(&format!("{earlier}{sql}")), watcher, view).await.map_err(|error| {
        match error.is::<Interrupted>() || error.is::<std::io::Error>() {
            true => error,
            false => anyhow!(script::with_excerpt(&format!("{error:#}"), earlier, sql)),
        }
    })
}
