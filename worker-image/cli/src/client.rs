//! Flight SQL calls. arrow-flight's client is not used, since it hides the cookie that carries `SET` values.

use anyhow::{Context, Result, anyhow};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::sql::{CommandStatementQuery, ProstMessageExt};
use arrow_flight::{Action, FlightDescriptor};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use querycluster_config::wire::{CHANGED_CATALOG, PROGRESS_ACTION, PROGRESS_KEY_HEADER, SIGN_IN_ACTION};
use querycluster_config::{QueryProgress, SignInClient};
use serde::de::DeserializeOwned;
use tonic::metadata::{AsciiMetadataKey, MetadataMap};
use tonic::transport::Channel;
use tonic::{Extensions, Request, Status, Streaming};

use crate::target::bearer;

#[derive(Clone)]
pub struct Client {
    flight: FlightServiceClient<Channel>,
    headers: MetadataMap,
    pub keeps_cookies: bool,
    /// Whether the last statement did.
    pub changed_catalog: bool,
}

/// Dropping it stops the query.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Client {
    pub fn new(channel: Channel, token: Option<&str>) -> Result<Self> {
        let flight = FlightServiceClient::new(channel).max_decoding_message_size(usize::MAX);
        let mut client =
            Self { flight, headers: MetadataMap::new(), keeps_cookies: false, changed_catalog: false };
        token.iter().try_for_each(|token| client.add_header("authorization", &bearer(token)))?;
        client.add_header(PROGRESS_KEY_HEADER, &format!("{:032x}", rand::random::<u128>()))?;
        Ok(client)
    }

    pub fn remove_header(&mut self, name: &str) {
        self.headers.remove(name);
    }

    pub fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        let key: AsciiMetadataKey =
            name.parse().with_context(|| format!("{name:?} is not a header's name"))?;
        let value = value.parse().with_context(|| format!("the header {name} cannot have this value"))?;
        // The server joins other repeated headers, or refuses them.
        if key == "authorization" {
            self.headers.remove(&key);
        }
        self.headers.append(key, value);
        Ok(())
    }

    fn request<T>(&self, body: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Extensions::new(), body)
    }

    /// For an action that takes no body.
    pub async fn act(&mut self, action: &str) -> Result<Streaming<arrow_flight::Result>, Status> {
        Ok(self.flight.do_action(self.request(Action::new(action, ""))).await?.into_inner())
    }

    async fn ask<T: DeserializeOwned>(&mut self, action: &str) -> Result<T> {
        let answer = async { self.act(action).await?.try_next().await }.await.map_err(status_error)?;
        Ok(serde_json::from_slice(&answer.context("the server gave no answer")?.body)?)
    }

    pub async fn sign_in_client(&mut self) -> Result<SignInClient> {
        self.ask(SIGN_IN_ACTION).await
    }

    /// Of the query that this client, or a clone of it, is running.
    pub async fn progress(&mut self) -> Result<Option<QueryProgress>> {
        self.ask(PROGRESS_ACTION).await
    }

    pub async fn query(&mut self, sql: &str) -> Result<Rows> {
        self.fetch(CommandStatementQuery { query: sql.to_owned(), transaction_id: None }).await
    }

    pub async fn fetch(&mut self, command: impl ProstMessageExt) -> Result<Rows> {
        let descriptor = FlightDescriptor::new_cmd(command.as_any().encode_to_vec());
        let response = self.flight.get_flight_info(self.request(descriptor)).await.map_err(status_error)?;
        if let Some(cookie) = response.metadata().get("set-cookie").filter(|_| self.keeps_cookies) {
            self.headers.insert("cookie", cookie.clone());
        }
        self.changed_catalog = response.metadata().contains_key(CHANGED_CATALOG);
        let info = response.into_inner();
        let ticket = info.endpoint.first().and_then(|endpoint| endpoint.ticket.clone());
        let ticket = ticket.context("the server gave no ticket")?;
        let messages = self.flight.do_get(self.request(ticket)).await.map_err(status_error)?.into_inner();
        let batches = FlightRecordBatchStream::new_from_flight_data(messages.map_err(FlightError::from));
        let explain = |error| match error {
            FlightError::Tonic(status) => status_error(*status),
            other => other.into(),
        };
        Ok(Rows { schema: info.try_decode_schema()?.into(), batches: batches.map_err(explain).boxed() })
    }
}

pub fn status_error(status: Status) -> anyhow::Error {
    match std::error::Error::source(&status) {
        Some(_) => {
            anyhow!("the connection to the cluster failed: {}", anyhow::Error::from(status).root_cause())
        }
        None => anyhow!("{}", status.message()),
    }
}
