//! Asking a cluster's coordinators about an attempt. Which of them has it is not known.

use std::net::SocketAddr;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use querycluster_config::wire::CLUSTER_LABEL;
use querycluster_config::{JobAction, JobState, Progress};

use super::context::Context;
use crate::model::parent::Parent;
use crate::model::pods::{coordinator_address, main_container_status};
use crate::resources::has_tls;
use crate::runtime::cache::list_cached;
use crate::runtime::coordinator_client::{Credentials, job_progress, job_state};

/// `None` if one that may have it does not answer.
pub async fn ask(context: &Context, parent: &Parent, query_id: &str, action: JobAction) -> Option<JobState> {
    let credentials = Credentials::of(&context.caches, parent);
    let asked = addresses(context, parent)
        .into_iter()
        .map(|(address, has_tls)| job_state(address, has_tls, &credentials, query_id, action));
    let states = join_all(asked).await;
    let known = states.iter().flatten().find(|state| **state != JobState::Unknown).cloned();
    known.or(states.iter().all(Result::is_ok).then_some(JobState::Unknown))
}

/// `None` unless one of them tells it. An older image does not.
pub async fn progress(context: &Context, parent: &Parent, query_id: &str) -> Option<Progress> {
    let credentials = Credentials::of(&context.caches, parent);
    let asked = addresses(context, parent)
        .into_iter()
        .map(|(address, has_tls)| job_progress(address, has_tls, &credentials, query_id));
    join_all(asked).await.into_iter().find_map(|answer| answer.ok()?)
}

/// Each with whether it has TLS.
fn addresses(context: &Context, parent: &Parent) -> Vec<(SocketAddr, bool)> {
    let mut pods = list_cached(&context.caches.pods, &parent.namespace, CLUSTER_LABEL, &parent.cluster);
    pods.retain(|pod| is_running(pod) && !context.global.is_on_lost_node(pod));
    pods.iter().filter_map(|pod| Some((coordinator_address(pod)?, has_tls(pod)))).collect()
}

fn is_running(pod: &Pod) -> bool {
    main_container_status(pod).and_then(|container| container.state.as_ref()?.running.as_ref()).is_some()
}
