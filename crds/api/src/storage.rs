use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    CSIVolumeSource, ConfigMapVolumeSource, HostPathVolumeSource, NFSVolumeSource,
    PersistentVolumeClaimVolumeSource,
};
use querycluster_config::{Problem, Storage, parse_location, scalars};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A place that SQL may touch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.url.matches('^(file:///|(s3a?|gs|az|abfss?)://[^/])')",
        "fieldPath": ".url",
        "message": "must start with file:///, s3://, gs:// or az://",
    },
    {
        "rule": "!has(self.volume) || self.url.startsWith('file:')",
        "fieldPath": ".volume",
        "message": "only file:/// storage has a volume",
    },
]))]
pub struct StorageSpec {
    /// Names this entry in messages.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The root: file:///path, s3://bucket/path, gs://bucket/path or az://container/path.
    #[schemars(length(max = 1024))]
    pub url: String,
    /// Options of the store's client, such as endpoint and region. Not for secrets.
    #[serde(default, deserialize_with = "scalars::deserialize", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "scalars::schema")]
    pub options: BTreeMap<String, String>,
    /// A Secret with the store's keys, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    /// Absent: the pod's cloud identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(crate::pods::OBJECT_NAME))]
    pub credentials_secret: Option<String>,
    /// Lets COPY write here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writable: bool,
    /// What to mount at the url's path in coordinators and workers. `querycluster local` ignores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume: Option<StorageVolume>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.persistentVolumeClaim), has(self.nfs), has(self.hostPath), has(self.csi), has(self.configMap)].exists_one(given, given)",
    "message": "give exactly one of persistentVolumeClaim, nfs, hostPath, csi and configMap",
}]))]
pub struct StorageVolume {
    /// A claim that every pod can mount: on several nodes, ReadOnlyMany or ReadWriteMany.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persistent_volume_claim: Option<PersistentVolumeClaimVolumeSource>,
    /// An NFS export. The restricted Pod Security level does not allow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nfs: Option<NFSVolumeSource>,
    /// A directory of the node. The baseline Pod Security level does not allow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_path: Option<HostPathVolumeSource>,
    /// An inline volume of a CSI driver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub csi: Option<CSIVolumeSource>,
    /// A ConfigMap whose keys are small files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<ConfigMapVolumeSource>,
}

impl StorageSpec {
    pub fn definition(&self) -> Result<Storage, Problem> {
        Ok(Storage {
            name: self.name.clone(),
            url: parse_location(&self.url).map_err(|why| Problem::new("url", why))?,
            options: self.options.clone(),
            credentials_secret: self.credentials_secret.clone(),
            writable: self.writable,
            copied_to_each_pod: self.volume.as_ref().is_some_and(|volume| volume.config_map.is_some()),
        })
    }
}
