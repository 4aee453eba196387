//! Results, in the types and sizes that clients can take.

use std::sync::Arc;

use arrow_flight::{FlightData, IpcMessage, SchemaAsIpc};
use bytes::Bytes;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use datafusion::common::{Result, exec_err};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::logged::Logged;
use super::{Replies, status};

/// Most clients refuse a message of 4 MiB.
const MAX_MESSAGE_BYTES: usize = 3 << 20;
/// How far the query may run ahead of its client.
const MESSAGES_AHEAD: usize = 2;

/// Every column is nullable, since the optimizer may change its mind about that after the client
/// has the schema. Views, large strings and dictionaries become the plain types that every driver knows.
pub(super) fn for_clients(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(schema.fields().iter().map(plain_field).collect::<Vec<_>>()))
}

fn plain_field(field: &FieldRef) -> FieldRef {
    Arc::new(Field::clone(field).with_data_type(plain_type(field.data_type())).with_nullable(true))
}

fn plain_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8View | DataType::LargeUtf8 => DataType::Utf8,
        DataType::BinaryView | DataType::LargeBinary => DataType::Binary,
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::RunEndEncoded(_, values) => plain_type(values.data_type()),
        DataType::List(item) | DataType::ListView(item) => DataType::List(plain_field(item)),
        DataType::LargeList(item) | DataType::LargeListView(item) => DataType::LargeList(plain_field(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(plain_field(item), *size),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(plain_field).collect()),
        DataType::Map(entries, sorted) => {
            let DataType::Struct(pair) = entries.data_type() else { return data_type.clone() };
            let key = Arc::new(Field::clone(&plain_field(&pair[0])).with_nullable(false));
            let pair = DataType::Struct([key, plain_field(&pair[1])].into());
            DataType::Map(Arc::new(Field::clone(entries).with_data_type(pair)), *sorted)
        }
        other => other.clone(),
    }
}

pub(super) fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let exact = CastOptions { safe: false, ..Default::default() };
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &exact));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_, _>>()?, &options)?)
}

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
pub(super) fn encode(promised: SchemaRef, mut result: Logged) -> Replies<FlightData> {
    let (sender, receiver) = tokio::sync::mpsc::channel(MESSAGES_AHEAD);
    let produce = AbortOnDropHandle::new(tokio::spawn(async move {
        check_promise(&promised, &result.schema).map_err(|error| result.fail(status(error)))?;
        // A query that fails before its first row then fails the call itself, where clients expect it.
        let mut messages = vec![schema_message(&promised)];
        loop {
            let batch = result.next().await?;
            if let Some(batch) = batch.as_ref().filter(|batch| batch.num_rows() > 0) {
                let encoded = conform(batch, &promised).and_then(|batch| batch_messages(&batch));
                messages.extend(encoded.map_err(|error| result.fail(status(error)))?);
            }
            for message in messages.drain(..) {
                result
                    .wait_for_client(sender.send(Ok(message)))
                    .await?
                    .map_err(|_| Status::cancelled("the client went away"))?;
            }
            if batch.is_none() {
                return Ok(());
            }
        }
    }));
    let failure =
        produce.map(|ended| ended.unwrap_or_else(|panic| Err(Status::internal(panic.to_string()))).err());
    ReceiverStream::new(receiver)
        .chain(failure.into_stream().filter_map(async |failure| failure.map(Err)))
        .boxed()
}

fn check_promise(promised: &Schema, actual: &Schema) -> Result<()> {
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
    exec_err!("the query's columns have changed since its ticket was made; send it again")
}
