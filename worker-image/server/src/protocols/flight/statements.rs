//! Statements, prepared or not.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::FlightData;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::sql::{
    ActionCreatePreparedStatementResult, Command, DoPutPreparedStatementResult, DoPutUpdateResult,
    ProstMessageExt, TicketStatementQuery,
};
use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::ScalarValue;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use futures::{Stream, TryStreamExt, stream};
use prost::Message;
use querycluster_engine::{Description, ErrorKind, Parameters, SessionRequest};
use serde::{Deserialize, Serialize};
use tonic::Status;

use super::call::Call;
use super::signed::{Blob, HOUR, Signed};
use super::{Replies, results, status};
use crate::protocols::client_types::{conform, for_clients};
use crate::service::{Described, QueryStream};

/// A ticket may be fetched twice or never, so a script that writes runs before its ticket is made,
/// and the ticket holds the result.
const MAX_RESULT_IN_TICKET: usize = 1 << 20;
const MAX_PARAMETER_BYTES: usize = 1 << 20;
/// With what Arrow adds for each of them.
const MAX_ENCODED_PARAMETER_BYTES: usize = 8 << 20;
/// Rows of NULLs take no bytes.
const MAX_PARAMETER_ROWS: usize = 10_000;

/// SQL with the values that are bound to it. Signed, it is a prepared statement's handle.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Statement {
    sql: Arc<str>,
    /// One row, as an Arrow stream.
    parameters: Option<Blob>,
    /// Arrow takes a few hundred bytes for each column, and clients refuse a handle of 4 MiB.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_compressed: bool,
}

impl Signed for Statement {
    const KIND: &str = "prepared statement";
    const LIFETIME: Duration = HOUR.saturating_mul(24);
}

#[derive(Serialize, Deserialize)]
enum Ticket {
    /// `schema` is an Arrow stream without rows: what the client has been promised.
    ToRun {
        script: Statement,
        #[serde(rename = "job")]
        request: Box<SessionRequest>,
        schema: Blob,
    },
    Done {
        rows: Blob,
    },
}

impl Signed for Ticket {
    const KIND: &str = "ticket";
    const LIFETIME: Duration = HOUR;
}

impl Statement {
    /// `None` if the command is not about a statement.
    pub fn of(command: &Command, call: &Call) -> Result<Option<Self>, Status> {
        let plain = |sql: &String| Self { sql: sql.as_str().into(), parameters: None, is_compressed: false };
        Ok(Some(match command {
            Command::CommandStatementQuery(command) => plain(&command.query),
            Command::CommandStatementUpdate(command) => plain(&command.query),
            Command::CommandPreparedStatementQuery(command) => {
                Self::verify(&command.prepared_statement_handle, &call.signer)?
            }
            Command::CommandPreparedStatementUpdate(command) => {
                Self::verify(&command.prepared_statement_handle, &call.signer)?
            }
            _ => return Ok(None),
        }))
    }

    fn parameters(&self) -> Result<Parameters, Status> {
        let Some(row) = &self.parameters else { return Ok(Parameters::default()) };
        let (_, batches) = if self.is_compressed {
            from_stream(ZlibDecoder::new(&row.0[..]))?
        } else {
            from_stream(&row.0[..])?
        };
        let values = batches
            .iter()
            .flat_map(RecordBatch::columns)
            .map(|column| ScalarValue::try_from_array(column, 0));
        Ok(Parameters::positional(values.collect::<Result<Vec<_>, _>>().map_err(status)?))
    }

    async fn describe(&self, call: &Call, bound: bool) -> Result<Described, Status> {
        let parameters = bound.then(|| self.parameters()).transpose()?;
        call.context.describe(&self.sql, parameters.as_ref()).await.map_err(status)
    }

    async fn run(&self, call: &Call, request: SessionRequest) -> Result<QueryStream, Status> {
        call.context.run(None, request, &self.sql, &self.parameters()?).await.map_err(status)
    }
}

pub(super) async fn prepare(call: &Call, sql: String) -> Result<ActionCreatePreparedStatementResult, Status> {
    let script = Statement { sql: sql.into(), parameters: None, is_compressed: false };
    let Described { description, .. } = script.describe(call, false).await?;
    Ok(ActionCreatePreparedStatementResult {
        prepared_statement_handle: script.sign(&call.signer).into(),
        dataset_schema: results::schema_bytes(&for_clients(&description.schema))?,
        parameter_schema: results::schema_bytes(&for_clients(&Schema::new(description.parameters)))?,
    })
}

