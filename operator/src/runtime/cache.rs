//! The caches, and which reconciles a change in each triggers. Of the built-in namespaced kinds, only
//! objects with our label are cached.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod, Secret, Service, ServiceAccount};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::PartialObjectMeta;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, ResourceExt};
use querycluster_api::{QueryCluster, QueryDefaults, QueryJob, QuerySchedule};
use querycluster_config::wire::CLUSTER_LABEL;
use tokio::sync::watch;

use super::watch::{Change, spawn_reflector, spawn_watcher};
use crate::model::names::{JOB_LABEL, MANAGED_BY_LABEL, MANAGER, SCHEDULE_LABEL};
use crate::model::object::{NamespacedObject, Object, has_label, is_terminating};
use crate::model::raw::Raw;
use crate::runtime::queue::Trigger;

/// The cluster-scoped objects that every QueryCluster depends on.
pub struct GlobalCaches {
    pub defaults: Store<Raw<QueryDefaults>>,
    namespaces: Store<Namespace>,
    /// Notified whenever one of them changes.
    pub changes: watch::Receiver<()>,
}

/// The namespaced objects of one namespace, or of all.
pub struct Caches {
    pub clusters: Store<Raw<QueryCluster>>,
    pub jobs: Store<Raw<QueryJob>>,
    pub schedules: Store<Raw<QuerySchedule>>,
    pub disruption_budgets: Store<PodDisruptionBudget>,
    pub config_maps: Store<ConfigMap>,
    pub deployments: Store<Deployment>,
    pub pods: Store<Pod>,
    pub role_bindings: Store<RoleBinding>,
    pub roles: Store<Role>,
    pub secrets: Store<Secret>,
    pub service_accounts: Store<ServiceAccount>,
    pub services: Store<Service>,
}

impl GlobalCaches {
    pub async fn start(client: &Client, trigger: Trigger<Raw<QueryDefaults>>) -> Self {
        let (changed, changes) = watch::channel(());
        let defaults_changed = changed.clone();
        let defaults = spawn_reflector(Api::all(client.clone()), "", move |_| {
            trigger.enqueue_all();
            defaults_changed.send_replace(());
        });
        let namespaces = spawn_reflector(Api::all(client.clone()), "", move |_| changed.send_replace(()));
        Self { defaults: defaults.await, namespaces: namespaces.await, changes }
    }

    pub fn is_namespace_terminating(&self, name: &str) -> bool {
        self.namespaces.get(&ObjectRef::new(name)).is_some_and(|namespace| is_terminating(&*namespace))
    }

    pub fn namespace_labels(&self, name: &str) -> Option<BTreeMap<String, String>> {
        self.namespaces.get(&ObjectRef::new(name)).map(|namespace| namespace.labels().clone())
    }
}

impl Caches {
    pub async fn start(
        client: &Client,
        namespace: Option<&str>,
        clusters: Trigger<Raw<QueryCluster>>,
        jobs: Trigger<Raw<QueryJob>>,
        schedules: Trigger<Raw<QuerySchedule>>,
    ) -> Self {
        let scope = WatchScope { client, namespace, clusters, jobs, schedules };
        let jobs = scope.watch_jobs().await;
        let clusters = scope.watch_clusters(jobs.clone()).await;
        scope.watch_other_secrets(clusters.clone());
        Self {
            clusters,
            jobs,
            schedules: scope.watch_schedules().await,
            disruption_budgets: scope.watch_children().await,
            config_maps: scope.watch_children().await,
            deployments: scope.watch_children().await,
            pods: scope.watch_children().await,
            role_bindings: scope.watch_children().await,
            roles: scope.watch_children().await,
            secrets: scope.watch_children().await,
            service_accounts: scope.watch_children().await,
            services: scope.watch_children().await,
        }
    }
}

pub fn get_cached<K: Object>(store: &Store<K>, namespace: &str, name: &str) -> Option<Arc<K>> {
    store.get(&ObjectRef::new(name).within(namespace))
}

/// The cached objects in `namespace` whose `label` is `value`, in name order.
pub fn list_cached<K: Object>(store: &Store<K>, namespace: &str, label: &str, value: &str) -> Vec<Arc<K>> {
    let mut objects = store.state_filter(|object| {
        object.meta().namespace.as_deref() == Some(namespace) && has_label(object, label, value)
    });
    objects.sort_by_key(|object| object.name_any());
    objects
}

