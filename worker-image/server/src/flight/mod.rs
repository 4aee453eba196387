//! Arrow Flight SQL. The server keeps nothing between calls: tickets, prepared handles and cookies
//! are self-contained and signed, so any replica honours them.

mod call;
mod capabilities;
mod catalog;
mod column_types;
mod headers;
mod job;
mod logged;
mod options;
mod preview;
mod results;
mod sealed;
mod statements;

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::{ActionCreatePreparedStatementRequest, Any, Command, ProstMessageExt};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest,
    HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use async_trait::async_trait;
use bytes::Bytes;
use datafusion::error::DataFusionError;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use querycluster_config::wire::RUN_JOB_ACTION;
use tonic::{Request, Response, Status, Streaming};

use self::call::Call;
pub use self::preview::{Preview, TableOutline, preview, table_outlines};
use self::statements::Script;
use crate::coordinator::{Coordinator, shortened};

type Replies<T> = BoxStream<'static, Result<T, Status>>;
type Reply<T> = Result<Response<T>, Status>;

const CREATE_PREPARED: &str = "CreatePreparedStatement";
const CLOSE_PREPARED: &str = "ClosePreparedStatement";
/// The message goes in a header, percent-encoded, and clients drop the call above 8 KiB of those.
const MAX_MESSAGE_BYTES: usize = 2000;

pub struct FlightSql(Arc<Coordinator>);

impl FlightSql {
    pub fn new(coordinator: Arc<Coordinator>) -> Self {
        Self(coordinator)
    }

    fn call<T>(&self, request: Request<T>) -> Result<(Call, T), Status> {
        let (metadata, _, body) = request.into_parts();
        Ok((Call::new(Arc::clone(&self.0), metadata.into_headers())?, body))
    }
}

pub fn status(error: impl Into<DataFusionError>) -> Status {
    let error = error.into();
    let message = shortened(&querycluster_engine::message(&error), MAX_MESSAGE_BYTES);
    match error.find_root() {
        DataFusionError::ResourcesExhausted(_) => Status::resource_exhausted(message),
        _ if querycluster_engine::is_denied(&error) => Status::permission_denied(message),
        _ if querycluster_engine::is_callers_fault(&error) => Status::invalid_argument(message),
        _ => Status::internal(message),
    }
}

fn unpack<T: ProstMessageExt>(bytes: Bytes) -> Result<T, Status> {
    let message = Any::decode(bytes).ok().and_then(|any| any.unpack().ok().flatten());
    message.ok_or_else(|| Status::invalid_argument(format!("expected a {}", T::type_url())))
}

fn command(bytes: &Bytes) -> Result<Command, Status> {
    let command = Any::decode(bytes.clone()).ok().and_then(|any| Command::try_from(any).ok());
    command.ok_or_else(|| {
        Status::invalid_argument("this server speaks Flight SQL, and that is not one of its commands")
    })
}

fn unsupported(what: &str) -> Status {
    Status::unimplemented(format!("{what} is not supported"))
}

fn one<T: Send + 'static>(reply: T) -> Replies<T> {
    stream::iter([Ok(reply)]).boxed()
}

#[async_trait]
impl FlightService for FlightSql {
    type HandshakeStream = Replies<HandshakeResponse>;
    type ListFlightsStream = Replies<FlightInfo>;
    type DoGetStream = Replies<FlightData>;
    type DoPutStream = Replies<PutResult>;
    type DoExchangeStream = Replies<FlightData>;
    type DoActionStream = Replies<arrow_flight::Result>;
    type ListActionsStream = Replies<ActionType>;

