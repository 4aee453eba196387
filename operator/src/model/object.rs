//! Shorthand for kube's trait bounds, and readers for any object's metadata.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::{Resource, ResourceExt};
use querycluster_config::wire::{COMPONENT_LABEL, REVISION_LABEL};
use serde::de::DeserializeOwned;

pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Object for K {}

pub trait NamespacedObject: Object + Resource<Scope = NamespaceResourceScope> {}

impl<K: Object + Resource<Scope = NamespaceResourceScope>> NamespacedObject for K {}

pub fn is_terminating(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

pub fn has_label(object: &impl Resource, label: &str, value: &str) -> bool {
    object.labels().get(label).is_some_and(|own| own == value)
}

pub fn has_component(object: &impl Resource, component: &str) -> bool {
    has_label(object, COMPONENT_LABEL, component)
}

pub fn revision_of(object: &impl Resource) -> String {
    object.labels().get(REVISION_LABEL).cloned().unwrap_or_default()
}
