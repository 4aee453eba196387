//! Our resources with their spec unparsed. One that does not parse would otherwise end the watch
//! for all of them; this way it is told the field at fault.

use std::borrow::Cow;
use std::marker::PhantomData;

use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use querycluster_config::{Problem, parse_strict};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::MANAGER;

#[derive(Clone, Debug, Deserialize)]
pub struct Raw<K> {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    status: Value,
    #[serde(skip)]
    resource: PhantomData<K>,
}

impl<K: Resource<DynamicType = ()> + Clone + std::fmt::Debug> Raw<K> {
    pub fn parse_spec<Spec: DeserializeOwned>(&self) -> Result<Spec, Problem> {
        parse_strict(&self.spec).map_err(|problem| problem.under("spec"))
    }

    /// A status that is absent counts as an empty one.
    pub fn status<Status: DeserializeOwned + Default>(&self) -> Result<Status, serde_json::Error> {
        Option::<Status>::deserialize(&self.status).map(Option::unwrap_or_default)
    }

    /// Fails with a conflict unless this is still the newest version of the object.
    pub async fn write_status(&self, api: &Api<Self>, status: &impl Serialize) -> kube::Result<()> {
        let object = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": {"resourceVersion": self.resource_version()},
            "status": status,
        });
        api.patch_status(&self.name_any(), &PatchParams::apply(MANAGER).force(), &Patch::Apply(object))
            .await
            .map(drop)
    }
}

impl<K: Resource<DynamicType = ()>> Resource for Raw<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(dynamic: &()) -> Cow<'_, str> {
        K::kind(dynamic)
    }

    fn group(dynamic: &()) -> Cow<'_, str> {
        K::group(dynamic)
    }

    fn version(dynamic: &()) -> Cow<'_, str> {
        K::version(dynamic)
    }

    fn plural(dynamic: &()) -> Cow<'_, str> {
        K::plural(dynamic)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
