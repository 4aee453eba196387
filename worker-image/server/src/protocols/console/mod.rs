//! The web console: its files, and the calls that its page makes.
//!
//! A browser sends the user's token with any site's request to this port. Each call that acts takes a JSON
//! body, which another site cannot send without asking first, and is then refused.

mod csv;
mod export;
mod listing;
mod preview;
mod provider_page;
mod sign_in;

use std::sync::Arc;

use axum::extract::{Path, RawQuery, State};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, COOKIE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, StatusCode};
use querycluster_config::Caller;
use querycluster_engine::{ErrorKind, QueryError};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use self::export::Format;
use self::listing::Listing;
use self::preview::{Column, Preview, TableOutline};
pub use self::provider_page::routes as sign_in_routes;
pub use self::sign_in::authenticate;
use super::http_headers;
use crate::distributed::{Load, Member};
use crate::net::serving::Peer;
use crate::service::{Client, Origin, QueryDetails, QueryRow, QueryService, RequestContext, shortened};

const MAX_MESSAGE_BYTES: usize = 2000;
/// Has a browser ask for a token even if there is an identity provider. It then sends it for all that is beside this.
const WITH_TOKEN: &str = "/with-token";
const POLICY: &str =
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const FILES: [(&str, &str, &str); 3] = [
    ("/", "text/html; charset=utf-8", include_str!("../../../console/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("../../../console/console.css")),
    ("/console.js", "text/javascript; charset=utf-8", include_str!(concat!(env!("OUT_DIR"), "/console.js"))),
];

type Service = State<Arc<QueryService>>;
type Answer<T> = Result<Json<T>, HttpError>;

struct HttpError(StatusCode, String);

impl From<QueryError> for HttpError {
    fn from(QueryError { kind, message }: QueryError) -> Self {
        let code = match kind {
            // 404 is for what the URL or the body names, not the SQL.
            ErrorKind::Syntax | ErrorKind::NotFound | ErrorKind::Invalid | ErrorKind::BadValue => {
                StatusCode::BAD_REQUEST
            }
            ErrorKind::Unauthenticated | ErrorKind::Denied => StatusCode::FORBIDDEN,
            ErrorKind::Cancelled | ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::OutOfResources => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::WorkerLost | ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            ErrorKind::Storage | ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(code, shortened(&message, MAX_MESSAGE_BYTES))
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

fn origin(Peer(address): Peer) -> Origin {
    Origin { protocol: "http", address: Some(address) }
}

fn not_found(why: &str) -> HttpError {
    HttpError(StatusCode::NOT_FOUND, why.to_owned())
}

/// They go behind [`authenticate`].
pub fn routes(service: Arc<QueryService>, compute: Handle) -> Router {
    let files = FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(([(CONTENT_TYPE, kind)], text)))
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
        .route(WITH_TOKEN, get(Redirect::to("./")))
        .route("/api/v1/user", get(user))
        .route("/api/v1/queries", get(queries))
        .route("/api/v1/queries/{id}", get(details))
        .route("/api/v1/cancel", post(cancel))
        .route("/api/v1/workers", get(workers))
        .route("/api/v1/tables", get(tables))
        .route("/api/v1/columns", post(columns))
        .route("/api/v1/sql", post(sql))
        .route("/api/v1/export", post(export))
        .layer(Extension(compute))
        .layer(map_response(guard))
        .with_state(service)
}

#[derive(Serialize)]
struct User {
    name: String,
    can_sign_out: bool,
    profiles: Vec<Option<String>>,
}

async fn user(Extension(client): Extension<Client>, headers: HeaderMap) -> Json<User> {
    let can_sign_out =
        provider_page::token(&headers).is_some_and(|token| token == client.identity.bearer_token);
    Json(User { name: client.identity.caller.name().to_owned(), can_sign_out, profiles: client.profiles() })
}

async fn queries(
    State(service): Service,
    Extension(client): Extension<Client>,
    RawQuery(parameters): RawQuery,
) -> Answer<Vec<QueryRow>> {
    let listing: Listing = serde_urlencoded::from_str(&parameters.unwrap_or_default())
        .map_err(|why| HttpError(StatusCode::BAD_REQUEST, why.to_string()))?;
    Ok(Json(listing.select(service.history.queries(&client.identity.caller).await?)))
}

async fn details(
    State(service): Service,
    Extension(client): Extension<Client>,
    Path(id): Path<String>,
) -> Answer<QueryDetails> {
    let found = service.history.details(&id, &client.identity.caller).await?;
    found.map(Json).ok_or_else(|| not_found("no recent query has this id"))
}

#[derive(Deserialize)]
struct Cancel {
    id: String,
}

async fn cancel(
    State(service): Service,
    Extension(client): Extension<Client>,
    Json(Cancel { id }): Json<Cancel>,
) -> Answer<()> {
    match service.history.cancel(&id, &client.identity.caller).await? {
        true => Ok(Json(())),
        false => Err(not_found("no query with this id is waiting or running")),
    }
}

#[derive(Serialize)]
struct Worker {
    name: String,
    /// Only for the admin.
    address: Option<String>,
    /// Absent if it does not answer.
    load: Option<Load>,
}

async fn workers(State(service): Service, Extension(client): Extension<Client>) -> Json<Vec<Worker>> {
    let is_admin = client.identity.caller == Caller::Admin;
    let worker =
        |(Member { name, address }, load)| Worker { name, address: is_admin.then_some(address), load };
    Json(service.cluster.loads().await.into_iter().map(worker).collect())
}

/// A browser's cookies are for all ports of a host, so they are not this server's.
fn context(client: Client, mut headers: HeaderMap) -> Result<RequestContext, QueryError> {
    headers.remove(COOKIE);
    client.request(http_headers::for_service(&headers))
}

/// Planning needs the stacks of the threads that compute. The work stops if the browser leaves.
async fn run_on<T: Send + 'static>(
    compute: Handle,
    work: impl Future<Output = Result<T, QueryError>> + Send + 'static,
) -> Result<T, HttpError> {
    let ended = AbortOnDropHandle::new(compute.spawn(work)).await;
    Ok(ended.map_err(|panic| ErrorKind::Internal.error(panic.to_string()))??)
}

async fn tables(
    Extension(client): Extension<Client>,
    Extension(compute): Extension<Handle>,
    headers: HeaderMap,
) -> Answer<Vec<TableOutline>> {
    run_on(compute, preview::table_outlines(context(client, headers)?)).await.map(Json)
}

#[derive(Deserialize)]
struct Script {
    sql: String,
}

async fn sql(
    Extension(client): Extension<Client>,
    Extension(compute): Extension<Handle>,
    headers: HeaderMap,
    Json(Script { sql }): Json<Script>,
) -> Answer<Preview> {
    run_on(compute, preview::preview(context(client, headers)?, sql)).await.map(Json)
}

async fn columns(
    Extension(client): Extension<Client>,
    Extension(compute): Extension<Handle>,
    headers: HeaderMap,
    Json(Script { sql }): Json<Script>,
) -> Answer<Vec<Column>> {
    run_on(compute, preview::result_columns(context(client, headers)?, sql)).await.map(Json)
}

#[derive(Deserialize)]
struct Export {
    sql: String,
    format: Format,
}

async fn export(
    Extension(client): Extension<Client>,
    Extension(compute): Extension<Handle>,
    headers: HeaderMap,
    Json(Export { sql, format }): Json<Export>,
) -> Result<Response, HttpError> {
    let body = run_on(compute, export::export(context(client, headers)?, sql, format)).await?;
    Ok(([(CONTENT_TYPE, format.media_type())], body).into_response())
}
