//! One controller for each resource. Each reconciles in the same steps: fetch, validate, render, apply,
//! status. Validate and render are pure. No controller imports another.

mod cluster;
mod defaults;
mod job;
mod schedule;

use std::sync::Arc;

use futures::future::{join, join_all, join3};
use kube::Client;
use tokio::sync::watch;

use crate::runtime::cache::{Caches, GlobalCaches};
use crate::runtime::queue::WorkQueue;
use crate::runtime::state::OperatorState;

/// Watches `namespaces`, or all if there are none. Sets `synced` once every cache is filled.
pub async fn run(
    client: Client,
    namespaces: Vec<String>,
    default_image: &str,
    state: &OperatorState,
    synced: watch::Sender<bool>,
) {
    let scopes = if namespaces.is_empty() { vec![None] } else { namespaces.into_iter().map(Some).collect() };
    let defaults = WorkQueue::new(state);
    let global = Arc::new(GlobalCaches::start(&client, defaults.trigger()).await);
    let mut controllers = Vec::new();
    for namespace in scopes {
        let (clusters, jobs, schedules) =
            (WorkQueue::new(state), WorkQueue::new(state), WorkQueue::new(state));
        let caches = Caches::start(
            &client,
            namespace.as_deref(),
            clusters.trigger(),
            jobs.trigger(),
            schedules.trigger(),
        );
        let caches = Arc::new(caches.await);
        let clusters = cluster::run(&client, &caches, &global, clusters, default_image);
        let jobs = job::run(&client, &caches, jobs, default_image);
        controllers.push(join3(clusters, jobs, schedule::run(&client, &caches, schedules)));
    }
    synced.send_replace(true);
    tracing::info!("watching");
    join(defaults::run(&client, &global, defaults), join_all(controllers)).await;
}
