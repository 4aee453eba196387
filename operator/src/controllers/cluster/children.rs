//! Reading, applying and deleting a cluster's children.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use k8s_openapi::NamespaceResourceScope;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, Resource, ResourceExt};
use querycluster_config::digest;
use serde::Serialize;

use crate::model::conditions::{Cause, Reason};
use crate::model::names::MANAGER;
use crate::model::object::Object;
use crate::model::parent::Parent;

pub trait Child: Object + Serialize + Resource<Scope = NamespaceResourceScope> {}

impl<K: Object + Serialize + Resource<Scope = NamespaceResourceScope>> Child for K {}

pub enum Failure {
    /// Trying again will not help until somebody acts, so it goes in the status.
    Refused(Cause),
    Api(kube::Error),
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

/// By UID: what was last applied to a child, and the version that resulted. While both still hold,
/// the request is saved.
#[derive(Default)]
pub struct Applied(Mutex<HashMap<String, (String, String)>>);

impl Applied {
    /// Deleted children stay in the map. Forgetting costs one request that changes nothing.
    const CAPACITY: usize = 20_000;

    fn holds(&self, child: &impl Object, wanted: &str) -> bool {
        let applied = self.0.lock().expect("no panic while locked");
        let last = child.uid().and_then(|uid| applied.get(&uid));
        last.is_some_and(|(digest, version)| {
            digest == wanted && Some(version) == child.resource_version().as_ref()
        })
    }

    fn note(&self, child: &impl Object, wanted: String) {
        let mut applied = self.0.lock().expect("no panic while locked");
        if applied.len() >= Self::CAPACITY {
            applied.clear();
        }
        applied
            .insert(child.uid().unwrap_or_default(), (wanted, child.resource_version().unwrap_or_default()));
    }
}

pub struct Children<'a> {
    pub client: &'a Client,
    pub parent: &'a Parent,
    pub applied: &'a Applied,
}

impl Children<'_> {
    fn api<K: Child>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.parent.namespace)
    }

    /// The cache has only objects with our label, so for the rest the API server is asked.
    pub async fn existing<K: Child>(&self, cache: &Store<K>, name: &str) -> Result<Option<Arc<K>>, Failure> {
        let found = match cache.get(&ObjectRef::new(name).within(&self.parent.namespace)) {
            Some(cached) => Some(cached),
            None => self.api().get_opt(name).await?.map(Arc::new),
        };
        match found {
            Some(other) if !self.parent.owns(&*other) => Err(Failure::Refused(Cause::new(
                Reason::NameConflict,
                format!(
                    "the {} {name:?} exists and is not this cluster's; delete it, or rename the QueryCluster",
                    K::kind(&())
                ),
            ))),
            found => Ok(found),
        }
    }

    pub async fn apply<K: Child>(&self, cache: &Store<K>, wanted: K) -> Result<Arc<K>, Failure> {
        let existing = self.existing(cache, &wanted.name_any()).await?;
        self.apply_over(existing, wanted, false).await
    }

    /// For a child whose content depends on `existing`: it fails with a conflict if that was stale.
    pub async fn apply_derived<K: Child>(
        &self,
        existing: Option<Arc<K>>,
        wanted: K,
    ) -> Result<Arc<K>, Failure> {
        self.apply_over(existing, wanted, true).await
    }

    async fn apply_over<K: Child>(
        &self,
        existing: Option<Arc<K>>,
        mut wanted: K,
        derived: bool,
    ) -> Result<Arc<K>, Failure> {
        let content = digest(serde_json::to_vec(&wanted).expect("plain data"));
        match existing {
            Some(existing) if self.applied.holds(&*existing, &content) => return Ok(existing),
            Some(existing) if derived => wanted.meta_mut().resource_version = existing.resource_version(),
            _ => {}
        }
        let name = wanted.name_any();
        match self.api().patch(&name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(wanted)).await {
            Ok::<K, _>(child) => {
                self.applied.note(&child, content);
                Ok(Arc::new(child))
            }
            // Server-side apply answers 500 to an object that does not fit its schema.
            Err(kube::Error::Api(status))
                if [400, 403, 413, 422].contains(&status.code)
                    || status.message.contains("typed patch object") =>
            {
                let message = format!("Kubernetes refused the {} {name:?}: {}", K::kind(&()), status.message);
                Err(Failure::Refused(Cause::new(Reason::InvalidSpec, message)))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// For a child that the spec cannot be applied to as a whole.
    pub async fn amend<K: Child>(&self, child: &K, mut fields: serde_json::Value) -> kube::Result<()> {
        fields["metadata"]["uid"] = child.uid().into();
        match self.api::<K>().patch(&child.name_any(), &PatchParams::default(), &Patch::Merge(fields)).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            patched => patched.map(drop),
        }
    }

    pub async fn delete<K: Child>(&self, child: &K) -> kube::Result<()> {
        if !self.parent.owns(child) || child.meta().deletion_timestamp.is_some() {
            return Ok(());
        }
        let only_this = DeleteParams::background()
            .preconditions(Preconditions { uid: child.uid(), resource_version: None });
        match self.api::<K>().delete(&child.name_any(), &only_this).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => deleted.map(drop),
        }
    }
}
