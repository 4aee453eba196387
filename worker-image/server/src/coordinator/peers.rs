//! The cluster's other coordinators, and asking them about their queries.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use datafusion::common::{Result, exec_err};
use futures::future::try_join_all;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::timeout;

use super::QueryLog;
use super::queries::{Details, QueryRow};
use crate::distributed::{Channels, Member};

const QUERIES_PATH: &str = "/queries";
const DETAILS_PATH: &str = "/details";
const CANCEL_PATH: &str = "/cancel";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub revision: String,
    pub is_ready: bool,
    pub is_terminating: bool,
    /// Absent unless it may have queries, and can be asked.
    pub contact: Option<Member>,
}

impl Peer {
    pub fn takes_clients(&self) -> bool {
        self.is_ready && !self.is_terminating
    }
}

/// The peer may be of another release, so fields are only ever added.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Question {
    /// Absent: everyone's queries.
    user: Option<String>,
    id: String,
}

#[derive(Clone)]
pub struct Peers {
    pub list: watch::Sender<Vec<Peer>>,
    pub channels: Channels,
}

impl Peers {
    pub async fn queries(&self, user: Option<&str>) -> Result<Vec<QueryRow>> {
        let question = Question { user: user.map(str::to_owned), ..Question::default() };
        Ok(self.ask_all::<Vec<QueryRow>>(QUERIES_PATH, &question).await?.concat())
    }

    pub async fn details(&self, id: &str, user: Option<&str>) -> Result<Option<Details>> {
        let question = Question { user: user.map(str::to_owned), id: id.to_owned() };
        Ok(self.ask_all::<Option<Details>>(DETAILS_PATH, &question).await?.into_iter().flatten().next())
    }

    pub async fn cancel(&self, id: &str, user: Option<&str>) -> Result<bool> {
        let question = Question { user: user.map(str::to_owned), id: id.to_owned() };
        Ok(self.ask_all(CANCEL_PATH, &question).await?.contains(&true))
    }

    async fn ask_all<T: DeserializeOwned + Default>(
        &self,
        path: &str,
        question: &Question,
    ) -> Result<Vec<T>> {
        let contacts: Vec<_> = self.list.borrow().iter().filter_map(|peer| peer.contact.clone()).collect();
        try_join_all(contacts.iter().map(|contact| self.ask(contact, path, question))).await
    }

    /// A peer that has ended has no queries. One that is there and does not answer is an error.
    async fn ask<T: DeserializeOwned + Default>(
        &self,
        peer: &Member,
        path: &str,
        question: &Question,
    ) -> Result<T> {
        let answer = async {
            let response = self.channels.post(peer, path, serde_json::to_vec(question)?).await?;
            anyhow::Ok(serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?)
        };
        let error = match timeout(ANSWER_TIMEOUT, answer).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let mut list = self.list.subscribe();
        let gone = list.wait_for(|peers| !peers.iter().any(|other| other.contact.as_ref() == Some(peer)));
        match timeout(ANSWER_TIMEOUT, gone).await {
            Ok(_) => Ok(T::default()),
            Err(_) => exec_err!("the coordinator {peer} does not answer about its queries: {error:#}"),
        }
    }
}

pub fn routes(log: Arc<QueryLog>) -> Router {
    let queries = async |State(log): State<Arc<QueryLog>>, Json(question): Json<Question>| {
        Json(log.rows(question.user.as_deref()))
    };
    let cancel = async |State(log): State<Arc<QueryLog>>, Json(question): Json<Question>| {
        Json(log.cancel(&question.id, question.user.as_deref()))
    };
    let details = async |State(log): State<Arc<QueryLog>>, Json(question): Json<Question>| {
        Json(log.details(&question.id, question.user.as_deref()))
    };
    Router::new()
        .route(QUERIES_PATH, post(queries))
        .route(DETAILS_PATH, post(details))
        .route(CANCEL_PATH, post(cancel))
        .with_state(log)
}
