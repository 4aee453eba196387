//! The volumes and Secrets that `spec.storage` and `spec.catalogs` need in a pod.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use k8s_openapi::api::core::v1::{SecretVolumeSource, Volume, VolumeMount};
use querycluster_api::{QueryClusterSpec, StorageVolume};
use querycluster_config::{Problem, digest};

use super::pod_builder::PodFormat;

pub(super) const STATE_DIR: &str = "/var/lib/querycluster";
pub(super) const CREDENTIALS_DIR: &str = "/var/lib/querycluster/credentials";
const PROGRAM_DIR: &str = "/usr/local/bin";

/// Leaves out the entries' names and order, since changing those needs no restart.
pub(super) fn revision_inputs(
    spec: &QueryClusterSpec,
) -> (BTreeMap<&str, (&StorageVolume, bool)>, BTreeSet<&str>) {
    let volumes = spec.storage.iter().filter_map(|storage| {
        Some((storage.url.trim_end_matches('/'), (storage.volume.as_ref()?, storage.writable)))
    });
    (volumes.collect(), secrets(spec, true).collect())
}

fn secrets(spec: &QueryClusterSpec, with_catalogs: bool) -> impl Iterator<Item = &str> {
    let catalogs =
        spec.catalogs.iter().filter(move |_| with_catalogs).map(|catalog| &catalog.credentials_secret);
    spec.storage
        .iter()
        .map(|storage| &storage.credentials_secret)
        .chain(catalogs)
        .filter_map(Option::as_deref)
}

/// In the order of their paths. Only a coordinator talks to catalogs.
pub(super) fn storage_volumes(
    spec: &QueryClusterSpec,
    format: PodFormat,
    is_coordinator: bool,
) -> Result<Vec<(Volume, VolumeMount)>, Problem> {
    let mut mounts = BTreeMap::new();
    for secret in secrets(spec, is_coordinator) {
        // Only an optional volume is emptied when its Secret is deleted.
        let secret_source = SecretVolumeSource {
            secret_name: Some(secret.to_owned()),
            optional: (format != PodFormat::First).then_some(true),
            ..Default::default()
        };
        mounts.insert(
            format!("{CREDENTIALS_DIR}/{secret}"),
            (Volume { secret: Some(secret_source), ..Default::default() }, false),
        );
    }
    for (index, storage) in spec.storage.iter().enumerate() {
        if let Some(StorageVolume { persistent_volume_claim, nfs, host_path, csi, config_map }) =
            storage.volume.clone()
        {
            let path = storage
                .definition()
                .and_then(|storage| mount_path(storage.url.to_file_path().ok().as_deref()));
            let volume =
                Volume { persistent_volume_claim, nfs, host_path, csi, config_map, ..Default::default() };
            mounts.insert(
                path.map_err(|problem| problem.under(&format!("spec.storage[{index}]")))?,
                (volume, storage.writable),
            );
        }
    }
    let mount = |(mount_path, (volume, writable)): (String, (Volume, bool))| {
        // Named for its source: the kubelet hangs on a pod that has one claim as two volumes.
        let name = format!("storage-{}", &digest(serde_json::to_vec(&volume).expect("plain data"))[..8]);
        let mount =
            VolumeMount { name: name.clone(), mount_path, read_only: Some(!writable), ..Default::default() };
        (Volume { name, ..volume }, mount)
    };
    Ok(mounts.into_iter().map(mount).collect())
}

fn mount_path(path: Option<&Path>) -> Result<String, Problem> {
    let path = path.ok_or_else(|| Problem::new("volume", "only file:/// storage has a volume"))?;
    if [STATE_DIR, PROGRAM_DIR].iter().any(|own| Path::new(own).starts_with(path) || path.starts_with(own)) {
        return Err(Problem::new(
            "url",
            format!("a volume at {} would hide the pod's own files; try file:///data", path.display()),
        ));
    }
    Ok(path.to_string_lossy().trim_end_matches('/').to_owned())
}
