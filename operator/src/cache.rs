//! Watches. Of the built-in kinds, only objects with our label are kept.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Pod, Secret, Service, ServiceAccount};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use querycluster_api::{QueryCluster, QueryDefaults, QueryJob};
use querycluster_config::wire::CLUSTER_LABEL;
use tokio::sync::watch;

use crate::MANAGER;
use crate::control::{Control, Object, Queue, Trigger};
use crate::raw::Raw;
use crate::render::{JOB_LABEL, MANAGED_BY_LABEL};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The cluster-scoped objects that every QueryCluster depends on.
pub struct Platform {
    pub defaults: Store<Raw<QueryDefaults>>,
    pub namespaces: Store<Namespace>,
    /// Marked whenever one of them changes.
    pub changes: watch::Receiver<()>,
}

/// The namespaced objects of one namespace, or of all.
pub struct Caches {
    pub clusters: Store<Raw<QueryCluster>>,
    pub jobs: Store<Raw<QueryJob>>,
    pub budgets: Store<PodDisruptionBudget>,
    pub config_maps: Store<ConfigMap>,
    pub deployments: Store<Deployment>,
    pub pods: Store<Pod>,
    pub role_bindings: Store<RoleBinding>,
    pub roles: Store<Role>,
    pub secrets: Store<Secret>,
    pub service_accounts: Store<ServiceAccount>,
    pub services: Store<Service>,
}

impl Platform {
    pub async fn watch(client: &Client, control: &Control) -> (Self, Queue<Raw<QueryDefaults>>) {
        let (changed, changes) = watch::channel(());
        let queue = Queue::new(control);
        let (trigger, defaults_changed) = (queue.trigger(), changed.clone());
        let defaults = follow(Api::all(client.clone()), "", move |_| {
            trigger.all();
            defaults_changed.send_replace(());
        });
        let namespaces = follow(Api::all(client.clone()), "", move |_| changed.send_replace(()));
        (Self { defaults: defaults.await, namespaces: namespaces.await, changes }, queue)
    }

    pub fn is_being_deleted(&self, namespace: &str) -> bool {
        self.namespaces
            .get(&ObjectRef::new(namespace))
            .is_some_and(|found| found.metadata.deletion_timestamp.is_some())
    }

    pub fn namespace_labels(&self, name: &str) -> Option<BTreeMap<String, String>> {
        self.namespaces.get(&ObjectRef::new(name)).map(|namespace| namespace.labels().clone())
    }
}

impl Caches {
    pub async fn watch(
        client: &Client,
        namespace: Option<&str>,
        clusters: &Queue<Raw<QueryCluster>>,
        jobs: &Queue<Raw<QueryJob>>,
    ) -> Self {
        let scope = Scope { client, namespace, clusters: clusters.trigger(), jobs: jobs.trigger() };
        let for_job = jobs.trigger();
        let job_store = follow(scope.api(), "", move |job| match job {
            Some(job) => for_job.object(ObjectRef::from_obj(job)),
            None => for_job.all(),
        });
        let job_store: Store<Raw<QueryJob>> = job_store.await;
        let (for_cluster, for_job, all_jobs) = (clusters.trigger(), jobs.trigger(), job_store.clone());
        let cluster_store = follow(scope.api(), "", move |cluster: Option<&Raw<QueryCluster>>| {
            let Some(cluster) = cluster else {
                for_job.all();
                return for_cluster.all();
            };
            for_cluster.object(ObjectRef::from_obj(cluster));
            for job in all_jobs.state() {
                if job.namespace() == cluster.namespace() && job.spec["cluster"] == cluster.name_any() {
                    for_job.object(ObjectRef::from_obj(&job));
                }
            }
        });
        let cluster_store = cluster_store.await;
        scope.notice_other_secrets(cluster_store.clone());
        Self {
            clusters: cluster_store,
            jobs: job_store,
            budgets: scope.children().await,
            config_maps: scope.children().await,
            deployments: scope.children().await,
            pods: scope.children().await,
            role_bindings: scope.children().await,
            roles: scope.children().await,
            secrets: scope.children().await,
            service_accounts: scope.children().await,
            services: scope.children().await,
        }
    }
}

/// The cached objects in `namespace` whose `label` is `value`, in name order.
pub fn labelled<K: Object>(store: &Store<K>, namespace: &str, label: &str, value: &str) -> Vec<Arc<K>> {
    let mut objects = store.state();
    objects.retain(|object| {
        object.meta().namespace.as_deref() == Some(namespace)
            && object.labels().get(label).is_some_and(|own| own == value)
    });
    objects.sort_by_key(|object| object.name_any());
    objects
}

struct Scope<'a> {
    client: &'a Client,
    namespace: Option<&'a str>,
    clusters: Trigger<Raw<QueryCluster>>,
    jobs: Trigger<Raw<QueryJob>>,
}

impl Scope<'_> {
    fn api<K: Object + Resource<Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        let client = self.client.clone();
        self.namespace
            .map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace))
    }

    /// Any Secret may hold a token or a certificate. Only their names are received, and none is kept.
    fn notice_other_secrets(&self, clusters: Store<Raw<QueryCluster>>) {
        let others = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}!={MANAGER}"));
        let (api, trigger) = (self.api::<PartialObjectMeta<Secret>>(), self.clusters.clone());
        tokio::spawn(report_changes(watcher::watcher(api, others).boxed(), move |secret| {
            let Some(secret) = secret else { return trigger.all() };
            for cluster in clusters.state().iter().filter(|cluster| cluster.namespace() == secret.namespace())
            {
                trigger.object(ObjectRef::from_obj(cluster));
            }
        }));
    }

    async fn children<K: Object + Resource<Scope = NamespaceResourceScope>>(&self) -> Store<K> {
        let (clusters, jobs) = (self.clusters.clone(), self.jobs.clone());
        let changed = move |child: Option<&K>| {
            let Some(child) = child else {
                clusters.all();
                return jobs.all();
            };
            let namespace = child.namespace().unwrap_or_default();
            match (child.labels().get(JOB_LABEL), child.labels().get(CLUSTER_LABEL)) {
                (Some(job), _) => jobs.object(ObjectRef::new(job).within(&namespace)),
                (None, Some(cluster)) => clusters.object(ObjectRef::new(cluster).within(&namespace)),
                (None, None) => {}
            }
        };
        follow(self.api(), &format!("{MANAGED_BY_LABEL}={MANAGER}"), changed).await
    }
}

/// Returns once the cache is filled. `changed` gets `None` after a fresh listing, in which
/// anything may have changed.
async fn follow<K: Object>(
    api: Api<K>,
    labels: &str,
    changed: impl Fn(Option<&K>) + Send + 'static,
) -> Store<K> {
    let (store, writer) = reflector::store();
    let events = watcher::watcher(api, watcher::Config::default().labels(labels));
    let events = events.modify(|object| object.meta_mut().managed_fields = None).reflect(writer);
    tokio::spawn(report_changes(events.boxed(), changed));
    store.wait_until_ready().await.expect("the watch never ends");
    store
}

async fn report_changes<K: Object>(
    mut events: BoxStream<'static, watcher::Result<Event<K>>>,
    changed: impl Fn(Option<&K>),
) {
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(object) | Event::Delete(object)) => changed(Some(&object)),
            Ok(Event::InitDone) => changed(None),
            Ok(Event::Init | Event::InitApply(_)) => {}
            Err(error) => {
                tracing::warn!(kind = %K::kind(&()), %error, "cannot watch; check the CRDs and the operator's RBAC");
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
}