    async fn handshake(&self, request: Request<Streaming<HandshakeRequest>>) -> Reply<Self::HandshakeStream> {
        let (call, _) = self.call(request)?;
        let mut response = call.respond(one(HandshakeResponse::default()))?;
        response.metadata_mut().insert("authorization", call.bearer());
        Ok(response)
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        let (mut call, descriptor) = self.call(request)?;
        let command = command(&descriptor.cmd)?;
        let (schema, ticket) = match Script::of(&command, &call)? {
            Some(script) => statements::ticket(&mut call, script).await?,
            None => (catalog::schema(command)?, descriptor.cmd.clone()),
        };
        let endpoint = arrow_flight::FlightEndpoint::new().with_ticket(Ticket { ticket });
        let info = FlightInfo::new().try_with_schema(&schema).map_err(status)?;
        call.respond(info.with_descriptor(descriptor).with_endpoint(endpoint).with_ordered(true))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let (call, descriptor) = self.call(request)?;
        let command = command(&descriptor.cmd)?;
        let schema = match Script::of(&command, &call)? {
            Some(script) => statements::schema(&call, script).await?,
            None => catalog::schema(command)?,
        };
        call.respond(SchemaResult { schema: results::schema_bytes(&schema)? })
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<Self::DoGetStream> {
        let (call, Ticket { ticket }) = self.call(request)?;
        call.respond(match command(&ticket)? {
            Command::TicketStatementQuery(ticket) => {
                statements::fetch(&call, &ticket.statement_handle).await?
            }
            command => results::encode_batch(catalog::rows(command, &call).await?),
        })
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        let (mut call, messages) = self.call(request)?;
        let messages = statements::receive(messages).await?;
        let descriptor = messages.first().and_then(|first| first.flight_descriptor.as_ref());
        let command =
            command(&descriptor.ok_or_else(|| Status::invalid_argument("the call has no descriptor"))?.cmd)?;
        let script = Script::of(&command, &call)?.ok_or_else(|| unsupported(command.type_url()))?;
        let app_metadata = match command {
            Command::CommandPreparedStatementQuery(_) => {
                statements::bind(&call, script, messages).await?.encode_to_vec()
            }
            _ => statements::update(&mut call, script, messages).await?.encode_to_vec(),
        };
        call.respond(one(PutResult { app_metadata: app_metadata.into() }))
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        let (mut call, action) = self.call(request)?;
        let body = match action.r#type.as_str() {
            CREATE_PREPARED => {
                let request: ActionCreatePreparedStatementRequest = unpack(action.body)?;
                statements::prepare(&call, request.query).await?.as_any().encode_to_vec()
            }
            CLOSE_PREPARED => return call.respond(stream::empty().boxed()),
            options::SET => options::set(&mut call, action.body)?,
            options::GET => options::get(&call)?,
            options::CLOSE => options::close(&mut call)?,
            RUN_JOB_ACTION => {
                return Ok(Response::new(one(arrow_flight::Result::new(
                    job::run(call, &action.body).await?,
                ))));
            }
            other => return Err(unsupported(&format!("the action {other:?}"))),
        };
        call.respond(one(arrow_flight::Result::new(body)))
    }

    async fn list_actions(&self, request: Request<Empty>) -> Reply<Self::ListActionsStream> {
        let actions = [
            (CREATE_PREPARED, "Prepares SQL. Has no side effects."),
            (CLOSE_PREPARED, "Does nothing: a handle holds its statement."),
            (options::SET, "Does what SET and RESET do."),
            (options::GET, "Gives the settings that a layer has set."),
            (options::CLOSE, "Does what RESET ALL does."),
            (RUN_JOB_ACTION, "Runs a QueryJob's SQL."),
        ];
        let actions = stream::iter(actions.map(Ok)).map_ok(|(name, description)| ActionType {
            r#type: name.to_owned(),
            description: description.to_owned(),
        });
        self.call(request)?.0.respond(actions.boxed())
    }

    async fn list_flights(&self, request: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        self.call(request)?.0.respond(stream::empty().boxed())
    }

    async fn poll_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<PollInfo> {
        self.call(request).and(Err(unsupported("PollFlightInfo")))
    }

    async fn do_exchange(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoExchangeStream> {
        self.call(request).and(Err(unsupported("DoExchange")))
    }
}