struct WatchScope<'a> {
    client: &'a Client,
    namespace: Option<&'a str>,
    clusters: Trigger<Raw<QueryCluster>>,
    jobs: Trigger<Raw<QueryJob>>,
    schedules: Trigger<Raw<QuerySchedule>>,
}

impl WatchScope<'_> {
    fn api<K: NamespacedObject>(&self) -> Api<K> {
        match self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    async fn watch_jobs(&self) -> Store<Raw<QueryJob>> {
        let (jobs, schedules) = (self.jobs.clone(), self.schedules.clone());
        let on_change = move |change: Change<Raw<QueryJob>>| {
            let Change::Object(job) = change else {
                schedules.enqueue_all();
                return jobs.enqueue_all();
            };
            jobs.enqueue(ObjectRef::from_obj(job));
            if let Some(schedule) = job.labels().get(SCHEDULE_LABEL) {
                schedules.enqueue(ObjectRef::new(schedule).within(&job.namespace().unwrap_or_default()));
            }
        };
        spawn_reflector(self.api(), "", on_change).await
    }

    async fn watch_schedules(&self) -> Store<Raw<QuerySchedule>> {
        let schedules = self.schedules.clone();
        let on_change = move |change: Change<Raw<QuerySchedule>>| match change {
            Change::Object(schedule) => schedules.enqueue(ObjectRef::from_obj(schedule)),
            Change::Relisted => schedules.enqueue_all(),
        };
        spawn_reflector(self.api(), "", on_change).await
    }

    async fn watch_clusters(&self, all_jobs: Store<Raw<QueryJob>>) -> Store<Raw<QueryCluster>> {
        let (clusters, jobs) = (self.clusters.clone(), self.jobs.clone());
        let on_change = move |change: Change<Raw<QueryCluster>>| {
            let Change::Object(cluster) = change else {
                jobs.enqueue_all();
                return clusters.enqueue_all();
            };
            clusters.enqueue(ObjectRef::from_obj(cluster));
            let uses_cluster = |job: &Raw<QueryJob>| {
                job.namespace() == cluster.namespace() && job.spec["cluster"] == cluster.name_any()
            };
            for job in all_jobs.state_filter(uses_cluster) {
                jobs.enqueue(ObjectRef::from_obj(&job));
            }
        };
        spawn_reflector(self.api(), "", on_change).await
    }

    /// Any Secret may hold a token or a certificate. Only their metadata is received, and none is cached.
    fn watch_other_secrets(&self, all_clusters: Store<Raw<QueryCluster>>) {
        let clusters = self.clusters.clone();
        let on_change = move |change: Change<PartialObjectMeta<Secret>>| {
            let Change::Object(secret) = change else { return clusters.enqueue_all() };
            for cluster in all_clusters.state_filter(|cluster| cluster.namespace() == secret.namespace()) {
                clusters.enqueue(ObjectRef::from_obj(&cluster));
            }
        };
        spawn_watcher(self.api(), &format!("{MANAGED_BY_LABEL}!={MANAGER}"), on_change);
    }

    /// Goes by label, not by owner as kube's `owns` does: a Deployment's pods are owned by a ReplicaSet.
    async fn watch_children<K: NamespacedObject>(&self) -> Store<K> {
        let (clusters, jobs) = (self.clusters.clone(), self.jobs.clone());
        let on_change = move |change: Change<K>| {
            let Change::Object(child) = change else {
                clusters.enqueue_all();
                return jobs.enqueue_all();
            };
            let namespace = child.namespace().unwrap_or_default();
            match (child.labels().get(JOB_LABEL), child.labels().get(CLUSTER_LABEL)) {
                (Some(job), _) => jobs.enqueue(ObjectRef::new(job).within(&namespace)),
                (None, Some(cluster)) => clusters.enqueue(ObjectRef::new(cluster).within(&namespace)),
                (None, None) => {}
            }
        };
        spawn_reflector(self.api(), &format!("{MANAGED_BY_LABEL}={MANAGER}"), on_change).await
    }
}