pub(super) async fn schema(call: &Call, script: Statement) -> Result<SchemaRef, Status> {
    let Described { description, .. } = script.describe(call, script.parameters.is_some()).await?;
    Ok(for_clients(&description.schema))
}

pub(super) async fn ticket(call: &mut Call, script: Statement) -> Result<(SchemaRef, Bytes), Status> {
    let request = call.context.request_for(&script.sql).map_err(status)?;
    let Described { description, overrides } = script.describe(call, true).await?;
    check_definition(call, &description)?;
    check_repeats(call, &description.changes_catalog)?;
    call.changed_catalog = description.changes_catalog.contains(&true);
    call.keep_overrides(&overrides, description.ends_with_variable)?;
    let (schema, ticket) = if description.writes {
        let (schema, batches) = collect_small(script.run(call, request).await?).await?;
        let rows = to_blob(&schema, &batches)?;
        (schema, Ticket::Done { rows })
    } else {
        let schema = for_clients(&description.schema);
        (
            Arc::clone(&schema),
            Ticket::ToRun { script, request: Box::new(request), schema: to_blob(&schema, &[])? },
        )
    };
    let ticket = TicketStatementQuery { statement_handle: ticket.sign(&call.signer).into() };
    Ok((schema, ticket.as_any().encode_to_vec().into()))
}

/// Success would suggest that the client's next statement can use what this one defined.
fn check_definition(call: &Call, description: &Description) -> Result<(), Status> {
    let is_kept = call.driver.resends_definitions || call.context.has_held_session();
    if description.ends_with_definition && !description.writes && !is_kept {
        return Err(Status::invalid_argument(
            "what CREATE and PREPARE make lasts only for this request; send `CREATE …; SELECT …` as one request, or \
             make the table or view in a writable catalog",
        ));
    }
    Ok(())
}

/// What a shell sends before each statement must not be a write, which it may have become by `USE`.
fn check_repeats(call: &Call, changes_catalog: &[bool]) -> Result<(), Status> {
    let count = changes_catalog.len();
    match changes_catalog.iter().position(|changes| *changes) {
        Some(_) if call.driver.resends_changes => Err(Status::invalid_argument(
            "this version of the qc shell would repeat a change to a catalog; upgrade it, or use `qc sql -c`",
        )),
        Some(at) if call.driver.resends_definitions && at + 1 < count => Err(Status::invalid_argument(
            format!("statement {} of {count}: it would now change a table of the default catalog", at + 1),
        )),
        _ => Ok(()),
    }
}

async fn collect_small(mut result: QueryStream) -> Result<(SchemaRef, Vec<RecordBatch>), Status> {
    let schema = for_clients(&result.schema);
    let (mut batches, mut bytes) = (Vec::new(), 0);
    while let Some(batch) = result.next().await.map_err(status)? {
        let batch = conform(&batch, &schema).map_err(status)?;
        bytes += to_blob(&schema, std::slice::from_ref(&batch))?.0.len();
        if bytes > MAX_RESULT_IN_TICKET {
            let why = format!(
                "the script's writes took effect, but it cannot also return more than {MAX_RESULT_IN_TICKET} bytes; \
                 send its last statement as a request of its own"
            );
            return Err(status(result.fail(ErrorKind::Invalid.error(why))));
        }
        batches.push(batch);
    }
    Ok((schema, batches))
}

pub(super) async fn fetch(call: &Call, ticket: &[u8]) -> Result<Replies<FlightData>, Status> {
    Ok(match Ticket::verify(ticket, &call.signer)? {
        Ticket::ToRun { script, request, schema } => {
            results::encode(from_stream(&schema.0[..])?.0, script.run(call, *request).await?)
        }
        Ticket::Done { rows } => {
            let (schema, batches) = from_stream(&rows.0[..])?;
            results::encode_batch(
                datafusion::arrow::compute::concat_batches(&schema, &batches).map_err(status)?,
            )
        }
    })
}

pub(super) async fn bind(
    call: &Call,
    script: Statement,
    messages: Vec<FlightData>,
) -> Result<DoPutPreparedStatementResult, Status> {
    let mut bound = bind_each_row(&script, messages).await?;
    if bound.len() > 1 {
        return Err(Status::invalid_argument(format!(
            "a query takes one row of parameters, not {}",
            bound.len()
        )));
    }
    Ok(DoPutPreparedStatementResult {
        prepared_statement_handle: Some(bound.pop().unwrap_or(script).sign(&call.signer).into()),
    })
}

