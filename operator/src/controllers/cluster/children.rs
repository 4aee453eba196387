//! Writing one child of a cluster. Objects that belong to someone else are never touched.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kube::api::{Patch, PatchParams};
use kube::runtime::reflector::Store;
use kube::{Api, Client, ResourceExt};
use querycluster_config::digest;
use serde::Serialize;

use super::apply_error::{ApplyError, is_rejection};
use crate::model::conditions::{Cause, Reason};
use crate::model::names::MANAGER;
use crate::model::object::{NamespacedObject, Object, is_terminating};
use crate::model::parent::Parent;
use crate::runtime::api;

/// By UID: the digest of what was last applied, and the resulting version. While both still match, the
/// request is skipped.
#[derive(Default)]
pub struct LastApplied(Mutex<HashMap<String, (String, String)>>);

impl LastApplied {
    /// Deleted children stay in the map until it is full. A lost entry costs one no-op request.
    const CAPACITY: usize = 20_000;

    fn matches(&self, child: &impl Object, content_digest: &str) -> bool {
        let entries = self.0.lock().expect("no panic while locked");
        let last = child.uid().and_then(|uid| entries.get(&uid));
        last.is_some_and(|(digest, version)| {
            digest == content_digest && Some(version) == child.resource_version().as_ref()
        })
    }

    fn record(&self, child: &impl Object, content_digest: String) {
        let mut entries = self.0.lock().expect("no panic while locked");
        if entries.len() >= Self::CAPACITY {
            entries.clear();
        }
        let version = child.resource_version().unwrap_or_default();
        entries.insert(child.uid().unwrap_or_default(), (content_digest, version));
    }
}

pub struct Children<'a> {
    pub client: &'a Client,
    pub parent: &'a Parent,
    pub last_applied: &'a LastApplied,
}

impl Children<'_> {
    fn api<K: NamespacedObject>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.parent.namespace)
    }

    pub async fn apply<K: NamespacedObject + Serialize>(
        &self,
        cache: &Store<K>,
        desired: K,
    ) -> Result<Arc<K>, ApplyError> {
        let existing = api::get(self.client, cache, &self.parent.namespace, &desired.name_any()).await?;
        self.server_side_apply(existing, desired, None).await
    }

    /// For a child that was rendered from `existing`. Fails with a conflict if that was stale.
    pub async fn apply_if_unchanged<K: NamespacedObject + Serialize>(
        &self,
        existing: Option<Arc<K>>,
        desired: K,
    ) -> Result<Arc<K>, ApplyError> {
        let version = existing.as_ref().and_then(|existing| existing.resource_version());
        self.server_side_apply(existing, desired, version).await
    }

    async fn server_side_apply<K: NamespacedObject + Serialize>(
        &self,
        existing: Option<Arc<K>>,
        mut desired: K,
        required_version: Option<String>,
    ) -> Result<Arc<K>, ApplyError> {
        let (kind, name) = (K::kind(&()), desired.name_any());
        let content_digest = digest(serde_json::to_vec(&desired).expect("plain data"));
        match existing {
            Some(other) if !self.parent.owns(&*other) => {
                let message = format!(
                    "the {kind} {name:?} exists and is not this cluster's; delete it, or rename the QueryCluster"
                );
                return Err(ApplyError::Rejected(Cause::new(Reason::NameConflict, message)));
            }
            Some(existing) if self.last_applied.matches(&*existing, &content_digest) => return Ok(existing),
            _ => {}
        }
        desired.meta_mut().resource_version = required_version;
        match self.api::<K>().patch(&name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(desired)).await
        {
            Ok(child) => {
                self.last_applied.record(&child, content_digest);
                Ok(Arc::new(child))
            }
            Err(kube::Error::Api(status)) if is_rejection(&status) => {
                let message = format!("Kubernetes refused the {kind} {name:?}: {}", status.message);
                Err(ApplyError::Rejected(Cause::invalid_spec(message)))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// A merge patch, for a child that cannot be applied in full.
    pub async fn patch<K: NamespacedObject>(
        &self,
        child: &K,
        mut fields: serde_json::Value,
    ) -> kube::Result<()> {
        fields["metadata"]["uid"] = child.uid().into();
        let (name, patch) = (child.name_any(), Patch::Merge(fields));
        api::ignore_not_found(self.api::<K>().patch(&name, &PatchParams::default(), &patch).await)
    }

    pub async fn delete<K: NamespacedObject>(&self, child: &K) -> kube::Result<()> {
        if !self.parent.owns(child) || is_terminating(child) {
            return Ok(());
        }
        api::delete(&self.api(), child).await
    }
}
