//! The owner of rendered objects, from which they get their names, labels and owner reference.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use querycluster_config::wire::{CLUSTER_LABEL, COMPONENT_LABEL, FLIGHT_PORT};

use crate::model::names::{MANAGED_BY_LABEL, MANAGER};
use crate::model::object::Object;

/// A QueryCluster, or a QueryJob or QuerySchedule that runs on `cluster`.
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
        label_map([(CLUSTER_LABEL, self.cluster.as_str()), (COMPONENT_LABEL, component)])
    }

    pub fn labels(&self, component: &str) -> BTreeMap<String, String> {
        let mut labels = self.selector(component);
        labels.extend(label_map([("app.kubernetes.io/name", "querycluster"), (MANAGED_BY_LABEL, MANAGER)]));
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

pub fn label_map<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
