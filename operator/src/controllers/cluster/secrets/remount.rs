//! Gets a changed Secret into running pods at once. The kubelet rewrites a Secret's volume when its pod
//! changes, and otherwise only about once a minute.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use querycluster_config::digest;
use serde_json::{Value, json};

use crate::model::names::is_valid_name;

/// A digest of the versions of the Secrets that a pod mounts.
const SECRETS_ANNOTATION: &str = "querycluster.dev/secrets";

pub fn mounted_secrets(pod: &Pod) -> impl Iterator<Item = String> {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes
        .filter_map(|volume| volume.secret.as_ref()?.secret_name.clone())
        .filter(|name| is_valid_name(name))
}

/// A merge patch for the pod, if one of its Secrets has changed.
pub fn patch(pod: &Pod, secrets: &BTreeMap<String, Arc<Secret>>) -> Option<Value> {
    let versions: Vec<_> = mounted_secrets(pod).map(|name| secrets.get(&name)?.resource_version()).collect();
    let versions = digest(json!(versions).to_string());
    (pod.annotations().get(SECRETS_ANNOTATION) != Some(&versions))
        .then(|| json!({"metadata": {"annotations": {SECRETS_ANNOTATION: versions}}}))
}
