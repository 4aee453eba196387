//! Certificates in pods. They are named in variables, which an older image ignores.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{KeyToPath, Pod, SecretVolumeSource, Volume, VolumeMount};
use querycluster_api::Tls;
use querycluster_config::wire::{AUTHORITY_KEY, CERTIFICATE_KEY, INTERNAL_NAME, PRIVATE_KEY_KEY};

use super::mounts::OWN_DIR;
use super::{COORDINATOR, Parent, PodBuilder};
use crate::causes::is_ready;

/// Of the Secret that holds the cluster's authority.
pub const MUTUAL_TLS_SUFFIX: &str = "qc-mutual-tls";
const CLIENT_PORTS_VOLUME: &str = "querycluster-tls";

pub(super) fn add_mutual_tls(pod: &mut PodBuilder, parent: &Parent) {
    let dir = mount_own(pod, parent, &[AUTHORITY_KEY, CERTIFICATE_KEY, PRIVATE_KEY_KEY]);
    pod.text_env("QC_MUTUAL_TLS_DIR", &dir);
}

pub(super) fn secure_client_ports(pod: &mut PodBuilder, tls: &Tls) {
    // Only an optional volume is emptied when its Secret is deleted.
    let secret = SecretVolumeSource {
        secret_name: Some(tls.secret_name.clone()),
        optional: Some(true),
        ..Default::default()
    };
    let dir = mount(pod, CLIENT_PORTS_VOLUME, secret);
    pod.text_env("QC_TLS_DIR", &dir);
    let container = pod.container();
    for probe in container.readiness_probe.iter_mut().chain(&mut container.liveness_probe) {
        probe.http_get.get_or_insert_default().scheme = Some("HTTPS".to_owned());
    }
}

/// Lets `qc` check the coordinator, whatever names and issuer the clients' certificate has.
pub fn trust_the_cluster(pod: &mut PodBuilder, parent: &Parent) {
    let dir = mount_own(pod, parent, &[AUTHORITY_KEY]);
    pod.text_env("QC_CA_CERT", &format!("{dir}/{AUTHORITY_KEY}"));
    pod.text_env("QC_TLS_SERVER_NAME", INTERNAL_NAME);
}

fn mount_own(pod: &mut PodBuilder, parent: &Parent, keys: &[&str]) -> String {
    let item = |key: &&str| KeyToPath { key: (*key).to_owned(), path: (*key).to_owned(), mode: None };
    let (secret_name, items) =
        (Some(parent.child_name(MUTUAL_TLS_SUFFIX)), Some(keys.iter().map(item).collect()));
    mount(pod, "querycluster-mutual-tls", SecretVolumeSource { secret_name, items, ..Default::default() })
}

/// Returns the directory.
fn mount(pod: &mut PodBuilder, name: &str, secret: SecretVolumeSource) -> String {
    let (name, dir) = (name.to_owned(), format!("{OWN_DIR}/{name}"));
    pod.mount(
        Volume { name: name.clone(), secret: Some(secret), ..Default::default() },
        VolumeMount { name, mount_path: dir.clone(), read_only: Some(true), ..Default::default() },
    );
    dir
}

pub fn has_tls(coordinator: &Pod) -> bool {
    let mut volumes = coordinator.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    volumes.any(|volume| volume.name == CLIENT_PORTS_VOLUME)
}

/// Whether a client that connects now meets TLS. While an edit is refused, that is not what the spec says.
pub fn cluster_has_tls(pods: &[Arc<Pod>], in_spec: bool) -> bool {
    let mut serving =
        pods.iter().filter(|pod| super::has_component(&***pod, COORDINATOR) && is_ready(pod)).peekable();
    if serving.peek().is_none() { in_spec } else { serving.any(|pod| has_tls(pod)) }
}
