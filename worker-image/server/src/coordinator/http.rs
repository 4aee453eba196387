//! The HTTP port. Whatever is not a probe, `/metrics` or a step of signing in needs a token.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, RawQuery, State};
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures::future::OptionFuture;
use http::StatusCode;
use querycluster_config::wire::{JOBS_PATH, REPORT_PATH};
use querycluster_config::{Caller, JobAction, JobState, Problem, Progress, Report};
use tokio::runtime::Handle;

use super::Coordinator;
use crate::net::metrics::Scrape;
use crate::protocols::console;
use crate::service::Client;

/// The longest that a request waits for the report to change.
const LONG_POLL: Duration = Duration::from_secs(10);

pub fn routes(coordinator: Arc<Coordinator>, compute: Handle) -> Router {
    let service = Arc::clone(&coordinator.service);
    let sign_in =
        console::sign_in_routes(Arc::clone(&service), coordinator.certificates.for_clients.is_some());
    console::routes(Arc::clone(&service), compute)
        .route(REPORT_PATH, get(report).with_state(Arc::clone(&coordinator)))
        .route(
            &format!("{JOBS_PATH}/{{id}}"),
            post(job).get(job_progress).with_state(Arc::clone(&coordinator)),
        )
        .fallback(StatusCode::NOT_FOUND)
        .layer(from_fn_with_state(service, console::authenticate))
        .merge(sign_in)
        .route("/metrics", get(metrics).with_state(coordinator))
}

async fn metrics(State(coordinator): State<Arc<Coordinator>>) -> Scrape {
    let (mut scrape, (running, queued)) =
        (Scrape::of(&coordinator.service.services.engine), coordinator.service.admission.counts());
    scrape.gauge("queries_running", "Queries that have their turn", running);
    scrape.gauge("queries_queued", "Queries that wait for it", queued);
    let workers = coordinator.membership.borrow().clone();
    scrape.gauge("workers", "Workers that take tasks", workers.members.len());
    scrape.gauge("workers_unreachable", "Ready workers that do not answer", workers.unreachable().len());
    coordinator.service.history.local.metrics.add_to(&mut scrape);
    scrape
}

async fn job(
    State(coordinator): State<Arc<Coordinator>>,
    Extension(client): Extension<Client>,
    Path(id): Path<String>,
    Json(action): Json<JobAction>,
) -> Result<Json<JobState>, (StatusCode, &'static str)> {
    may_ask_about_jobs(&client).map(|()| Json(coordinator.service.job_attempts.ask(&id, action)))
}

async fn job_progress(
    State(coordinator): State<Arc<Coordinator>>,
    Extension(client): Extension<Client>,
    Path(id): Path<String>,
) -> Result<Json<Option<Progress>>, (StatusCode, &'static str)> {
    may_ask_about_jobs(&client).map(|()| Json(coordinator.service.history.local.progress(&id)))
}

fn may_ask_about_jobs(client: &Client) -> Result<(), (StatusCode, &'static str)> {
    match client.identity.caller {
        Caller::Admin => Ok(()),
        _ => Err((StatusCode::FORBIDDEN, "only the admin may ask about jobs")),
    }
}

async fn report(
    State(coordinator): State<Arc<Coordinator>>,
    Extension(client): Extension<Client>,
    RawQuery(query): RawQuery,
) -> Result<Json<Report>, (StatusCode, &'static str)> {
    if client.identity.caller != Caller::Admin {
        return Err((StatusCode::FORBIDDEN, "only the admin may read the report"));
    }
    let known = query.as_deref().and_then(|query| query.strip_prefix("after="));
    let (mut config, mut verdict) = (coordinator.service.config.subscribe(), coordinator.verdict.subscribe());
    let (mut membership, mut catalogs) =
        (coordinator.membership.subscribe(), coordinator.catalog_problems.subscribe());
    let mut certificate = coordinator.certificates.for_clients.clone().map(|files| files.0);
    let mut demand = coordinator.service.cluster.demand.0.subscribe();
    let mut deadline = std::pin::pin!(tokio::time::sleep(LONG_POLL));
    loop {
        let autoscales = membership.borrow_and_update().max_workers.is_some();
        let mut report = {
            let membership = membership.borrow();
            Report {
                serving: config.borrow_and_update().as_ref().map(|served| served.digest.clone()),
                verdict: verdict.borrow_and_update().clone(),
                requested: membership.requested,
                members: membership.members.iter().map(|member| member.name.clone()).collect(),
                unreachable: membership.unreachable().into_iter().map(|member| member.name).collect(),
                certificate_problem: None,
                catalog_problems: catalogs.borrow_and_update().clone(),
                demand: autoscales.then(|| demand.borrow_and_update().queries()),
                wanted_workers: autoscales.then(|| demand.borrow().workers()),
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
            _ = catalogs.changed() => {}
            _ = demand.changed(), if autoscales => {}
            Some(_) = OptionFuture::from(certificate.as_mut().map(|state| state.changed())) => {}
            () = &mut deadline => return Ok(Json(report)),
        }
    }
}
