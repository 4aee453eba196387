//! The HTTP port. Whatever is not a probe or `/metrics` needs a token.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{RawQuery, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use futures::future::OptionFuture;
use http::header::{HOST, WWW_AUTHENTICATE};
use http::uri::Authority;
use http::{HeaderMap, StatusCode};
use querycluster_config::wire::REPORT_PATH;
use querycluster_config::{Caller, Problem, Report};
use tokio::runtime::Handle;

use super::{AdminLogin, Coordinator, console};
use crate::metrics::Scrape;

/// The longest that a request waits for the report to change.
const LONG_POLL: Duration = Duration::from_secs(10);
/// The second has a browser ask for the user's name and token.
const CHALLENGES: [&str; 2] = ["Bearer", r#"Basic realm="QueryCluster", charset="UTF-8""#];

pub fn routes(coordinator: Arc<Coordinator>, compute: Handle) -> Router {
    console::routes(compute)
        .route(REPORT_PATH, get(report))
        .fallback(StatusCode::NOT_FOUND)
        .layer(from_fn_with_state(Arc::clone(&coordinator), authenticate))
        .route("/metrics", get(metrics))
        .with_state(coordinator)
}

async fn authenticate(
    State(coordinator): State<Arc<Coordinator>>,
    mut request: Request,
    next: Next,
) -> Response {
    // Without a token, a web site could have its own name resolve to this machine, and so pass for the console.
    if matches!(coordinator.access.borrow().admin, AdminLogin::Everybody)
        && !names_loopback(request.headers())
    {
        return (StatusCode::FORBIDDEN, "without --token, this port answers only as localhost")
            .into_response();
    }
    match coordinator.authenticate(request.headers()) {
        Ok((login, _)) => {
            request.extensions_mut().insert(login.caller);
            next.run(request).await
        }
        Err(why) => (
            StatusCode::UNAUTHORIZED,
            AppendHeaders(CHALLENGES.map(|scheme| (WWW_AUTHENTICATE, scheme))),
            why,
        )
            .into_response(),
    }
}

fn names_loopback(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| ["localhost", "127.0.0.1", "[::1]"].contains(&host.host()))
}

async fn metrics(State(coordinator): State<Arc<Coordinator>>) -> Scrape {
    let (mut scrape, (running, queued)) =
        (Scrape::of(&coordinator.services.engine), coordinator.queue.counts());
    scrape.gauge("queries_running", "Queries that have their turn", running);
    scrape.gauge("queries_queued", "Queries that wait for it", queued);
    scrape.gauge("workers", "Workers that take tasks", coordinator.membership.borrow().members.len());
    coordinator.queries.outcomes.add_to(&mut scrape);
    scrape
}

async fn report(
    State(coordinator): State<Arc<Coordinator>>,
    Extension(caller): Extension<Caller>,
    RawQuery(query): RawQuery,
) -> Result<Json<Report>, (StatusCode, &'static str)> {
    if caller != Caller::Admin {
        return Err((StatusCode::FORBIDDEN, "only the admin may read the report"));
    }
    let known = query.as_deref().and_then(|query| query.strip_prefix("after="));
    let (mut config, mut verdict) = (coordinator.config.subscribe(), coordinator.verdict.subscribe());
    let mut membership = coordinator.membership.subscribe();
    let mut certificate = coordinator.certificates.for_clients.clone().map(|files| files.0);
    let mut demand = coordinator.demand.0.subscribe();
    let mut deadline = std::pin::pin!(tokio::time::sleep(LONG_POLL));
    loop {
        let autoscales = membership.borrow_and_update().autoscales;
        let mut report = {
            let membership = membership.borrow();
            Report {
                serving: config.borrow_and_update().as_ref().map(|served| served.digest.clone()),
                verdict: verdict.borrow_and_update().clone(),
                requested: membership.requested,
                members: membership.members.iter().map(|member| member.name.clone()).collect(),
                certificate_problem: None,
                demand: autoscales.then(|| demand.borrow_and_update().queries()),
                lacks_mutual_tls: coordinator.certificates.internal.is_none(),
            }
        };
        let why = certificate.as_mut().and_then(|state| state.borrow_and_update().problem.clone());
        report.certificate_problem = why.map(|why| Problem::new("spec.tls.secretName", why));
        if known != Some(&report.digest()) {
            return Ok(Json(report));
        }
        tokio::select! {
            _ = config.changed() => {}
            _ = verdict.changed() => {}
            _ = membership.changed() => {}
            _ = demand.changed(), if autoscales => {}
            Some(_) = OptionFuture::from(certificate.as_mut().map(|state| state.changed())) => {}
            () = &mut deadline => return Ok(Json(report)),
        }
    }
}
