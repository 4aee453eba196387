//! The QueryJob controller.
//!
//! A batch Job may start its program twice, so we own the pod. It is created with a scheduling gate, its
//! UID is recorded in the status, and only that UID is ungated. So wherever the operator stops, no pod has
//! run that the status does not know of. A pod that disappears has an unknown outcome.

mod apply;
mod attempt;
mod context;
mod fetch;
#[cfg(test)]
mod fixtures;
mod render;
mod snapshot;
mod status;
mod transition;
mod validate;

use std::sync::Arc;

use kube::Client;
use kube::runtime::controller::Action;
use querycluster_api::QueryJob;

use self::context::Context;
use crate::model::object::is_terminating;
use crate::model::raw::Raw;
use crate::runtime::cache::Caches;
use crate::runtime::queue::WorkQueue;

pub fn run(
    client: &Client,
    caches: &Arc<Caches>,
    queue: WorkQueue<Raw<QueryJob>>,
    default_image: &str,
) -> impl Future<Output = ()> + use<> {
    let context = Arc::new(Context {
        client: client.clone(),
        caches: Arc::clone(caches),
        default_image: default_image.to_owned(),
    });
    queue.run(caches.jobs.clone(), move |job| reconcile(Arc::clone(&context), job))
}

async fn reconcile(context: Arc<Context>, job: Arc<Raw<QueryJob>>) -> anyhow::Result<Action> {
    if is_terminating(&*job) {
        return Ok(Action::await_change());
    }
    let snapshot = fetch::fetch(&context, job).await?;
    let validated = validate::validate(&snapshot);
    let plan = render::render(&snapshot, &validated);
    if let Some(transition) = apply::apply(&context.client, &snapshot, &plan.old_pods, plan.step).await? {
        status::update(&context.client, &snapshot, transition).await?;
    }
    Ok(plan.requeue_after.map_or_else(Action::await_change, Action::requeue))
}
