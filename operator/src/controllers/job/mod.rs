//! The QueryJob controller.
//!
//! A batch Job may start its program twice, so we own the pod. It is created gated, its UID is
//! recorded in the status, and only that UID is ungated. Whenever the operator stops, no pod has
//! run that the status does not know of; one that vanishes has an unknown outcome.

mod decide;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef;
use kube::{Api, Client, ResourceExt};
use querycluster_api::{
    EffectiveSession, QueryClusterSpec, QueryClusterStatus, QueryJob, QueryJobSpec, QueryJobStatus,
};
use querycluster_config::wire::CLUSTER_LABEL;
use querycluster_config::{Level, Source};

use self::decide::{Situation, Step};
use crate::model::conditions::{Cause, ConditionState, Reason, find_condition};
use crate::model::configs::Configs;
use crate::model::names::JOB_LABEL;
use crate::model::object::Object;
use crate::model::parent::Parent;
use crate::model::raw::Raw;
use crate::resources::{cluster_has_tls, image, job_pod};
use crate::runtime::api::write_status;
use crate::runtime::cache::{Caches, list_cached};
use crate::runtime::events::{diagnose_pod, publish};
use crate::runtime::queue::WorkQueue;

/// No watch tells of a pod's Events, or of a quota that has room again.
const RECHECK: Duration = Duration::from_secs(5);

struct Context {
    client: Client,
    caches: Arc<Caches>,
    default_image: String,
}

/// One look at one job.
struct Visit<'a> {
    context: &'a Context,
    job: &'a Raw<QueryJob>,
    spec: QueryJobSpec,
    parent: Parent,
    pods: Api<Pod>,
}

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

async fn reconcile(context: Arc<Context>, job: Arc<Raw<QueryJob>>) -> Result<Action> {
    if job.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let parsed = job.parse_spec::<QueryJobSpec>();
    let (spec, invalid) = (parsed.clone().unwrap_or_default(), parsed.err());
    let parent = Parent::new(&*job, &spec.cluster);
    let pods = Api::namespaced(context.client.clone(), &parent.namespace);
    let visit = Visit { context: &context, job: &job, spec, parent, pods };
    // A status that cannot be read must not pass for that of a job that has never run.
    let status: QueryJobStatus = job.status()?;
    let attempt = decide::current_attempt(&status);
    visit.delete_pods_before(attempt).await?;
    let pod = visit.pod(attempt, &status).await?;
    let cluster = visit.cluster();
    let situation = Situation {
        spec: &visit.spec,
        invalid: invalid.map(|problem| Cause::new(Reason::InvalidSpec, problem)),
        status: &status,
        created: job.creation_timestamp().map_or_else(Timestamp::now, |time| time.0),
        now: Timestamp::now(),
        pod: pod.as_deref(),
        pod_trouble: match &pod {
            Some(pod) => diagnose_pod(&context.client, pod).await?,
            None => None,
        },
        cluster_not_ready: cluster.as_ref().err().cloned(),
    };
    let step = match (situation.next_step(), cluster, attempt) {
        (Step::CreatePod, Ok(cluster), Some(attempt)) => match visit.create_pod(&cluster, attempt).await? {
            Some(refusal) => situation.refused(refusal),
            None => return Ok(Action::requeue(RECHECK)),
        },
        (step, ..) => step,
    };
    visit.take(step, &status, pod.as_deref()).await?;
    let recheck = attempt.map(|_| RECHECK);
    Ok(situation
        .next_deadline()
        .into_iter()
        .chain(recheck)
        .min()
        .map_or_else(Action::await_change, Action::requeue))
}

