//! How far the pods of one component are from what its Deployments ask for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt};

use crate::model::conditions::Cause;
use crate::model::deployments::{replica_failure, replicas, template_digest};
use crate::model::names::TEMPLATE_ANNOTATION;
use crate::model::object::has_component;
use crate::model::pods::{has_finished, is_ready};
use crate::runtime::events::diagnose_pod;

const STUCK_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct Rollout {
    pub wanted: usize,
    /// The pods that have their Deployment's template and are not terminating.
    pub wanted_pods: BTreeSet<String>,
    /// Those that take requests, whatever their template.
    pub ready: BTreeSet<String>,
    /// All that have not ended, terminating ones included.
    pub existing: usize,
    pub trouble: Option<Cause>,
}

impl Rollout {
    pub async fn observe(
        client: &Client,
        component: &str,
        deployments: &[Arc<Deployment>],
        pods: &[Arc<Pod>],
    ) -> kube::Result<Self> {
        let deployments: Vec<_> =
            deployments.iter().filter(|deployment| has_component(&***deployment, component)).collect();
        let templates: Vec<_> =
            deployments.iter().filter_map(|deployment| template_digest(deployment)).collect();
        let pods: Vec<_> =
            pods.iter().filter(|pod| has_component(&***pod, component) && !has_finished(pod)).collect();
        let is_wanted = |pod: &&&Arc<Pod>| {
            pod.metadata.deletion_timestamp.is_none()
                && pod
                    .annotations()
                    .get(TEMPLATE_ANNOTATION)
                    .is_some_and(|digest| templates.contains(&digest))
        };
        let mut trouble = deployments.iter().find_map(|deployment| replica_failure(deployment));
        // Pods of one template mostly fail alike, and each look may cost a request.
        for pod in pods.iter().filter(is_wanted).filter(|pod| !is_ready(pod)).take(4) {
            if trouble.is_none() {
                trouble = diagnose_pod(client, pod).await?;
            }
        }
        Ok(Self {
            wanted: deployments.iter().map(|deployment| replicas(deployment)).sum(),
            wanted_pods: pods.iter().filter(is_wanted).map(|pod| pod.name_any()).collect(),
            ready: pods.iter().filter(|pod| is_ready(pod)).map(|pod| pod.name_any()).collect(),
            existing: pods.len(),
            trouble,
        })
    }

    pub fn up_to_date(&self) -> usize {
        self.ready.intersection(&self.wanted_pods).count()
    }

    pub fn is_settled(&self) -> bool {
        self.up_to_date() == self.wanted && self.existing == self.wanted
    }
}

/// Whether a pod of the component is missing or unready, and has been for too long to wait for.
pub fn is_stuck(component: &str, deployments: &[Arc<Deployment>], pods: &[Arc<Pod>], now: Timestamp) -> bool {
    let is_overdue = |pod: &Arc<Pod>| {
        let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let unready = conditions
            .find(|condition| condition.type_ == "Ready")
            .and_then(|ready| ready.last_transition_time.clone());
        unready.or(pod.creation_timestamp()).is_some_and(|since| since.0 + STUCK_AFTER < now)
    };
    let is_awaited =
        |pod: &&Arc<Pod>| !is_ready(pod) && !has_finished(pod) && pod.metadata.deletion_timestamp.is_none();
    pods.iter().filter(|pod| has_component(&***pod, component)).filter(is_awaited).any(is_overdue)
        || deployments.iter().any(|one| has_component(&**one, component) && replica_failure(one).is_some())
}

pub fn is_ready_pod(pods: &[Arc<Pod>], name: &str) -> bool {
    pods.iter().any(|pod| pod.name_any() == name && is_ready(pod))
}
