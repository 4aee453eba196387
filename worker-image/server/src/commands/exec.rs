use std::io::{Write, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use datafusion::arrow::util::pretty::pretty_format_batches_with_schema;
use datafusion::arrow::{csv, json};
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use querycluster_config::{Caller, Storage};
use querycluster_engine::{Parameters, Services, SessionRequest, SqlSession, message};

use crate::manifests;
use crate::process::ResourceArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Files or directories with a QueryCluster, QueryDefaults and Secrets. Without any, SQL reads local files by path
    #[arg(value_name = "MANIFEST")]
    manifests: Vec<PathBuf>,
    /// One statement, or several with semicolons between them
    #[arg(short = 'c', long = "command", value_name = "SQL", allow_hyphen_values = true)]
    sql: String,
    /// One of the cluster's profiles
    #[arg(long)]
    profile: Option<String>,
    /// How to print the last statement's rows; json is one object a line
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    resources: ResourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

pub fn run(args: Args) -> Result<()> {
    let manifests = manifests::read(&args.manifests)?;
    let mut config = manifests.config()?;
    if args.manifests.is_empty() {
        config.storage.push(own_files());
    }
    let config = Arc::new(config);
    let secrets = manifests::mount_secrets(&manifests)?;
    let engine = super::engine(
        "coordinator",
        &args.resources,
        Some(secrets.path().to_owned()),
        manifests.plugin_paths(),
    )?;
    let services = Services { engine: Arc::new(engine), workers: None, system: None };
    let runtime = args.resources.compute_runtime()?;
    let query = runtime.spawn(async move {
        let request =
            SessionRequest { name: "exec".to_owned(), profile: args.profile, ..SessionRequest::default() };
        let result = SqlSession::new(services, config, Caller::Admin, request)?
            .run(&args.sql, &Parameters::default())
            .await?;
        print(result.rows, args.format).await
    });
    runtime.block_on(query)?.map_err(|error| anyhow!(message(&error)))
}

/// Whoever runs the program can read these anyway.
fn own_files() -> Storage {
    Storage {
        name: "local".to_owned(),
        url: "file:///".parse().expect("it is a URL"),
        options: Default::default(),
        credentials_secret: None,
        writable: false,
        copied_to_each_pod: false,
    }
}

async fn print(mut rows: SendableRecordBatchStream, format: Format) -> datafusion::common::Result<()> {
    let schema = rows.schema();
    match format {
        _ if schema.fields().is_empty() => while rows.try_next().await?.is_some() {},
        Format::Table => {
            let batches: Vec<_> = rows.try_collect().await?;
            writeln!(stdout(), "{}", pretty_format_batches_with_schema(schema, &batches)?)?;
        }
        Format::Csv => {
            let mut writer = csv::Writer::new(stdout());
            writer.write(&datafusion::arrow::array::RecordBatch::new_empty(schema))?;
            while let Some(batch) = rows.try_next().await? {
                writer.write(&batch)?;
            }
        }
        Format::Json => {
            let mut writer = json::WriterBuilder::new()
                .with_explicit_nulls(true)
                .build::<_, json::writer::LineDelimited>(stdout());
            while let Some(batch) = rows.try_next().await? {
                writer.write(&batch)?;
            }
        }
    }
    Ok(())
}
