//! The routes behind the token.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{RawQuery, State};
use axum::routing::get;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use querycluster_config::Report;
use querycluster_config::wire::REPORT_PATH;

use super::Coordinator;

/// The longest that a request waits for the report to change.
const LONG_POLL: Duration = Duration::from_secs(10);

pub fn routes(coordinator: Arc<Coordinator>) -> Router {
    Router::new().route(REPORT_PATH, get(report)).with_state(coordinator)
}

async fn report(
    State(coordinator): State<Arc<Coordinator>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Json<Report>, (StatusCode, &'static str)> {
    coordinator.access.borrow().authenticate(&headers).map_err(|why| (StatusCode::UNAUTHORIZED, why))?;
    let known = query.as_deref().and_then(|query| query.strip_prefix("after="));
    let (mut config, mut verdict) = (coordinator.config.subscribe(), coordinator.verdict.subscribe());
    let mut membership = coordinator.membership.subscribe();
    let mut deadline = std::pin::pin!(tokio::time::sleep(LONG_POLL));
    loop {
        let report = {
            let membership = membership.borrow_and_update();
            Report {
                serving: config.borrow_and_update().as_ref().map(|served| served.digest.clone()),
                verdict: verdict.borrow_and_update().clone(),
                requested: membership.requested,
                members: membership.members.iter().map(|member| member.name.clone()).collect(),
            }
        };
        if known != Some(&report.digest()) {
            return Ok(Json(report));
        }
        tokio::select! {
            _ = config.changed() => {}
            _ = verdict.changed() => {}
            _ = membership.changed() => {}
            () = &mut deadline => return Ok(Json(report)),
        }
    }
}
