//! How far the pods of one component are from what its Deployments ask for.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::{Client, ResourceExt};
use querycluster_config::wire::COMPONENT_LABEL;

use crate::causes::{diagnose, is_ready};
use crate::conditions::{Cause, Reason};
use crate::render::TEMPLATE_ANNOTATION;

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

pub fn replicas(deployment: &Deployment) -> usize {
    deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(0) as usize
}

impl Rollout {
    pub async fn observe(
        client: &Client,
        component: &str,
        deployments: &[Arc<Deployment>],
        pods: &[Arc<Pod>],
    ) -> kube::Result<Self> {
        let is_component = |labels: &std::collections::BTreeMap<String, String>| {
            labels.get(COMPONENT_LABEL).is_some_and(|own| own == component)
        };
        let deployments: Vec<_> =
            deployments.iter().filter(|deployment| is_component(deployment.labels())).collect();
        let templates: Vec<_> =
            deployments.iter().filter_map(|deployment| template_digest(deployment)).collect();
        let pods: Vec<_> = pods.iter().filter(|pod| is_component(pod.labels()) && !has_ended(pod)).collect();
        let is_wanted = |pod: &&&Arc<Pod>| {
            pod.metadata.deletion_timestamp.is_none()
                && pod
                    .annotations()
                    .get(TEMPLATE_ANNOTATION)
                    .is_some_and(|digest| templates.contains(&digest))
        };
        let mut trouble = deployments.iter().find_map(|deployment| pods_refused(deployment));
        // Pods of one template mostly fail alike, and each look may cost a request.
        for pod in pods.iter().filter(is_wanted).filter(|pod| !is_ready(pod)).take(4) {
            if trouble.is_none() {
                trouble = diagnose(client, pod).await?;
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

fn has_ended(pod: &Pod) -> bool {
    matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

fn template_digest(deployment: &Deployment) -> Option<&String> {
    deployment.spec.as_ref()?.template.metadata.as_ref()?.annotations.as_ref()?.get(TEMPLATE_ANNOTATION)
}

/// A quota or an admission policy leaves no pod to look at.
fn pods_refused(deployment: &Deployment) -> Option<Cause> {
    let mut conditions = deployment.status.as_ref()?.conditions.iter().flatten();
    let failure =
        conditions.find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")?;
    Some(Cause::new(Reason::PodRefused, failure.message.as_ref()?))
}