impl Visit<'_> {
    async fn take(&self, step: Step, earlier: &QueryJobStatus, pod: Option<&Pod>) -> Result<()> {
        match (step, pod) {
            (Step::Record(status, findings), _) => self.record(*status, &findings, earlier).await,
            (Step::Ungate, Some(pod)) => {
                let (name, patch) = (pod.name_any(), Patch::Merge(job_pod::ungate_patch(pod)));
                Ok(self.pods.patch(&name, &PatchParams::default(), &patch).await.map(drop)?)
            }
            (Step::DeleteJob, _) => delete(&self.jobs(), self.job).await,
            _ => Ok(()),
        }
    }

    fn jobs(&self) -> Api<Raw<QueryJob>> {
        Api::namespaced(self.context.client.clone(), &self.parent.namespace)
    }

    async fn record(
        &self,
        mut status: QueryJobStatus,
        findings: &[ConditionState; 2],
        earlier: &QueryJobStatus,
    ) -> Result<()> {
        let condition = |finding: &ConditionState| {
            finding.to_condition(&earlier.conditions, self.job.metadata.generation, Timestamp::now())
        };
        status.conditions = findings.iter().map(condition).collect();
        if status.attempts > earlier.attempts {
            status.effective_session = self.effective_session();
        }
        if status != *earlier {
            write_status(&self.jobs(), self.job, &status).await?;
            if findings[0].has_changed(&earlier.conditions) {
                publish(&self.context.client, self.job, &findings[0].cause).await;
            }
        }
        Ok(())
    }

    /// Absent if the layers do not merge; the coordinator then refuses the job, and says why.
    fn effective_session(&self) -> Option<EffectiveSession> {
        let map = self
            .context
            .caches
            .config_maps
            .get(&ObjectRef::new(&self.parent.child_name("config")).within(&self.parent.namespace));
        let config = Configs::from_config_map(map.as_deref()).accepted()?;
        let user = config.users.iter().find(|user| Some(&user.name) == self.spec.user.as_ref());
        // A job that is refused must not show its author a profile that is not theirs.
        let profile = match user.filter(|user| user.allow_jobs) {
            Some(user) => user.caller().profile(self.spec.profile.as_deref()).ok()?,
            None if config.users.is_empty() => self.spec.profile.clone(),
            None => return None,
        };
        let session = config.session_for(profile.as_deref()).ok()?;
        Some((&session.merge(&Source::new(Level::Job, self.job.name_any()), &self.spec.session).ok()?).into())
    }

    /// The cluster's spec, if it takes queries. A job that is applied with an edit waits for the edit.
    fn cluster(&self) -> Result<QueryClusterSpec, String> {
        let name = &self.spec.cluster;
        let cluster = self.context.caches.clusters.get(&ObjectRef::new(name).within(&self.parent.namespace));
        let cluster = cluster.ok_or_else(|| {
            format!("there is no QueryCluster {name:?} in the namespace {}", self.parent.namespace)
        })?;
        let status: QueryClusterStatus = cluster.status().unwrap_or_default();
        match find_condition(&status.conditions, "Ready")
            .filter(|ready| ready.observed_generation == cluster.metadata.generation)
        {
            Some(ready) if ready.status == "True" || Reason::ServingLastGoodConfig.matches(ready) => cluster
                .parse_spec()
                .map_err(|problem| format!("the QueryCluster {name:?} is invalid: {problem}")),
            Some(ready) => Err(format!("the QueryCluster {name:?} is not ready: {}", ready.message)),
            None => Err(format!("the QueryCluster {name:?} is not ready")),
        }
    }

    async fn pod(&self, attempt: Option<i32>, status: &QueryJobStatus) -> Result<Option<Arc<Pod>>> {
        let Some(name) = attempt.map(|attempt| job_pod::name(&self.parent, attempt)) else { return Ok(None) };
        let cached = self.context.caches.pods.get(&ObjectRef::new(&name).within(&self.parent.namespace));
        let is_recorded = status.attempts == attempt.unwrap_or_default();
        // Only the API server's word will do for a recorded pod's absence.
        let pod = match cached {
            Some(pod) if !is_recorded || pod.uid() == status.query_id => Some(pod),
            None if !is_recorded => None,
            _ => self.pods.get_opt(&name).await?.map(Arc::new),
        };
        Ok(pod.filter(|pod| self.parent.owns(&**pod)))
    }

    /// Why the pod was refused, if it was.
    async fn create_pod(&self, cluster: &QueryClusterSpec, attempt: i32) -> Result<Option<Cause>> {
        let pods =
            list_cached(&self.context.caches.pods, &self.parent.namespace, CLUSTER_LABEL, &self.spec.cluster);
        let pod = match job_pod::build(
            &self.parent,
            &self.spec,
            attempt,
            cluster,
            image(cluster, &self.context.default_image),
            cluster_has_tls(&pods, cluster.tls.is_some()),
        ) {
            Ok(pod) => pod,
            Err(problem) => {
                return Ok(Some(Cause::new(
                    Reason::WaitingForCluster,
                    format!("the QueryCluster is invalid: {problem}"),
                )));
            }
        };
        match self.pods.create(&PostParams::default(), &pod).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(None),
            Err(kube::Error::Api(status)) if status.is_forbidden() || status.is_invalid() => {
                let reason = if status.is_invalid() { Reason::InvalidSpec } else { Reason::PodRefused };
                Ok(Some(Cause::new(reason, format!("Kubernetes refused the job's pod: {}", status.message))))
            }
            created => Ok(created.map(|_| None)?),
        }
    }

    /// Deleting its pod is also how a job is stopped. With no attempt, every pod goes.
    async fn delete_pods_before(&self, attempt: Option<i32>) -> Result<()> {
        for pod in
            list_cached(&self.context.caches.pods, &self.parent.namespace, JOB_LABEL, &self.job.name_any())
        {
            let is_past = attempt.is_none_or(|current| {
                (1..current).any(|past| job_pod::name(&self.parent, past) == pod.name_any())
            });
            if is_past && self.parent.owns(&*pod) && pod.metadata.deletion_timestamp.is_none() {
                delete(&self.pods, &pod).await?;
            }
        }
        Ok(())
    }
}

async fn delete<K: Object>(api: &Api<K>, object: &K) -> Result<()> {
    let only_this =
        DeleteParams::background().preconditions(Preconditions { uid: object.uid(), resource_version: None });
    match api.delete(&object.name_any(), &only_this).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        deleted => Ok(deleted.map(drop)?),
    }
}
