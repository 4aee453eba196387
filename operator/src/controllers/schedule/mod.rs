//! The QuerySchedule controller.
//!
//! A job is named after its due time, so the API server refuses a second one. Old jobs are deleted only
//! after the status has recorded their times. So wherever the operator stops, a due time makes one job.

mod apply;
mod cron;
mod fetch;
#[cfg(test)]
mod fixtures;
mod render;
mod snapshot;
mod status;
mod validate;

use std::sync::Arc;
use std::time::Duration;

use kube::runtime::controller::Action;
use kube::{Api, Client};
use querycluster_api::QuerySchedule;

use crate::model::raw::Raw;
use crate::runtime::api;
use crate::runtime::cache::Caches;
use crate::runtime::queue::WorkQueue;

/// No watch fires when a quota has room again.
const REQUEUE_REFUSED: Duration = Duration::from_secs(5);

pub fn run(
    client: &Client,
    caches: &Caches,
    queue: WorkQueue<Raw<QuerySchedule>>,
) -> impl Future<Output = ()> + use<> {
    let client = client.clone();
    queue.run(caches.schedules.clone(), move |schedule| reconcile(client.clone(), schedule))
}

async fn reconcile(client: Client, cached: Arc<Raw<QuerySchedule>>) -> anyhow::Result<Action> {
    let Some(snapshot) = fetch::fetch(&client, &cached).await? else { return Ok(Action::await_change()) };
    let plan = render::render(&snapshot, validate::validate(&snapshot.schedule));
    let jobs = Api::namespaced(client.clone(), &snapshot.parent.namespace);
    let refusal = apply::apply(&client, &jobs, &snapshot, &plan).await?;
    let requeue_after = if refusal.is_some() { Some(REQUEUE_REFUSED) } else { plan.requeue_after };
    status::update(&client, &snapshot, &plan, refusal).await?;
    for job in plan.old_jobs {
        api::delete(&jobs, &job.object).await?;
    }
    Ok(requeue_after.map_or_else(Action::await_change, Action::requeue))
}
