//! Step 1: read a snapshot from the caches and the API server.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, ResourceExt};
use querycluster_api::{QueryJob, QueryJobSpec, QueryJobStatus};
use querycluster_config::wire::CLUSTER_LABEL;

use super::attempt::current_attempt;
use super::context::Context;
use super::snapshot::Snapshot;
use crate::model::configs::Configs;
use crate::model::names::{CONFIG_SUFFIX, JOB_LABEL};
use crate::model::parent::Parent;
use crate::model::raw::Raw;
use crate::resources::job_pod;
use crate::runtime::cache::{get_cached, list_cached};
use crate::runtime::events;

pub async fn fetch(context: &Context, job: Arc<Raw<QueryJob>>) -> anyhow::Result<Snapshot> {
    let (spec, parse_error) = match job.parse_spec::<QueryJobSpec>() {
        Ok(spec) => (spec, None),
        Err(problem) => (QueryJobSpec::default(), Some(problem)),
    };
    // An unreadable status must not pass for that of a job that has never run.
    let status: QueryJobStatus = job.status()?;
    let parent = Parent::new(&*job, &spec.cluster);
    let pod = current_pod(context, &parent, &status).await?;
    let pod_failure = match &pod {
        Some(pod) => events::diagnose_pod(&context.client, pod).await?,
        None => None,
    };
    let (caches, namespace) = (&context.caches, &parent.namespace);
    let mut job_pods = list_cached(&caches.pods, namespace, JOB_LABEL, &job.name_any());
    job_pods.retain(|pod| parent.owns(pod.as_ref()));
    let config_map = get_cached(&caches.config_maps, namespace, &parent.child_name(CONFIG_SUFFIX));
    Ok(Snapshot {
        cluster: get_cached(&caches.clusters, namespace, &spec.cluster),
        cluster_pods: list_cached(&caches.pods, namespace, CLUSTER_LABEL, &spec.cluster),
        cluster_configs: Configs::from_config_map(config_map.as_deref()),
        default_image: context.default_image.clone(),
        now: Timestamp::now(),
        job,
        parent,
        spec,
        parse_error,
        status,
        pod,
        pod_failure,
        job_pods,
    })
}

async fn current_pod(
    context: &Context,
    parent: &Parent,
    status: &QueryJobStatus,
) -> kube::Result<Option<Arc<Pod>>> {
    let Some(attempt) = current_attempt(status) else { return Ok(None) };
    let name = job_pod::name(parent, attempt);
    let mut pod = get_cached(&context.caches.pods, &parent.namespace, &name);
    // A missing pod fails the job, so a stale cache must not be the only evidence.
    let is_recorded = status.attempts == attempt;
    if is_recorded && pod.as_ref().is_none_or(|pod| pod.uid() != status.query_id) {
        let api = Api::<Pod>::namespaced(context.client.clone(), &parent.namespace);
        pod = api.get_opt(&name).await?.map(Arc::new);
    }
    Ok(pod.filter(|pod| parent.owns(pod.as_ref())))
}
