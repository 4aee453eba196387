//! A cluster's image and revision.

use querycluster_api::QueryClusterSpec;
use querycluster_config::digest;

use super::volumes;
use crate::model::parent::Parent;

pub fn image<'a>(spec: &'a QueryClusterSpec, default: &'a str) -> &'a str {
    spec.image.as_deref().unwrap_or(default)
}

/// Identifies what a coordinator and its workers must have in common: their program and plugins, and the files
/// that they see. The cluster's name keeps two clusters' Deployments from ever sharing a name.
pub fn revision(parent: &Parent, spec: &QueryClusterSpec, image: &str) -> String {
    let inputs = (&parent.cluster, image, volumes::revision_inputs(spec));
    let mut bytes = serde_json::to_vec(&inputs).expect("plain data");
    bytes.extend(spec.plugins.iter().flat_map(|plugin| serde_json::to_vec(plugin).expect("plain data")));
    digest(bytes)[..8].to_owned()
}
