use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use querycluster_config::{Catalog, History, Layer, Limits, Oidc, Postgres, Profile, Table, User, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Autoscaling, DefaultsUse, EffectiveSession, FieldSource, Plugin, PodTemplate, Resources, StorageSpec,
};

/// A distributed SQL endpoint: a coordinator that serves Arrow Flight SQL, and its workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(
    feature = "kube",
    derive(kube::CustomResource),
    kube(
        group = "querycluster.dev",
        version = "v1alpha1",
        kind = "QueryCluster",
        doc = "A distributed SQL endpoint over Delta and Iceberg tables, and Parquet, CSV and JSON files.",
        namespaced,
        shortname = "qc",
        category = "querycluster",
        status = "QueryClusterStatus",
        scale(
            spec_replicas_path = ".spec.workers.replicas",
            status_replicas_path = ".status.replicas",
            label_selector_path = ".status.selector"
        ),
        printcolumn(
            name = "Ready",
            type_ = "string",
            json_path = ".status.conditions[?(@.type=='Ready')].status"
        ),
        printcolumn(
            name = "Reason",
            type_ = "string",
            json_path = ".status.conditions[?(@.type=='Ready')].reason"
        ),
        printcolumn(name = "Workers", type_ = "string", json_path = ".status.workers"),
        printcolumn(name = "Endpoint", type_ = "string", json_path = ".status.endpoint"),
        printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    )
)]
#[serde(rename_all = "camelCase")]
pub struct QueryClusterSpec {
    /// The image of every pod. Absent: the chart's workerImage, which follows chart upgrades.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// Stops every pod, and keeps everything else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// An existing ServiceAccount for coordinators, workers and jobs, for cloud identity. The operator
    /// binds to it what the coordinator needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(crate::pods::OBJECT_NAME))]
    pub service_account_name: Option<String>,
    /// Merged over the operator's and the platform's template for every pod. Containers, volumes and env merge by
    /// name, and tolerations add up; the main container is named querycluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
    /// The pods that take queries and plan them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coordinator: Option<Coordinator>,
    /// The pods that scan and compute. Declaring them turns distribution on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<Workers>,
    /// More workers, each pool a Deployment of its own that inherits from `workers`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub worker_pools: Vec<WorkerPool>,
    /// The pods of the cluster's QueryJobs. Each sends the SQL to a coordinator, and waits for the outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jobs: Option<JobPods>,
    /// The only places that SQL may touch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub storage: Vec<StorageSpec>,
    /// Tables over files in `storage`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 10_000), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub tables: Vec<Table>,
    /// Directories and Iceberg REST catalogs, whose tables need no entry of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub catalogs: Vec<Catalog>,
    /// Named queries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub views: Vec<View>,
    /// Libraries whose extensions a session can name; none is active until one does. A change
    /// replaces the pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub plugins: Vec<Plugin>,
    /// The cluster's layer of every session, merged after the platform's QueryDefaults.
    #[serde(default, skip_serializing_if = "Layer::is_empty")]
    pub session: Layer,
    /// Further layers, of which a client picks one with the x-qc-profile header.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    // The API server budgets each CEL rule for the longest list or map that it could meet.
    #[schemars(extend("maxProperties" = 64))]
    pub profiles: BTreeMap<String, Profile>,
    /// Clients with tokens of their own, besides the admin. Once there is one, a QueryJob must name one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub users: Vec<User>,
    /// Lets people sign in with the tokens of an OpenID Connect provider. With it, a QueryJob must name a user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oidc: Option<Oidc>,
    /// Opens port 5432 for the Postgres protocol. `{}` is enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub postgres: Option<Postgres>,
    /// Has each coordinator write one line of JSON to its standard output for each statement and each refused sign-in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub audit: bool,
    /// Keeps the queries that have ended in storage, so that they outlive their coordinator. Absent: only in its memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// Puts all client ports behind TLS. Coordinators and workers use mutual TLS in any case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// Set to false to bring your own PodDisruptionBudgets: a pod that two select cannot be evicted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disruption_budgets: Option<bool>,
    /// Limits on queries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A Secret with tls.crt and tls.key, as cert-manager writes it.
    #[schemars(length(max = 253), pattern(crate::pods::OBJECT_NAME))]
    pub secret_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Coordinator {
    /// How many coordinators stand behind the Service. Default 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 64))]
    pub replicas: Option<i32>,
    /// The container's resources. Its threads, memory pool and spill space follow the limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Merged over spec.podTemplate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
    /// The Service in front of the coordinators.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<ServiceSettings>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobPods {
    /// The container's resources. Default: requests of 100m and 64Mi, and limits of 200m and 128Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Merged over spec.podTemplate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceSettings {
    /// ClusterIP (the default), NodePort or LoadBalancer.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub service_type: Option<ServiceType>,
    /// Annotations for the Service, such as those of a cloud load balancer.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ServiceType {
    #[default]
    ClusterIP,
    NodePort,
    LoadBalancer,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.replicas) || !has(self.autoscaling)",
    "message": "set replicas or autoscaling, never both",
}]))]
pub struct Workers {
    /// How many workers to run; `kubectl scale` sets this. Absent: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 10_000))]
    pub replicas: Option<i32>,
    /// In place of `replicas`: as many workers as the queries and their scans call for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
    /// The container's resources. Its threads, memory pool and spill space follow the limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Merged over spec.podTemplate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkerPool {
    /// Names the pool's Deployment and labels its pods.
    #[schemars(length(max = 63), pattern(crate::pods::LABEL_NAME))]
    pub name: String,
    /// How many workers the pool runs.
    #[schemars(range(min = 0, max = 10_000))]
    pub replicas: i32,
    /// Merged over spec.workers.resources, by resource name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Merged over spec.workers.podTemplate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

/// What the operator has observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryClusterStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, ConfigValid, CoordinatorReady, WorkersReady and Progressing; CatalogsReady if there are catalogs, and
    /// NodesReady while a pod is on a lost node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The Flight SQL address, inside the Kubernetes cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The workers in use and those requested, pools included, as in 2/3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<String>,
    /// The pods of spec.workers, for the scale subresource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Selects the pods of spec.workers, for the scale subresource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// Identifies the image, plugins and mounts of the pods. A query runs on pods of one revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Whether it has been Ready since it was made or resumed. Until then, Ready waits for every worker.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_been_ready: bool,
    /// The platform's layers and the cluster's, merged, as they are being served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_session: Option<EffectiveSession>,
    /// Each limit that the platform or the cluster sets or locks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effective_limits: Vec<FieldSource>,
    /// Each field that a QueryDefaults or spec.podTemplate sets or locks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effective_pod_template: Vec<FieldSource>,
    /// What has become of each QueryDefaults that selects the cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defaults: Vec<DefaultsUse>,
    /// The chart's workerImage, from when the cluster's turn to take it comes until it is Ready with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrading_to: Option<String>,
}

impl QueryClusterSpec {
    pub fn autoscaling(&self) -> Option<&Autoscaling> {
        self.workers.as_ref()?.autoscaling.as_ref()
    }

    /// With autoscaling, those that a first query would find.
    pub fn requested_workers(&self) -> usize {
        let fixed = self.workers.as_ref().and_then(|workers| workers.replicas);
        let own = fixed.or(self.autoscaling().map(|autoscaling| autoscaling.workers_for(1, 0) as i32));
        own.into_iter()
            .chain(self.worker_pools.iter().map(|pool| pool.replicas))
            .map(|n| n.max(0) as usize)
            .sum()
    }
}
