//! Bringing a cluster's children in line with its spec. Whatever is wrong with the spec, what is
//! running is left running.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use querycluster_api::{QueryCluster, QueryClusterSpec, coordinator_config};
use querycluster_config::wire::CLUSTER_LABEL;
use querycluster_config::{ClusterConfig, Problem, User};
use serde::Deserialize;

use super::children::{Children, Failure};
use super::reports::Hearsay;
use super::rollout::is_ready_pod;
use super::scaling::Sizes;
use super::secrets::Secrets;
use super::upkeep::Upkeep;
use super::{Context, references};
use crate::controllers::defaults;
use crate::model::conditions::{Cause, Reason};
use crate::model::configs::Configs;
use crate::model::deployments::template_digest;
use crate::model::names::COORDINATOR;
use crate::model::object::{has_component, revision_of};
use crate::model::parent::Parent;
use crate::model::pods::has_finished;
use crate::model::raw::Raw;
use crate::resources::{self, PodFormat, Rbac};
use crate::runtime::cache::list_cached;

/// The children as they now are.
#[derive(Default)]
pub struct State {
    /// Why the spec is not in force, as far as the operator itself can tell.
    pub refusal: Option<Cause>,
    pub configs: Configs,
    /// Without the workers of other revisions.
    pub deployments: Vec<Arc<Deployment>>,
    pub service: Option<Arc<Service>>,
    pub suspended: bool,
    pub autoscales: bool,
    /// When the number of workers may fall by itself.
    pub recheck: Option<Duration>,
    has_told_coordinators: bool,
}

/// What a spec comes to. Its pods and its config are valid or not apart, so that scaling goes on
/// while an edit of the session is being refused.
struct Wanted<'a> {
    spec: &'a QueryClusterSpec,
    revision: String,
    config: Result<ClusterConfig, Cause>,
    deployments: Result<Vec<Deployment>, Cause>,
}

fn invalid(problem: Problem) -> Cause {
    Cause::new(Reason::InvalidSpec, problem)
}

pub async fn converge(
    context: &Context,
    parent: &Parent,
    cluster: &Raw<QueryCluster>,
    pods: &[Arc<Pod>],
    heard: &Hearsay,
) -> anyhow::Result<State> {
    let mut state = cached(context, parent);
    let children = Children { client: &context.client, parent, applied: &context.applied };
    // The API server has checked these, whatever is wrong with the rest.
    let users = Option::<Vec<User>>::deserialize(&cluster.spec["users"])?.unwrap_or_default();
    let sizes = Sizes::of(&cluster.spec)?;
    let upkeep = Upkeep::new(context, &children, &sizes, &state.deployments, pods, heard);
    (state.suspended, state.autoscales, state.recheck) =
        (sizes.suspend, upkeep.counts.autoscales, upkeep.counts.recheck);

    let secrets = Secrets { children: &children, cache: &context.caches.secrets };
    let applied = match (secrets.converge(&users, pods).await, cluster.parse_spec()) {
        (Err(failure), _) => Err(failure),
        (_, Err(problem)) => Err(Failure::Refused(invalid(problem))),
        (Ok(locked_out), Ok(spec)) => {
            let wanted = wanted(context, parent, &spec, &state.deployments, heard).await?;
            state.refusal =
                wanted.config.as_ref().err().or(wanted.deployments.as_ref().err()).cloned().or(locked_out);
            apply(context, &children, &upkeep, wanted, pods, heard, &mut state).await
        }
    };
    let mut held = owned_deployments(context, parent);
    match state.note(applied)? {
        Some(true) => held.retain(|one| !state.deployments.iter().any(|applied| applied.uid() == one.uid())),
        _ if state.has_told_coordinators => {}
        _ => upkeep.tell_coordinators(&state.deployments).await?,
    }
    upkeep.scale(&held).await?;
    let budgets = upkeep.apply_budgets(&state.deployments).await;
    state.note(budgets)?;
    Ok(state)
}

impl State {
    /// A refusal goes into the status.
    fn note<T>(&mut self, outcome: Result<T, Failure>) -> kube::Result<Option<T>> {
        match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(Failure::Refused(cause)) => self.refusal = Some(cause),
            Err(Failure::Api(error)) => return Err(error),
        }
        Ok(None)
    }
}

fn owned_deployments(context: &Context, parent: &Parent) -> Vec<Arc<Deployment>> {
    let mut deployments =
        list_cached(&context.caches.deployments, &parent.namespace, CLUSTER_LABEL, &parent.cluster);
    deployments.retain(|deployment| parent.owns(&**deployment));
    deployments
}

fn is_coordinator(object: &impl ResourceExt) -> bool {
    has_component(object, COORDINATOR)
}

fn cached(context: &Context, parent: &Parent) -> State {
    let mut deployments = owned_deployments(context, parent);
    let revision = deployments
        .iter()
        .find(|deployment| is_coordinator(&***deployment))
        .map(|found| revision_of(&**found));
    deployments.retain(|deployment| Some(revision_of(&**deployment)) == revision);
    let map = context
        .caches
        .config_maps
        .get(&ObjectRef::new(&parent.child_name("config")).within(&parent.namespace));
    let configs = Configs::from_config_map(map.as_deref().filter(|map| parent.owns(*map)));
    let service = context.caches.services.get(&ObjectRef::new(&parent.cluster).within(&parent.namespace));
    State { configs, deployments, service, ..State::default() }
}

