//! Results, as Flight messages of a size that clients can take.

use arrow_flight::{FlightData, IpcMessage, SchemaAsIpc};
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use datafusion::common::Result;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use querycluster_engine::ErrorKind;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::{Replies, status};
use crate::protocols::client_types::{conform, for_clients};
use crate::service::QueryStream;

/// Most clients refuse a message of 4 MiB.
const MAX_MESSAGE_BYTES: usize = 3 << 20;
/// How far the query may run ahead of its client.
const MESSAGES_AHEAD: usize = 2;

pub(super) fn schema_bytes(schema: &Schema) -> Result<Bytes, Status> {
    let IpcMessage(bytes) =
        SchemaAsIpc::new(schema, &IpcWriteOptions::default()).try_into().map_err(status)?;
    Ok(bytes)
}

fn schema_message(schema: &Schema) -> FlightData {
    SchemaAsIpc::new(schema, &IpcWriteOptions::default()).into()
}

/// A batch is split by its real size as a message: rows can differ too much for an average to do.
fn batch_messages(batch: &RecordBatch) -> Result<Vec<FlightData>> {
    let (mut dictionaries, options) = (DictionaryTracker::new(false), IpcWriteOptions::default());
    let (_, encoded) =
        IpcDataGenerator::default().encode(batch, &mut dictionaries, &options, &mut Default::default())?;
    let (bytes, rows) = (encoded.ipc_message.len() + encoded.arrow_data.len(), batch.num_rows());
    if bytes <= MAX_MESSAGE_BYTES || rows <= 1 {
        return Ok(vec![encoded.into()]);
    }
    drop(encoded);
    let step = rows.div_ceil(bytes / MAX_MESSAGE_BYTES + 1);
    let pieces =
        (0..rows).step_by(step).map(|start| batch_messages(&batch.slice(start, step.min(rows - start))));
    Ok(pieces.collect::<Result<Vec<_>>>()?.concat())
}

pub(super) fn encode_batch(batch: RecordBatch) -> Replies<FlightData> {
    let rows = stream::iter([batch_messages(&batch).map_err(status)]);
    let rows = rows.map_ok(|messages| stream::iter(messages).map(Ok)).try_flatten();
    stream::iter([Ok(schema_message(&batch.schema()))]).chain(rows).boxed()
}

/// Computes in a task of its own, which ends when the client drops the stream.
pub(super) fn encode(promised: SchemaRef, mut result: QueryStream) -> Replies<FlightData> {
    let (sender, receiver) = tokio::sync::mpsc::channel(MESSAGES_AHEAD);
    let produce = AbortOnDropHandle::new(tokio::spawn(async move {
        check_schema(&promised, &result.schema).map_err(|error| result.fail(error))?;
        // A query that fails before its first row then fails the call itself, where clients expect it.
        let mut messages = vec![schema_message(&promised)];
        loop {
            let batch = result.next().await?;
            if let Some(batch) = batch.as_ref().filter(|batch| batch.num_rows() > 0) {
                let encoded = conform(batch, &promised).and_then(|batch| batch_messages(&batch));
                messages.extend(encoded.map_err(|error| result.fail(error))?);
            }
            for message in messages.drain(..) {
                result
                    .wait_for_client(sender.send(Ok(message)))
                    .await?
                    .map_err(|_| ErrorKind::Cancelled.error("the client went away"))?;
            }
            if batch.is_none() {
                return Ok(());
            }
        }
    }));
    let failure = produce.map(|ended| {
        ended.unwrap_or_else(|panic| Err(ErrorKind::Internal.error(panic.to_string()))).err().map(status)
    });
    ReceiverStream::new(receiver)
        .chain(failure.into_stream().filter_map(async |failure| failure.map(Err)))
        .boxed()
}

fn check_schema(promised: &Schema, actual: &Schema) -> Result<()> {
    let actual = for_clients(actual);
    let is_kept = |(promised, actual): (&FieldRef, &FieldRef)| {
        let has_type = match (promised.data_type(), actual.data_type()) {
            // The optimizer may add up sums, which widens them. A value that does not fit is an error.
            (DataType::Decimal128(_, scale), DataType::Decimal128(_, other)) => scale == other,
            (promised, actual) => promised.equals_datatype(actual) || actual.is_null(),
        };
        promised.name() == actual.name() && has_type
    };
    if promised.fields().len() == actual.fields().len()
        && promised.fields().iter().zip(actual.fields()).all(is_kept)
    {
        return Ok(());
    }
    Err(ErrorKind::Invalid
        .error("the query's columns have changed since its ticket was made; send it again")
        .into())
}
