//! The web console: its files, and the calls that its page makes.
//!
//! A browser sends the user's token with any site's request to this port. Each call that acts takes a JSON
//! body, which another site cannot send without asking first, and is then refused.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures::future::join_all;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, StatusCode};
use querycluster_config::Caller;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use super::queries::{Details, QueryRow};
use super::{Coordinator, shortened};
use crate::distributed::{Load, Member};
use crate::flight::{self, status};

const LISTED_QUERIES: usize = 200;
const LISTED_TEXT_BYTES: usize = 300;
const POLICY: &str =
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal: $kind:literal),*) => {
        [$((concat!("/", $name), concat!($kind, "; charset=utf-8"), include_str!(concat!("../../console/", $name)))),*]
    };
}

const FILES: [(&str, &str, &str); 8] = files![
    "index.html": "text/html",
    "console.css": "text/css",
    "console.js": "text/javascript",
    "api.js": "text/javascript",
    "dom.js": "text/javascript",
    "graph.js": "text/javascript",
    "queries.js": "text/javascript",
    "sql.js": "text/javascript"
];

type Shared = State<Arc<Coordinator>>;
type Answer<T> = Result<Json<T>, Refusal>;

struct Refusal(Status);

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let code = match self.0.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::Unauthenticated | Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Cancelled => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (code, self.0.message().to_owned()).into_response()
    }
}

pub fn routes(compute: Handle) -> Router<Arc<Coordinator>> {
    let files = FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path.trim_end_matches("index.html"), get(([(CONTENT_TYPE, kind)], text)))
    });
    let guard = async |response: Response| {
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ];
        (headers, response)
    };
    files
        .route("/api/v1/queries", get(queries))
        .route("/api/v1/queries/{id}", get(details))
        .route("/api/v1/cancel", post(cancel))
        .route("/api/v1/workers", get(workers))
        .route("/api/v1/tables", get(tables))
        .route("/api/v1/sql", post(sql))
        .layer(Extension(compute))
        .layer(map_response(guard))
}

/// Those that have not ended, and then the newest.
async fn queries(State(coordinator): Shared, Extension(caller): Extension<Caller>) -> Answer<Vec<QueryRow>> {
    let user = caller.oversees_only();
    let mut rows =
        [coordinator.peers.queries(user).await.map_err(status)?, coordinator.queries.rows(user)].concat();
    rows.sort_by_key(|row| std::cmp::Reverse((matches!(&*row.state, "queued" | "running"), row.started_at)));
    rows.truncate(LISTED_QUERIES);
    for text in rows.iter_mut().flat_map(|row| row.error.iter_mut().chain([&mut row.sql])) {
        *text = shortened(text, LISTED_TEXT_BYTES);
    }
    Ok(Json(rows))
}

async fn details(
    State(coordinator): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Answer<Details> {
    let found = match coordinator.queries.details(&id, caller.oversees_only()) {
        None => coordinator.peers.details(&id, caller.oversees_only()).await.map_err(status)?,
        here => here,
    };
    Ok(Json(found.ok_or_else(|| Status::not_found("no recent query has this id"))?))
}

#[derive(Deserialize)]
struct Cancel {
    id: String,
}

async fn cancel(
    State(coordinator): Shared,
    Extension(caller): Extension<Caller>,
    Json(Cancel { id }): Json<Cancel>,
) -> Answer<()> {
    let system = coordinator.services.system.as_ref().expect("a coordinator has system tables");
    match system.cancel_query(&id, &caller).await.map_err(status)? {
        true => Ok(Json(())),
        false => Err(Status::not_found("no query with this id is waiting or running").into()),
    }
}

#[derive(Serialize)]
struct Worker {
    name: String,
    address: String,
    /// Absent if it does not answer.
    load: Option<Load>,
}

async fn workers(State(coordinator): Shared) -> Json<Vec<Worker>> {
    let members = coordinator.membership.borrow().members.clone();
    let ask = async |member: Member| {
        let load = Load::ask(&coordinator.peers.channels, &member).await;
        Worker { name: member.name, address: member.address, load }
    };
    Json(join_all(members.into_iter().map(ask)).await)
}

/// Planning needs the stacks of the threads that compute. The work stops if the browser leaves.
async fn on<T: Send + 'static>(
    compute: Handle,
    work: impl Future<Output = Result<T, Status>> + Send + 'static,
) -> Answer<T> {
    let ended = AbortOnDropHandle::new(compute.spawn(work)).await;
    Ok(Json(ended.map_err(|panic| Status::internal(panic.to_string()))??))
}

async fn tables(
    State(coordinator): Shared,
    Extension(compute): Extension<Handle>,
    headers: HeaderMap,
) -> Answer<Vec<flight::TableOutline>> {
    on(compute, flight::table_outlines(coordinator, headers)).await
}

#[derive(Deserialize)]
struct Script {
    sql: String,
}

async fn sql(
    State(coordinator): Shared,
    Extension(compute): Extension<Handle>,
    headers: HeaderMap,
    Json(Script { sql }): Json<Script>,
) -> Answer<flight::Preview> {
    on(compute, flight::preview(coordinator, headers, sql)).await
}
