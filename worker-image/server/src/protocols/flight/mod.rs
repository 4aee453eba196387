//! Arrow Flight SQL. The server keeps nothing between calls: tickets, prepared handles and cookies
//! are self-contained and signed, so any replica honours them. The exception is a session that a client holds open.
//!
//! arrow-flight's `FlightSqlService` does not dispatch these calls, since it cannot answer `GetSchema`.

mod call;
mod capabilities;
mod catalog;
mod column_types;
mod cookie;
mod drivers;
mod ingest;
mod options;
mod results;
mod signed;
mod statements;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::{ActionCreatePreparedStatementRequest, Any, Command, ProstMessageExt};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest,
    HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use querycluster_config::wire::{HOLD_SESSION_ACTION, PROGRESS_ACTION, RUN_JOB_ACTION, SIGN_IN_ACTION};
use querycluster_engine::{ErrorKind, QueryError};
use tokio_stream::wrappers::IntervalStream;
use tonic::{Code, Request, Response, Status, Streaming};

use self::call::Call;
use self::statements::Statement;
use crate::service::{QueryService, shortened};

type Replies<T> = BoxStream<'static, Result<T, Status>>;
type Reply<T> = Result<Response<T>, Status>;

const CREATE_PREPARED: &str = "CreatePreparedStatement";
const CLOSE_PREPARED: &str = "ClosePreparedStatement";
/// The message goes in a header, percent-encoded, and clients drop the call above 8 KiB of those.
const MAX_MESSAGE_BYTES: usize = 2000;
const HOLD_INTERVAL: Duration = Duration::from_secs(20);

pub struct FlightSql(pub Arc<QueryService>);

impl FlightSql {
    async fn call<T>(&self, request: Request<T>) -> Result<(Call, T), Status> {
        let (metadata, extensions, body) = request.into_parts();
        Ok((Call::new(&self.0, metadata.into_headers(), extensions.get().copied()).await?, body))
    }

    /// The session's id, again and again, so that no proxy takes the call for idle.
    fn hold_session(&self, call: &Call) -> Result<Replies<arrow_flight::Result>, Status> {
        let sessions = &self.0.held_sessions;
        let session = sessions.open(call.context.identity().caller.name()).map_err(status)?;
        let ids = IntervalStream::new(tokio::time::interval(HOLD_INTERVAL)).map(move |_| {
            let held = &session;
            Ok(arrow_flight::Result::new(held.id.clone()))
        });
        Ok(ids.take_until(sessions.closed.clone().cancelled_owned()).boxed())
    }
}

