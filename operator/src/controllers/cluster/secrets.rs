//! Tokens and certificates. None of this waits for a valid spec, so whatever is taken away goes at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, ResourceExt};
use querycluster_config::wire::{ROSTER_KEY, ROSTER_SUFFIX, TOKEN_KEY};
use querycluster_config::{Roster, User, digest};
use serde_json::json;

use super::authority::{self, Data};
use super::children::{Children, Failure};
use crate::model::conditions::{Cause, Reason};
use crate::model::names::{ADMIN_SUFFIX, JOB_LABEL, MUTUAL_TLS_SUFFIX, is_valid_name};
use crate::resources;

/// A digest of the versions of the Secrets that a pod mounts.
const SECRETS_ANNOTATION: &str = "querycluster.dev/secrets";
const READS_AT_ONCE: usize = 16;

pub struct Secrets<'a> {
    pub children: &'a Children<'a>,
    pub cache: &'a Store<Secret>,
}

impl Secrets<'_> {
    /// Returns why some users cannot connect, if so.
    pub async fn converge(&self, users: &[User], pods: &[Arc<Pod>]) -> Result<Option<Cause>, Failure> {
        let admin = self.derive(ADMIN_SUFFIX, |mut stored| {
            let token = stored.remove(TOKEN_KEY).filter(|token| !token.trim_ascii().is_empty());
            [(TOKEN_KEY.to_owned(), token.unwrap_or_else(|| random_key().into()))].into()
        });
        let admin = admin.await?;
        let sources = users.iter().filter_map(|user| Some(user.auth.as_ref()?.token.secret_name.clone()));
        let tokens = self.read(sources.collect()).await?;
        let mut problems = Vec::new();
        let roster = self.derive(ROSTER_SUFFIX, |stored| {
            let earlier = stored.get(ROSTER_KEY).and_then(|json| serde_json::from_slice::<Roster>(json).ok());
            let signing_key = earlier.map_or_else(random_key, |earlier| earlier.signing_key);
            let roster;
            (roster, problems) = Roster::new(signing_key, users, value(&admin, TOKEN_KEY), |source| {
                value(tokens.get(&source.secret_name)?, source.key())
            });
            [(ROSTER_KEY.to_owned(), serde_json::to_vec(&roster).expect("plain data"))].into()
        });
        roster.await?;
        let renew =
            |stored| authority::kept_current(stored, Timestamp::now()).expect("the parameters are fixed");
        self.derive(MUTUAL_TLS_SUFFIX, renew).await?;
        self.refresh_mounts(pods).await?;
        let message = problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        Ok((!problems.is_empty()).then(|| Cause::new(Reason::MissingReference, message)))
    }

    async fn derive(&self, suffix: &str, next: impl FnOnce(Data) -> Data) -> Result<Arc<Secret>, Failure> {
        let parent = self.children.parent;
        let existing = self.children.existing(self.cache, &parent.child_name(suffix)).await?;
        let stored = existing.iter().flat_map(|secret| secret.data.iter().flatten());
        let data = next(stored.map(|(key, value)| (key.clone(), value.0.clone())).collect());
        self.children.apply_derived(existing, resources::secret(parent, suffix, data)).await
    }

    /// Those that exist. Only our own are cached.
    async fn read(&self, names: BTreeSet<String>) -> kube::Result<BTreeMap<String, Arc<Secret>>> {
        let namespace = &self.children.parent.namespace;
        let api = &Api::<Secret>::namespaced(self.children.client.clone(), namespace);
        let read = |name: String| async move {
            let secret = match self.cache.get(&ObjectRef::new(&name).within(namespace)) {
                None => api.get_opt(&name).await?.map(Arc::new),
                cached => cached,
            };
            Ok::<_, kube::Error>(secret.map(|secret| (name, secret)))
        };
        let found: Vec<_> =
            stream::iter(names).map(read).buffer_unordered(READS_AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The kubelet rewrites a Secret's volume when its pod changes, and otherwise about once a minute.
    async fn refresh_mounts(&self, pods: &[Arc<Pod>]) -> kube::Result<()> {
        let is_server = |pod: &&Arc<Pod>| {
            !pod.labels().contains_key(JOB_LABEL) && pod.metadata.deletion_timestamp.is_none()
        };
        let pods: Vec<_> = pods.iter().filter(is_server).collect();
        let secrets = self.read(pods.iter().flat_map(|pod| mounted(pod)).collect()).await?;
        let api = Api::<Pod>::namespaced(self.children.client.clone(), &self.children.parent.namespace);
        for pod in pods {
            let versions: Vec<_> = mounted(pod).map(|name| secrets.get(&name)?.resource_version()).collect();
            let versions = digest(json!(versions).to_string());
            if pod.annotations().get(SECRETS_ANNOTATION) == Some(&versions) {
                continue;
            }
            let patch = Patch::Merge(json!({"metadata": {"annotations": {SECRETS_ANNOTATION: versions}}}));
            match api.patch_metadata(&pod.name_any(), &PatchParams::default(), &patch).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                patched => drop(patched?),
            }
        }
        Ok(())
    }
}

fn mounted(pod: &Pod) -> impl Iterator<Item = String> {
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let names = volumes.filter_map(|volume| volume.secret.as_ref()?.secret_name.clone());
    names.filter(|name| is_valid_name(name))
}

pub fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

fn random_key() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}
