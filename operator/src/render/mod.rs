//! From a spec to the objects that it stands for. Everything here is pure.

mod access;
mod budgets;
mod mounts;
mod plugins;
mod pod;
mod tls;
mod workloads;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use querycluster_api::QueryClusterSpec;
use querycluster_config::digest;
use querycluster_config::wire::{CLUSTER_LABEL, COMPONENT_LABEL, FLIGHT_PORT, REVISION_LABEL};

pub use self::access::{Access, access, secret, service};
pub use self::budgets::budget;
pub use self::pod::{CONTAINER, PodBuilder, field_env};
pub use self::tls::{MUTUAL_TLS_SUFFIX, cluster_has_tls, has_tls, trust_the_cluster};
pub use self::workloads::{MAIN_POOL, POOL_LABEL, PodFormat, TEMPLATE_ANNOTATION, deployments};
use crate::MANAGER;
use crate::control::Object;

pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const JOB_LABEL: &str = "querycluster.dev/job";
pub const ADMIN_SUFFIX: &str = "admin";
pub const COORDINATOR: &str = "coordinator";
pub const WORKER: &str = "worker";

/// The resource that children belong to.
#[derive(Clone, Debug, Default)]
pub struct Parent {
    pub cluster: String,
    pub namespace: String,
    pub owner: OwnerReference,
}

impl Parent {
    pub fn new(owner: &impl Object, cluster: &str) -> Self {
        Self {
            cluster: cluster.to_owned(),
            namespace: owner.namespace().unwrap_or_default(),
            owner: OwnerReference {
                block_owner_deletion: Some(true),
                ..owner.controller_owner_ref(&()).expect("a stored object has a name and a UID")
            },
        }
    }

    pub fn owns(&self, child: &impl Object) -> bool {
        child.owner_references().iter().any(|owner| owner.uid == self.owner.uid)
    }

    pub fn child_name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.cluster)
    }

    pub fn endpoint(&self, has_tls: bool) -> String {
        let scheme = if has_tls { "grpc+tls" } else { "grpc" };
        format!("{scheme}://{}.{}.svc:{FLIGHT_PORT}", self.cluster, self.namespace)
    }

    pub fn selector(&self, component: &str) -> BTreeMap<String, String> {
        pairs([(CLUSTER_LABEL, self.cluster.as_str()), (COMPONENT_LABEL, component)])
    }

    pub fn labels(&self, component: &str) -> BTreeMap<String, String> {
        let mut labels = self.selector(component);
        labels.extend(pairs([("app.kubernetes.io/name", "querycluster"), (MANAGED_BY_LABEL, MANAGER)]));
        labels
    }

    pub fn metadata(&self, name: String, component: &str) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            namespace: Some(self.namespace.clone()),
            labels: Some(self.labels(component)),
            owner_references: Some(vec![self.owner.clone()]),
            ..Default::default()
        }
    }
}

pub fn pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

pub fn has_component(object: &impl ResourceExt, component: &str) -> bool {
    object.labels().get(COMPONENT_LABEL).is_some_and(|own| own == component)
}

pub fn revision_of(object: &impl ResourceExt) -> String {
    object.labels().get(REVISION_LABEL).cloned().unwrap_or_default()
}

pub fn image<'a>(spec: &'a QueryClusterSpec, default: &'a str) -> &'a str {
    spec.image.as_deref().unwrap_or(default)
}

/// Identifies what a coordinator and its workers must have in common: their program and plugins, and the files
/// that they see. The cluster's name keeps two clusters' Deployments from ever sharing a name.
pub fn revision(parent: &Parent, spec: &QueryClusterSpec, image: &str) -> String {
    let identity = (&parent.cluster, image, mounts::identity(spec));
    let mut bytes = serde_json::to_vec(&identity).expect("plain data");
    bytes.extend(spec.plugins.iter().flat_map(|plugin| serde_json::to_vec(plugin).expect("plain data")));
    digest(bytes)[..8].to_owned()
}
