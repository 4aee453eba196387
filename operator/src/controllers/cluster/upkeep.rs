//! What a cluster's pods need whether or not its spec can be applied: their number, and their budgets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use querycluster_config::wire::{AUTOSCALES_KEY, SUSPENDED_KEY, WORKERS_KEY};
use serde_json::json;

use super::Context;
use super::children::{Children, Failure};
use super::reports::Hearsay;
use super::rollout::{is_ready_pod, is_stuck};
use super::scaling::{Counts, Observed, Sizes};
use crate::model::deployments::replicas;
use crate::model::names::{COORDINATOR, MAIN_POOL, POOL_LABEL, WORKER};
use crate::model::object::{has_component, revision_of};
use crate::model::pods::has_finished;
use crate::resources;

pub struct Upkeep<'a> {
    context: &'a Context,
    children: &'a Children<'a>,
    sizes: &'a Sizes,
    pods: &'a [Arc<Pod>],
    pub counts: Counts,
    /// Under `suspend`, workers outlast the coordinators, which still have queries to finish.
    has_coordinators: bool,
}

impl<'a> Upkeep<'a> {
    /// `current` are the Deployments of the coordinator Deployment's revision.
    pub fn new(
        context: &'a Context,
        children: &'a Children<'a>,
        sizes: &'a Sizes,
        current: &[Arc<Deployment>],
        pods: &'a [Arc<Pod>],
        heard: &Hearsay,
    ) -> Self {
        let coordinators: Vec<_> =
            pods.iter().filter(|pod| has_component(&***pod, COORDINATOR) && !has_finished(pod)).collect();
        let main_pool =
            current.iter().find(|one| one.labels().get(POOL_LABEL).is_some_and(|pool| pool == MAIN_POOL));
        let is_older =
            |pod: &&Arc<Pod>| current.iter().any(|one| revision_of(&**one) != revision_of(&***pod));
        let observed = Observed {
            queries: heard.demand(|name| is_ready_pod(pods, name)),
            replicas: main_pool.map_or(0, |deployment| replicas(deployment)),
            is_upgrading: coordinators.iter().any(is_older),
        };
        let mut histories = context.histories.0.lock().expect("no panic while locked");
        let uid = &children.parent.owner.uid;
        let mut history = histories.remove(uid).unwrap_or_default();
        let counts = sizes.counts(&mut history, &observed, Instant::now());
        if counts.autoscales && (!sizes.suspend || !coordinators.is_empty()) {
            histories.insert(uid.clone(), history);
        }
        Self { context, children, sizes, pods, counts, has_coordinators: !coordinators.is_empty() }
    }

    pub fn replicas(&self, deployment: &Deployment) -> usize {
        match has_component(deployment, COORDINATOR) {
            true if self.sizes.suspend => 0,
            true => self.sizes.coordinator.replicas.unwrap_or(1),
            false if self.sizes.suspend && !self.has_coordinators => 0,
            false => self.counts.of(deployment).unwrap_or(replicas(deployment)),
        }
    }

    /// What coordinators are told besides their config. The workers of a sleeping cluster are absent, not unwanted.
    pub fn notices<'d>(
        &self,
        deployments: impl IntoIterator<Item = &'d Deployment>,
    ) -> BTreeMap<String, String> {
        let workers = deployments.into_iter().filter(|one| has_component(*one, WORKER));
        let workers: usize = workers.map(|one| self.counts.of(one).unwrap_or(replicas(one))).sum();
        let notices = [
            (WORKERS_KEY, workers.max(self.counts.autoscales.into()).to_string()),
            (AUTOSCALES_KEY, self.counts.autoscales.to_string()),
            (SUSPENDED_KEY, self.sizes.suspend.to_string()),
        ];
        notices.map(|(key, value)| (key.to_owned(), value)).into()
    }

    /// Scales Deployments that are not applied: an older revision's, or all while the spec is refused.
    pub async fn scale(&self, held: &[Arc<Deployment>]) -> kube::Result<()> {
        for deployment in held.iter().filter(|one| self.replicas(one) != replicas(one)) {
            self.children
                .amend(&**deployment, json!({"spec": {"replicas": self.replicas(deployment)}}))
                .await?;
        }
        Ok(())
    }

    /// For when the ConfigMap cannot be applied as a whole.
    pub async fn tell_coordinators(&self, current: &[Arc<Deployment>]) -> kube::Result<()> {
        let (parent, notices) = (self.children.parent, self.notices(current.iter().map(AsRef::as_ref)));
        let name = ObjectRef::new(&parent.child_name("config")).within(&parent.namespace);
        let Some(map) = self.context.caches.config_maps.get(&name).filter(|map| parent.owns(&**map)) else {
            return Ok(());
        };
        if notices.iter().all(|(key, value)| map.data.as_ref().and_then(|data| data.get(key)) == Some(value))
        {
            return Ok(());
        }
        self.children.amend(&*map, json!({"data": notices})).await
    }

    pub async fn apply_budgets(&self, current: &[Arc<Deployment>]) -> Result<(), Failure> {
        let (cache, parent) = (&self.context.caches.disruption_budgets, self.children.parent);
        for component in [COORDINATOR, WORKER] {
            let budget = resources::disruption_budget(
                parent,
                component,
                is_stuck(component, current, self.pods, Timestamp::now()),
            );
            let has_pods = current.iter().any(|one| has_component(&**one, component) && replicas(one) > 0);
            if has_pods && self.sizes.disruption_budgets != Some(false) {
                self.children.apply(cache, budget).await?;
            } else if let Some(unwanted) = cache.get(&ObjectRef::from_obj(&budget)) {
                self.children.delete(&*unwanted).await?;
            }
        }
        Ok(())
    }
}
