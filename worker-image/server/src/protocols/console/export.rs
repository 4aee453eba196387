//! A script's whole result as a file, which is sent while it is made.

use std::sync::Arc;

use axum::body::Body;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::properties::WriterProperties;
use futures::{FutureExt, StreamExt, stream};
use querycluster_engine::{ErrorKind, Parameters, QueryError};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;

use super::csv;
use crate::protocols::client_types::{conform, for_clients};
use crate::service::{QueryStream, RequestContext, Result};

const ROW_GROUP_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Format {
    Csv,
    Parquet,
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Parquet => "application/vnd.apache.parquet",
        }
    }
}

enum Encoder {
    /// With the header, until it is sent.
    Csv(String),
    Parquet(Box<ArrowWriter<Vec<u8>>>),
}

fn not_written(error: ParquetError) -> QueryError {
    match error {
        ParquetError::NYI(why) => ErrorKind::Invalid.error(format!("Parquet cannot hold this result: {why}")),
        other => DataFusionError::from(other).into(),
    }
}

impl Encoder {
    fn new(format: Format, schema: &SchemaRef) -> Result<Self> {
        let Format::Parquet = format else { return Ok(Self::Csv(csv::header(schema))) };
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = ArrowWriter::try_new(Vec::new(), Arc::clone(schema), Some(properties));
        Ok(Self::Parquet(Box::new(writer.map_err(not_written)?)))
    }

    /// The bytes that are ready after this batch, or without one after the last.
    fn encode(&mut self, batch: Option<&RecordBatch>) -> Result<Vec<u8>> {
        match self {
            Self::Csv(header) => {
                let rows = batch.map(csv::rows).transpose()?.unwrap_or_default();
                Ok((std::mem::take(header) + &rows).into())
            }
            Self::Parquet(writer) => {
                match batch {
                    Some(batch) => writer.write(batch).map_err(not_written)?,
                    None => drop(writer.finish().map_err(not_written)?),
                }
                if writer.memory_size() > ROW_GROUP_BYTES {
                    writer.flush().map_err(not_written)?;
                }
                Ok(std::mem::take(writer.inner_mut()))
            }
        }
    }
}

/// The page has shown the script's first rows, so this is its second run.
pub(super) async fn export(context: RequestContext, sql: String, format: Format) -> Result<Body> {
    let (request, parameters) = (context.request_for(&sql)?, Parameters::default());
    let described = context.describe(&sql, Some(&parameters)).await;
    let again =
        |error: QueryError| error.kind.error(format!("the script cannot run again: {}", error.message));
    if described.map_err(again)?.description.writes {
        let why =
            "this would run the script's writes again; run its last statement alone, and save that result";
        return Err(ErrorKind::Invalid.error(why));
    }
    let result = context.run(None, request, &sql, &parameters).await?;
    let (sender, receiver) = mpsc::channel(1);
    let failure = AbortOnDropHandle::new(tokio::spawn(send(result, format, sender))).map(|ended| {
        ended.unwrap_or_else(|panic| Err(ErrorKind::Internal.error(panic.to_string()))).err().map(Err)
    });
    let mut chunks = ReceiverStream::new(receiver)
        .map(Ok)
        .chain(failure.into_stream().filter_map(async |end| end))
        .boxed();
    // A later error can only break the connection, so the page asks how the query has ended.
    let first = chunks.next().await.transpose()?;
    let chunks = chunks.map(|chunk| chunk.map_err(|error| std::io::Error::other(error.message)));
    Ok(Body::from_stream(stream::iter(first.map(Ok)).chain(chunks)))
}

async fn send(mut result: QueryStream, format: Format, sender: mpsc::Sender<Vec<u8>>) -> Result<()> {
    let schema = for_clients(&result.schema);
    let mut encoder = Encoder::new(format, &schema).map_err(|error| result.fail(error))?;
    loop {
        let batch = result.next().await?.map(|batch| conform(&batch, &schema));
        let batch = batch.transpose().map_err(|error| result.fail(error))?;
        let bytes = encoder.encode(batch.as_ref()).map_err(|error| result.fail(error))?;
        if !bytes.is_empty() {
            let sent = result.wait_for_client(sender.send(bytes)).await?;
            sent.map_err(|_| ErrorKind::Cancelled.error("the client went away"))?;
        }
        if batch.is_none() {
            return Ok(());
        }
    }
}
