//! Step 5: observe the pods, write the status and publish Events.

mod conditions;
mod rollout;
mod summary;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::{Api, Client, ResourceExt};
use querycluster_api::{QueryCluster, QueryClusterStatus};

use self::conditions::Observed;
use self::rollout::Rollout;
use self::summary::{REQUEUE_UNSETTLED, Summary, summarize};
use super::apply::Applied;
use super::context::Context;
use super::coordinator_client::probe_service;
use super::render::Replicas;
use super::reports::PollState;
use super::snapshot::Snapshot;
use crate::model::conditions::{Cause, find_condition};
use crate::model::names::{COORDINATOR, WORKER};
use crate::model::raw::Raw;
use crate::runtime::{api, events};

/// Pods of one template mostly fail alike, and each diagnosis may cost a request.
const MAX_DIAGNOSED_PODS: usize = 4;

pub async fn update(
    context: &Context,
    cluster: &Raw<QueryCluster>,
    snapshot: &Snapshot,
    validation_error: Option<Cause>,
    replicas: &Replicas,
    applied: Applied,
) -> anyhow::Result<Action> {
    let client = &context.client;
    let previous: QueryClusterStatus = cluster.status().unwrap_or_default();
    let coordinators = observe_rollout(client, COORDINATOR, snapshot, &applied).await?;
    // Without a ready coordinator's first report, as after an operator restart, Ready would flap.
    if coordinators.ready.iter().any(|pod| snapshot.reports.state(pod) == Some(&PollState::Pending)) {
        return Ok(Action::requeue(REQUEUE_UNSETTLED));
    }
    let mut observed = Observed {
        suspended: snapshot.scale.suspend,
        autoscales: replicas.autoscales,
        coordinators,
        workers: observe_rollout(client, WORKER, snapshot, &applied).await?,
        spec_error: applied.rejection.or(validation_error),
        configs: applied.configs,
        reports: snapshot.reports.clone(),
        has_been_ready: previous.has_been_ready,
        service_reachable: true,
    };
    let was_ready = find_condition(&previous.conditions, "Ready").is_some_and(|ready| ready.status == "True");
    if !was_ready && observed.is_ready() {
        observed.service_reachable =
            probe_service(applied.service.as_deref(), snapshot.service_ca.as_deref()).await;
    }

    let Summary { status, events, requeue_after } =
        summarize(snapshot, &observed, &previous, cluster.metadata.generation, Timestamp::now());
    if status != previous {
        api::write_status(&Api::namespaced(client.clone(), &snapshot.parent.namespace), cluster, &status)
            .await?;
        for cause in &events {
            events::publish(client, cluster, cause).await;
        }
    }
    Ok(Action::requeue(replicas.scale_down_in.map_or(requeue_after, |delay| delay.min(requeue_after))))
}

async fn observe_rollout(
    client: &Client,
    component: &str,
    snapshot: &Snapshot,
    applied: &Applied,
) -> kube::Result<Rollout> {
    let mut rollout = Rollout::new(component, &applied.deployments, &snapshot.pods);
    let starting: Vec<_> = snapshot.pods.iter().filter(|pod| rollout.is_starting(&pod.name_any())).collect();
    for pod in starting.into_iter().take(MAX_DIAGNOSED_PODS) {
        if rollout.failure.is_none() {
            rollout.failure = events::diagnose_pod(client, pod).await?;
        }
    }
    Ok(rollout)
}