fn status(error: impl Into<QueryError>) -> Status {
    let QueryError { kind, message } = error.into();
    let code = match kind {
        // To a Flight client, NOT_FOUND would be about the flight.
        ErrorKind::Syntax | ErrorKind::NotFound | ErrorKind::Invalid | ErrorKind::BadValue => {
            Code::InvalidArgument
        }
        ErrorKind::Unauthenticated => Code::Unauthenticated,
        ErrorKind::Denied => Code::PermissionDenied,
        ErrorKind::OutOfResources => Code::ResourceExhausted,
        ErrorKind::Conflict => Code::Aborted,
        ErrorKind::Cancelled => Code::Cancelled,
        ErrorKind::TimedOut => Code::DeadlineExceeded,
        ErrorKind::WorkerLost | ErrorKind::Unavailable => Code::Unavailable,
        ErrorKind::Storage | ErrorKind::Internal => Code::Internal,
    };
    Status::new(code, shortened(&message, MAX_MESSAGE_BYTES))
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
        let (call, _) = self.call(request).await?;
        let mut response = call.respond(one(HandshakeResponse::default()))?;
        let bearer = format!("Bearer {}", call.context.identity().bearer_token);
        response.metadata_mut().insert("authorization", bearer.parse().expect("a token is ASCII"));
        Ok(response)
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        let (mut call, descriptor) = self.call(request).await?;
        let command = command(&descriptor.cmd)?;
        let (schema, ticket) = match Statement::of(&command, &call)? {
            Some(script) => statements::ticket(&mut call, script).await?,
            None => (catalog::schema(command)?, descriptor.cmd.clone()),
        };
        let endpoint = arrow_flight::FlightEndpoint::new().with_ticket(Ticket { ticket });
        let info = FlightInfo::new().try_with_schema(&schema).map_err(status)?;
        call.respond(info.with_descriptor(descriptor).with_endpoint(endpoint).with_ordered(true))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let (call, descriptor) = self.call(request).await?;
        let command = command(&descriptor.cmd)?;
        let schema = match Statement::of(&command, &call)? {
            Some(script) => statements::schema(&call, script).await?,
            None => catalog::schema(command)?,
        };
        call.respond(SchemaResult { schema: results::schema_bytes(&schema)? })
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<Self::DoGetStream> {
        let (call, Ticket { ticket }) = self.call(request).await?;
        call.respond(match command(&ticket)? {
            Command::TicketStatementQuery(ticket) => {
                statements::fetch(&call, &ticket.statement_handle).await?
            }
            command => results::encode_batch(catalog::rows(command, &call).await?),
        })
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        let (mut call, mut messages) = self.call(request).await?;
        let first = messages.try_next().await?;
        let descriptor = first.as_ref().and_then(|first| first.flight_descriptor.as_ref());
        let command = command(
            &descriptor
                .ok_or_else(|| {
                    Status::invalid_argument(
                        "the call has no descriptor; an ingest must send a batch, even an empty one",
                    )
                })?
                .cmd,
        )?;
        let messages = stream::iter(first.map(Ok)).chain(messages);
        if let Command::CommandStatementIngest(command) = command {
            let app_metadata = ingest::ingest(&call, command, messages).await?.encode_to_vec().into();
            return call.respond(one(PutResult { app_metadata }));
        }
        let messages = statements::receive(messages).await?;
        let script = Statement::of(&command, &call)?.ok_or_else(|| unsupported(command.type_url()))?;
        let app_metadata = match command {
            Command::CommandPreparedStatementQuery(_) => {
                statements::bind(&call, script, messages).await?.encode_to_vec()
            }
            _ => statements::update(&mut call, script, messages).await?.encode_to_vec(),
        };
        call.respond(one(PutResult { app_metadata: app_metadata.into() }))
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        if request.get_ref().r#type == SIGN_IN_ACTION {
            let client = self.0.served_config().and_then(|config| Some(config.oidc.as_ref()?.client()));
            let client = client.ok_or_else(|| Status::failed_precondition("the cluster has no spec.oidc"))?;
            return Ok(Response::new(one(arrow_flight::Result::new(
                serde_json::to_vec(&client).expect("plain data"),
            ))));
        }
        let (mut call, action) = self.call(request).await?;
        let body = match action.r#type.as_str() {
            CREATE_PREPARED => {
                let request: ActionCreatePreparedStatementRequest = unpack(action.body)?;
                statements::prepare(&call, request.query).await?.as_any().encode_to_vec()
            }
            CLOSE_PREPARED => return call.respond(stream::empty().boxed()),
            options::SET => options::set(&mut call, action.body)?,
            options::GET => options::get(&call)?,
            options::CLOSE => options::close(&mut call)?,
            PROGRESS_ACTION => serde_json::to_vec(&call.context.progress()).expect("plain data"),
            HOLD_SESSION_ACTION => return call.respond(self.hold_session(&call)?),
            RUN_JOB_ACTION => {
                let job = serde_json::from_slice(&action.body)
                    .map_err(|error| Status::invalid_argument(format!("not a job: {error}")))?;
                let result = call.context.run_job(job).await.to_termination_message();
                return Ok(Response::new(one(arrow_flight::Result::new(result))));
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
            (PROGRESS_ACTION, "Says how far the caller's query with this call's qc-progress-key is."),
            (HOLD_SESSION_ACTION, "Keeps temporary tables and views for as long as this call is open."),
            (SIGN_IN_ACTION, "Says how to sign in at the identity provider. Needs no token."),
        ];
        let actions = stream::iter(actions.map(Ok)).map_ok(|(name, description)| ActionType {
            r#type: name.to_owned(),
            description: description.to_owned(),
        });
        self.call(request).await?.0.respond(actions.boxed())
    }

    async fn list_flights(&self, request: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        self.call(request).await?.0.respond(stream::empty().boxed())
    }

    async fn poll_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<PollInfo> {
        self.call(request).await.and(Err(unsupported("PollFlightInfo")))
    }

    async fn do_exchange(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoExchangeStream> {
        self.call(request).await.and(Err(unsupported("DoExchange")))
    }
}