/// Runs the script once, or once for each row of parameters.
pub(super) async fn update(
    call: &mut Call,
    script: Statement,
    messages: Vec<FlightData>,
) -> Result<DoPutUpdateResult, Status> {
    let mut bound = bind_each_row(&script, messages).await?;
    if bound.is_empty() {
        bound.push(script);
    }
    let mut record_count = 0;
    for script in bound {
        let request = call.context.request_for(&script.sql).map_err(status)?;
        let Described { description, overrides } = script.describe(call, true).await?;
        check_definition(call, &description)?;
        if description.ends_with_variable && call.driver.drops_cookies_of_updates {
            return Err(Status::invalid_argument(
                "this driver does not keep the cookie of an update, so SET and RESET would be lost; send them as a \
                 query (ADBC: `execute`, not `executescript`)",
            ));
        }
        call.keep_overrides(&overrides, description.ends_with_variable)?;
        let mut result = script.run(call, request).await?;
        while result.next().await.map_err(status)?.is_some() {}
        record_count += result.written.unwrap_or_default() as i64;
    }
    Ok(DoPutUpdateResult { record_count })
}

/// All the messages of a DoPut.
pub(super) async fn receive(
    mut messages: impl Stream<Item = Result<FlightData, Status>> + Unpin,
) -> Result<Vec<FlightData>, Status> {
    let (mut received, mut bytes) = (Vec::new(), 0);
    while let Some(message) = messages.try_next().await? {
        bytes += message.data_header.len() + message.data_body.len() + 1;
        if bytes > MAX_ENCODED_PARAMETER_BYTES {
            return Err(too_many_bytes());
        }
        received.push(message);
    }
    Ok(received)
}

fn too_many_bytes() -> Status {
    Status::invalid_argument(format!("parameters may take at most {MAX_PARAMETER_BYTES} bytes"))
}

async fn bind_each_row(script: &Statement, messages: Vec<FlightData>) -> Result<Vec<Statement>, Status> {
    // The first message may hold nothing but the descriptor.
    let data = messages.into_iter().filter(|message| !message.data_header.is_empty()).map(Ok);
    let batches: Vec<_> =
        FlightRecordBatchStream::new_from_flight_data(stream::iter(data.collect::<Vec<_>>()))
            .try_collect()
            .await
            .map_err(|error| Status::invalid_argument(format!("cannot read the parameters: {error}")))?;
    let batches = batches.iter().filter(|batch| batch.num_columns() > 0);
    if batches.clone().map(RecordBatch::num_rows).fold(0, usize::saturating_add) > MAX_PARAMETER_ROWS {
        return Err(Status::invalid_argument(format!(
            "parameters may have at most {MAX_PARAMETER_ROWS} rows"
        )));
    }
    let size =
        |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(usize::MAX).max(column.len());
    if batches.clone().flat_map(RecordBatch::columns).map(size).fold(0, usize::saturating_add)
        > MAX_PARAMETER_BYTES
    {
        return Err(too_many_bytes());
    }
    let rows = batches.flat_map(|batch| (0..batch.num_rows()).map(|row| batch.slice(row, 1)));
    rows.map(|row| {
        let Blob(mut stream) = to_blob(&row.schema(), &[row])?;
        let is_compressed = stream.len() > MAX_PARAMETER_BYTES;
        if is_compressed {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&stream)?;
            stream = encoder.finish()?;
        }
        Ok(Statement { sql: script.sql.clone(), parameters: Some(Blob(stream)), is_compressed })
    })
    .collect()
}

fn to_blob(schema: &Schema, batches: &[RecordBatch]) -> Result<Blob, Status> {
    let mut writer = StreamWriter::try_new(Vec::new(), schema).map_err(status)?;
    batches.iter().try_for_each(|batch| writer.write(batch)).map_err(status)?;
    writer.into_inner().map(Blob).map_err(status)
}

fn from_stream(stream: impl Read) -> Result<(SchemaRef, Vec<RecordBatch>), Status> {
    let reader = StreamReader::try_new(stream, None).map_err(status)?;
    Ok((reader.schema(), reader.collect::<Result<_, _>>().map_err(status)?))
}
