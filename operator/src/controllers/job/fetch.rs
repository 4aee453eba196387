//! Step 1: read a snapshot from the caches and the API server.

use std::sync::Arc;

use anyhow::Context as _;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, ResourceExt};
use querycluster_api::{JobPhase, QueryCluster, QueryClusterStatus, QueryJob, QueryJobSpec, QueryJobStatus};
use querycluster_config::wire::CLUSTER_LABEL;
use querycluster_config::{JobState, Problem};

use super::attempt::{Runner, current_attempt, is_progress_due};
use super::context::Context;
use super::coordinators;
use super::snapshot::Snapshot;
use crate::model::configs::Configs;
use crate::model::defaults::{Past, Resolved, platform_layers, resolve};
use crate::model::names::{CONFIG_SUFFIX, JOB_LABEL};
use crate::model::parent::Parent;
use crate::model::raw::Raw;
use crate::resources::{PodDefaults, job_pod};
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
    let (cluster, cluster_configs) = (
        get_cached(&caches.clusters, namespace, &spec.cluster),
        Configs::from_config_map(config_map.as_deref()),
    );
    let runner = runner(context, &status, pod.as_ref());
    let query_state = match (status.phase, runner.action(), &status.query_id) {
        (JobPhase::Running, Some(action), Some(id)) => coordinators::ask(context, &parent, id, action).await,
        _ => Some(JobState::Unknown),
    };
    let asks_progress = query_state.is_some() && is_progress_due(&status, Timestamp::now());
    let progress = match status.query_id.as_ref().filter(|_| asks_progress) {
        Some(id) => coordinators::progress(context, &parent, id).await,
        None => None,
    };
    let pod_defaults = match (status.phase, &cluster) {
        (JobPhase::Pending, Some(cluster)) => pod_defaults(context, cluster, &cluster_configs)?,
        _ => Ok(PodDefaults::default()),
    };
    Ok(Snapshot {
        cluster,
        runner,
        query_state,
        progress,
        pod_defaults,
        cluster_pods: list_cached(&caches.pods, namespace, CLUSTER_LABEL, &spec.cluster),
        cluster_configs,
        default_image: context.settings.default_image.clone(),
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

fn runner(context: &Context, status: &QueryJobStatus, current: Option<&Arc<Pod>>) -> Runner {
    let live = current.filter(|pod| pod.uid() == status.query_id).cloned();
    let is_gone = live.is_none();
    let pod = live.or_else(|| context.caches.deleted_job_pod(status.query_id.as_ref()?));
    Runner {
        is_on_steady_node: pod.as_ref().is_some_and(|pod| context.global.is_on_steady_node(pod)),
        is_on_lost_node: pod.as_ref().is_some_and(|pod| context.global.is_on_lost_node(pod)),
        is_gone,
        pod,
    }
}

/// Those that the cluster's own pods have, or the fault of a QueryDefaults that a pod must not do without.
fn pod_defaults(
    context: &Context,
    cluster: &Raw<QueryCluster>,
    configs: &Configs,
) -> anyhow::Result<Result<PodDefaults, Problem>> {
    let (global, namespace) = (&context.global, cluster.namespace().unwrap_or_default());
    let labels = global.namespace_labels(&namespace).context("the namespace is not in the cache yet")?;
    let (status, accepted): (QueryClusterStatus, _) =
        (cluster.status().unwrap_or_default(), configs.accepted());
    let past = Past {
        status: &status,
        revision: status.revision.as_deref().unwrap_or_default(),
        accepted: accepted.as_ref(),
    };
    let Resolved { platform, blocker, .. } = resolve(&global.defaults.state(), &labels, &past);
    let shapes_pods = status.effective_pod_template.iter().flat_map(platform_layers).next().is_some();
    let assigns_users = global.namespace_assigns_users(&namespace, &context.settings);
    Ok(blocker.filter(|_| shapes_pods).map_or(Ok(PodDefaults { platform, assigns_users }), Err))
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
