//! The objects that a spec names. A pod that lacks one would only hang, so they are looked for first.

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Secret, ServiceAccount};
use kube::{Api, Client};
use querycluster_api::QueryClusterSpec;

use super::children::Child;
use crate::model::conditions::{Cause, Reason};
use crate::model::names::is_valid_name;

pub async fn first_missing(
    client: &Client,
    namespace: &str,
    spec: &QueryClusterSpec,
) -> kube::Result<Option<Cause>> {
    let mut finder = Finder { client, namespace, missing: None };
    finder.expect::<ServiceAccount>("spec.serviceAccountName", spec.service_account_name.as_ref()).await?;
    finder.expect::<Secret>("spec.tls.secretName", spec.tls.as_ref().map(|tls| &tls.secret_name)).await?;
    for (index, storage) in spec.storage.iter().enumerate() {
        let path = |field| format!("spec.storage[{index}].{field}");
        finder.expect::<Secret>(&path("credentialsSecret"), storage.credentials_secret.as_ref()).await?;
        let Some(volume) = &storage.volume else { continue };
        let claim = volume.persistent_volume_claim.as_ref().map(|claim| &claim.claim_name);
        finder.expect::<PersistentVolumeClaim>(&path("volume.persistentVolumeClaim"), claim).await?;
        let map = volume.config_map.as_ref().filter(|map| map.optional != Some(true)).map(|map| &map.name);
        finder.expect::<ConfigMap>(&path("volume.configMap"), map).await?;
    }
    Ok(finder.missing)
}

struct Finder<'a> {
    client: &'a Client,
    namespace: &'a str,
    missing: Option<Cause>,
}

impl Finder<'_> {
    async fn expect<K: Child>(&mut self, path: &str, name: Option<&String>) -> kube::Result<()> {
        let Some(name) = name.filter(|_| self.missing.is_none()) else { return Ok(()) };
        let api = Api::<K>::namespaced(self.client.clone(), self.namespace);
        if !is_valid_name(name) || api.get_metadata_opt(name).await?.is_none() {
            let message =
                format!("{path}: there is no {} {name:?} in the namespace {}", K::kind(&()), self.namespace);
            self.missing = Some(Cause::new(Reason::MissingReference, message));
        }
        Ok(())
    }
}
