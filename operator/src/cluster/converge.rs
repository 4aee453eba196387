//! Bringing a cluster's children in line with its spec. Whatever is wrong with the spec, what is
//! running is left running.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Context as _;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use querycluster_api::{QueryClusterSpec, coordinator_config};
use querycluster_config::wire::{CLUSTER_LABEL, REVISION_LABEL};
use querycluster_config::{ClusterConfig, Problem, User};

use super::children::{Children, Failure};
use super::reports::Hearsay;
use super::secrets::Secrets;
use super::{Configs, Context, references};
use crate::cache::labelled;
use crate::conditions::{Cause, Reason};
use crate::defaults;
use crate::render::{self, Access, COORDINATOR, Parent};

/// The children as they now are.
pub struct State {
    /// Why the spec is not in force, as far as the operator itself can tell.
    pub refusal: Option<Cause>,
    pub configs: Configs,
    /// Without the workers of other revisions.
    pub deployments: Vec<Arc<Deployment>>,
    pub service: Option<Arc<Service>>,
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
    spec: &Result<QueryClusterSpec, Problem>,
    users: &[User],
    pods: &[Arc<Pod>],
    heard: &Hearsay,
) -> anyhow::Result<State> {
    let mut state = cached(context, parent);
    let children = Children { client: &context.client, parent, applied: &context.applied };
    let secrets = Secrets { children: &children, cache: &context.caches.secrets };
    let locked_out = match secrets.converge(users, pods).await {
        Ok(locked_out) => locked_out,
        Err(failure) => return state.after(failure),
    };
    let spec = match spec {
        Ok(spec) => spec,
        Err(problem) => return Ok(State { refusal: Some(invalid(problem.clone())), ..state }),
    };
    let wanted = wanted(context, parent, spec).await?;
    state.refusal =
        wanted.config.as_ref().err().or(wanted.deployments.as_ref().err()).cloned().or(locked_out);
    match apply(context, &children, wanted, pods, heard, &mut state).await {
        Ok(()) => Ok(state),
        Err(failure) => state.after(failure),
    }
}

impl State {
    fn after(self, failure: Failure) -> anyhow::Result<Self> {
        match failure {
            Failure::Refused(cause) => Ok(Self { refusal: Some(cause), ..self }),
            Failure::Api(error) => Err(error.into()),
        }
    }
}

fn owned_deployments(context: &Context, parent: &Parent) -> Vec<Arc<Deployment>> {
    let mut deployments =
        labelled(&context.caches.deployments, &parent.namespace, CLUSTER_LABEL, &parent.cluster);
    deployments.retain(|deployment| parent.owns(&**deployment));
    deployments
}

fn is_coordinator(object: &impl ResourceExt) -> bool {
    render::has_component(object, COORDINATOR)
}

fn revision_of(object: &impl ResourceExt) -> String {
    object.labels().get(REVISION_LABEL).cloned().unwrap_or_default()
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
    let configs = Configs::stored(map.as_deref().filter(|map| parent.owns(*map)));
    let service = context.caches.services.get(&ObjectRef::new(&parent.cluster).within(&parent.namespace));
    State { refusal: None, configs, deployments, service }
}

async fn wanted<'a>(
    context: &Context,
    parent: &Parent,
    spec: &'a QueryClusterSpec,
) -> anyhow::Result<Wanted<'a>> {
    let image = render::image(spec, &context.default_image);
    let revision = render::revision(parent, spec, image);
    let labels = context
        .platform
        .namespace_labels(&parent.namespace)
        .context("the namespace is not in the cache yet")?;
    let config = defaults::for_namespace(&context.platform, &labels)
        .and_then(|defaults| coordinator_config(&parent.cluster, spec, &defaults, &labels))
        .map(|config| ClusterConfig { revision: revision.clone(), ..config });
    let mut deployments = render::deployments(parent, spec, image, &revision).map_err(invalid);
    if deployments.is_ok() && !spec.suspend {
        deployments = references::first_missing(&context.client, &parent.namespace, spec)
            .await?
            .map_or(deployments, Err);
    }
    Ok(Wanted { spec, revision, config: config.map_err(invalid), deployments })
}

async fn apply(
    context: &Context,
    children: &Children<'_>,
    Wanted { spec, revision, config, deployments }: Wanted<'_>,
    pods: &[Arc<Pod>],
    heard: &Hearsay,
    state: &mut State,
) -> Result<(), Failure> {
    let (caches, parent) = (&context.caches, children.parent);
    state.service = Some(children.apply(&caches.services, render::service(parent, spec)).await?);

    // A config is of use only with the pods that it is for, and they only with it.
    let map = children.existing(&caches.config_maps, &parent.child_name("config")).await?;
    let stored = Configs::stored(map.as_deref());
    let has_revision =
        |configs: &Configs| configs.candidate().is_some_and(|candidate| candidate.revision == revision);
    let candidate = config.ok().filter(|_| deployments.is_ok() || has_revision(&stored));
    let configs = stored.advanced(candidate.as_ref(), heard.reports());
    let deployments = deployments.ok().filter(|_| has_revision(&configs));
    let workers = match &deployments {
        Some(_) => spec.requested_workers(),
        None => state
            .deployments
            .iter()
            .filter(|held| !is_coordinator(&***held))
            .map(|held| super::rollout::replicas(held))
            .sum(),
    };
    children.apply_derived(map, configs.config_map(parent, workers)).await?;
    state.configs = configs;

    let Some(deployments) = deployments else {
        for held in owned_deployments(context, parent)
            .iter()
            .filter(|held| spec.suspend && super::rollout::replicas(held) > 0)
        {
            children.scale_to_zero(&**held).await?;
        }
        return Ok(());
    };
    apply_access(context, children, render::access(parent, spec), pods).await?;
    let mut applied = Vec::new();
    for deployment in deployments {
        applied.push(children.apply(&caches.deployments, deployment).await?);
    }
    state.deployments = applied;

    // Old workers stay for as long as a coordinator may want them.
    let mut in_use: BTreeSet<_> =
        pods.iter().filter(|pod| is_coordinator(&***pod)).map(|pod| revision_of(&**pod)).collect();
    in_use.extend(state.configs.accepted().filter(|_| !spec.suspend).map(|accepted| accepted.revision));
    in_use.remove(&revision);
    for old in owned_deployments(context, parent) {
        let is_wanted = state.deployments.iter().any(|wanted| wanted.name_any() == old.name_any());
        if !is_wanted && !in_use.contains(&revision_of(&*old)) {
            children.delete(&*old).await?;
        }
    }
    Ok(())
}

async fn apply_access(
    context: &Context,
    children: &Children<'_>,
    access: Access,
    pods: &[Arc<Pod>],
) -> Result<(), Failure> {
    let Access { service_account, role, mut role_binding } = access;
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