async fn wanted<'a>(
    context: &Context,
    parent: &Parent,
    spec: &'a QueryClusterSpec,
    live: &[Arc<Deployment>],
    heard: &Hearsay,
) -> anyhow::Result<Wanted<'a>> {
    let image = resources::image(spec, &context.default_image);
    let revision = resources::revision(parent, spec, image);
    let labels = context
        .platform
        .namespace_labels(&parent.namespace)
        .context("the namespace is not in the cache yet")?;
    let config = defaults::for_namespace(&context.platform, &labels)
        .and_then(|defaults| coordinator_config(&parent.cluster, spec, &defaults, &labels))
        .map(|config| ClusterConfig { revision: revision.clone(), ..config });
    let in_format = |format| resources::deployments(parent, spec, image, &revision, format).map_err(invalid);
    let mut deployments = in_format(PodFormat::Current);
    // A tag that has been pushed again may bring a program that needs more than its pod has.
    if spec.image.is_some() && !heard.reports().any(|report| report.lacks_mutual_tls) {
        let is_live =
            |first: &Deployment| live.iter().any(|one| template_digest(one) == template_digest(first));
        for (wanted, first) in
            deployments.iter_mut().flatten().zip(in_format(PodFormat::First).into_iter().flatten())
        {
            if is_live(&first) {
                *wanted = first;
            }
        }
    }
    if deployments.is_ok() && !spec.suspend {
        deployments = references::first_missing(&context.client, &parent.namespace, spec)
            .await?
            .map_or(deployments, Err);
    }
    Ok(Wanted { spec, revision, config: config.map_err(invalid), deployments })
}

/// Returns whether the Deployments were applied too.
async fn apply(
    context: &Context,
    children: &Children<'_>,
    upkeep: &Upkeep<'_>,
    Wanted { spec, revision, config, deployments }: Wanted<'_>,
    pods: &[Arc<Pod>],
    heard: &Hearsay,
    state: &mut State,
) -> Result<bool, Failure> {
    let (caches, parent) = (&context.caches, children.parent);
    state.service = Some(children.apply(&caches.services, resources::service(parent, spec)).await?);

    // A config is of use only with the pods that it is for, and they only with it.
    let map = children.existing(&caches.config_maps, &parent.child_name("config")).await?;
    let stored = Configs::from_config_map(map.as_deref());
    let has_revision =
        |configs: &Configs| configs.candidate().is_some_and(|candidate| candidate.revision == revision);
    let candidate = config.ok().filter(|_| deployments.is_ok() || has_revision(&stored));
    // Until a coordinator takes clients, the accepted config must stay that of the revision that does.
    let configs = stored.with_candidate(candidate.as_ref(), heard.verdicts(|name| is_ready_pod(pods, name)));
    let deployments = deployments.ok().filter(|_| has_revision(&configs));
    let notices = match &deployments {
        Some(deployments) => upkeep.notices(deployments),
        None => upkeep.notices(state.deployments.iter().map(AsRef::as_ref)),
    };
    children.apply_derived(map, resources::config_map(parent, &configs, notices)).await?;
    (state.configs, state.has_told_coordinators) = (configs, true);

    let Some(deployments) = deployments else { return Ok(false) };
    apply_access(context, children, resources::rbac(parent, spec), pods).await?;
    let mut applied = Vec::new();
    // The coordinator goes last, so that none is started for workers that Kubernetes refuses.
    for mut deployment in deployments.into_iter().rev() {
        let replicas = upkeep.replicas(&deployment) as i32;
        deployment.spec.get_or_insert_default().replicas = Some(replicas);
        applied.push(children.apply(&caches.deployments, deployment).await?);
    }
    state.deployments = applied;

    // Old workers stay for as long as a coordinator may want them.
    let mut in_use: BTreeSet<_> = pods
        .iter()
        .filter(|pod| is_coordinator(&***pod) && !has_finished(pod))
        .map(|pod| revision_of(&**pod))
        .collect();
    in_use.extend(state.configs.accepted().filter(|_| !spec.suspend).map(|accepted| accepted.revision));
    in_use.remove(&revision);
    for old in owned_deployments(context, parent) {
        let is_wanted = state.deployments.iter().any(|wanted| wanted.name_any() == old.name_any());
        if !is_wanted && !in_use.contains(&revision_of(&*old)) {
            children.delete(&*old).await?;
        }
    }
    Ok(true)
}

async fn apply_access(
    context: &Context,
    children: &Children<'_>,
    access: Rbac,
    pods: &[Arc<Pod>],
) -> Result<(), Failure> {
    let Rbac { service_account, role, mut role_binding } = access;
    let (caches, parent) = (&context.caches, children.parent);
    // While the account changes, coordinators that are still running keep their rights.
    let own_name = parent.child_name(COORDINATOR);
    let bound_before = caches.role_bindings.get(&ObjectRef::new(&own_name).within(&parent.namespace));
    let subjects = role_binding.subjects.get_or_insert_default();
    for pod in pods.iter().filter(|pod| is_coordinator(&***pod)) {
        let name = pod.spec.as_ref().and_then(|spec| spec.service_account_name.clone()).unwrap_or_default();
        let mut earlier = bound_before.iter().flat_map(|binding| binding.subjects.iter().flatten());
        if !subjects.iter().any(|subject| subject.name == name) {
            subjects.extend(earlier.find(|subject| subject.name == name).cloned());
        }
    }
    let own_is_bound = subjects.iter().any(|subject| subject.name == own_name);
    match (service_account, caches.service_accounts.get(&ObjectRef::new(&own_name).within(&parent.namespace)))
    {
        (Some(wanted), _) => drop(children.apply(&caches.service_accounts, wanted).await?),
        (None, Some(unused)) if !own_is_bound => children.delete(&*unused).await?,
        (None, _) => {}
    }
    children.apply(&caches.roles, role).await?;
    children.apply(&caches.role_bindings, role_binding).await.map(drop)
}
