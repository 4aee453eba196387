//! Signing in on the HTTP port.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use http::header::{HOST, WWW_AUTHENTICATE};
use http::uri::Authority;
use http::{HeaderMap, StatusCode};
use querycluster_engine::ErrorKind;

use super::HttpError;
use crate::protocols::http_headers;
use crate::service::QueryService;

/// The second challenge makes a browser prompt for the user's name and token.
const CHALLENGES: [&str; 2] = ["Bearer", r#"Basic realm="QueryCluster", charset="UTF-8""#];

/// Gives the routes behind it a `Client` as an extension.
pub async fn authenticate(
    State(service): State<Arc<QueryService>>,
    mut request: Request,
    next: Next,
) -> Response {
    // Without a token, a web site could have its own name resolve to this machine, and so pass for the console.
    if service.tokens.admits_everybody() && !names_loopback(request.headers()) {
        return (StatusCode::FORBIDDEN, "without --token, this port answers only as localhost")
            .into_response();
    }
    match http_headers::sign_in(&service, request.headers()).await {
        Ok(client) => {
            request.extensions_mut().insert(client);
            next.run(request).await
        }
        Err(error) if error.kind != ErrorKind::Unauthenticated => HttpError::from(error).into_response(),
        Err(error) => (
            StatusCode::UNAUTHORIZED,
            AppendHeaders(CHALLENGES.map(|scheme| (WWW_AUTHENTICATE, scheme))),
            error.message,
        )
            .into_response(),
    }
}

fn names_loopback(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| ["localhost", "127.0.0.1", "[::1]"].contains(&host.host()))
}
