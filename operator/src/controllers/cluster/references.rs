//! The objects that a spec names. A pod that lacks one would hang, so they are checked first.

use querycluster_api::QueryClusterSpec;

#[derive(Clone, Copy, Debug)]
pub enum ReferenceKind {
    ConfigMap,
    PersistentVolumeClaim,
    Secret,
    ServiceAccount,
}

pub struct Reference {
    /// The field of the spec.
    pub path: String,
    pub kind: ReferenceKind,
    pub name: String,
}

pub fn references(spec: &QueryClusterSpec) -> Vec<Reference> {
    use ReferenceKind::{ConfigMap, PersistentVolumeClaim, Secret, ServiceAccount};

    let mut references = Vec::new();
    let mut add = |kind, path: &str, name: Option<&String>| {
        references.extend(name.map(|name| Reference { path: path.to_owned(), kind, name: name.clone() }));
    };
    add(ServiceAccount, "spec.serviceAccountName", spec.service_account_name.as_ref());
    add(Secret, "spec.tls.secretName", spec.tls.as_ref().map(|tls| &tls.secret_name));
    for (index, catalog) in spec.catalogs.iter().enumerate() {
        add(
            Secret,
            &format!("spec.catalogs[{index}].credentialsSecret"),
            catalog.credentials_secret.as_ref(),
        );
    }
    for (index, storage) in spec.storage.iter().enumerate() {
        let path = |field| format!("spec.storage[{index}].{field}");
        add(Secret, &path("credentialsSecret"), storage.credentials_secret.as_ref());
        let Some(volume) = &storage.volume else { continue };
        let claim = volume.persistent_volume_claim.as_ref().map(|claim| &claim.claim_name);
        add(PersistentVolumeClaim, &path("volume.persistentVolumeClaim"), claim);
        let map = volume.config_map.as_ref().filter(|map| map.optional != Some(true)).map(|map| &map.name);
        add(ConfigMap, &path("volume.configMap"), map);
    }
    references
}
