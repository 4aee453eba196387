use std::io::{Write, read_to_string, stdin, stdout};

use anyhow::{Context, Result, anyhow};
use arrow::array::RecordBatch;
use arrow::util::pretty::pretty_format_batches_with_schema;
use arrow::{csv, json};
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::sql::client::FlightSqlServiceClient;
use futures::TryStreamExt;

use crate::Target;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// One statement, or several with semicolons between them. Default: standard input
    #[arg(short = 'c', long = "command", value_name = "SQL", allow_hyphen_values = true)]
    sql: Option<String>,
    /// A request header, such as "x-qc-extensions: json"; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// How to print rows; json is one object a line
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

pub async fn run(args: Args) -> Result<()> {
    let sql = args.sql.map_or_else(|| read_to_string(stdin()), Ok).context("cannot read the SQL")?;
    let client = FlightServiceClient::new(args.target.connect().await?).max_decoding_message_size(usize::MAX);
    let mut client = FlightSqlServiceClient::new_from_inner(client);
    for header in
        args.headers.iter().chain(&args.target.authorization().map(|value| format!("authorization: {value}")))
    {
        let (name, value) = header.split_once(':').context("a header is written NAME: VALUE")?;
        client.set_header(name.trim().to_ascii_lowercase(), value.trim());
    }
    let info = client.execute(sql, None).await.map_err(explain)?;
    let ticket = info
        .endpoint
        .first()
        .and_then(|endpoint| endpoint.ticket.clone())
        .context("the server gave no ticket")?;
    let schema = info.try_decode_schema()?.into();
    let mut rows = client.do_get(ticket).await.map_err(explain)?.map_err(explain);
    let no_rows = RecordBatch::new_empty(schema);
    match args.format {
        _ if no_rows.num_columns() == 0 => while rows.try_next().await?.is_some() {},
        Format::Table => {
            let batches: Vec<_> = rows.try_collect().await?;
            writeln!(stdout(), "{}", pretty_format_batches_with_schema(no_rows.schema(), &batches)?)?;
        }
        Format::Csv => {
            let mut writer = csv::Writer::new(stdout());
            writer.write(&no_rows)?;
            rows.try_for_each(|batch| std::future::ready(writer.write(&batch).map_err(Into::into))).await?;
        }
        Format::Json => {
            let writer = json::WriterBuilder::new().with_explicit_nulls(true);
            let mut writer = writer.build::<_, json::writer::LineDelimited>(stdout());
            rows.try_for_each(|batch| std::future::ready(writer.write(&batch).map_err(Into::into))).await?;
        }
    }
    Ok(())
}

fn explain(error: FlightError) -> anyhow::Error {
    match error {
        FlightError::Tonic(status) => anyhow!("{}", status.message()),
        other => other.into(),
    }
}
