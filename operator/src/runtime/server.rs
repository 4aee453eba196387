//! The operator's probe and metrics endpoints.

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::sync::watch;

use crate::runtime::state::OperatorState;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes(state: OperatorState, is_ready: watch::Receiver<bool>) -> Router {
    let readiness =
        async move || if *is_ready.borrow() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let metrics =
        async move || ([(CONTENT_TYPE, OPENMETRICS)], state.metrics.encode(*state.is_leader.borrow()));
    Router::new()
        .route("/healthz", get("alive"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
}
