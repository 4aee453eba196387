//! The HTTP port. Whatever is not a probe or `/metrics` needs a token.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{RawQuery, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use futures::future::OptionFuture;
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use querycluster_config::wire::REPORT_PATH;
use querycluster_config::{Caller, Problem, Report};

use super::Coordinator;
use crate::serving::gauges;

/// The longest that a request waits for the report to change.
const LONG_POLL: Duration = Duration::from_secs(10);

pub fn routes(coordinator: Arc<Coordinator>) -> Router {
    Router::new()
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
    match coordinator.authenticate(request.headers()) {
        Ok((login, _)) => {
            request.extensions_mut().insert(login.caller);
            next.run(request).await
        }
        Err(why) => (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], why).into_response(),
    }
}

async fn metrics(State(coordinator): State<Arc<Coordinator>>) -> String {
    let (running, queued) = coordinator.queue.counts();
    let reserved = coordinator.services.engine.reserved_bytes();
    gauges(&[("queries_running", running), ("queries_queued", queued), ("memory_reserved_bytes", reserved)])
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
