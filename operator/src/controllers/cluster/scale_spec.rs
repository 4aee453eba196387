//! The fields of a spec that scaling needs. They are parsed on their own, so that scaling and `suspend`
//! work while the rest of the spec is invalid.

use querycluster_api::Autoscaling;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScaleSpec {
    pub suspend: bool,
    pub disruption_budgets: Option<bool>,
    pub coordinator: GroupScale,
    pub workers: Option<GroupScale>,
    pub worker_pools: Vec<GroupScale>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GroupScale {
    pub name: String,
    pub replicas: Option<usize>,
    pub autoscaling: Option<Autoscaling>,
}

impl ScaleSpec {
    pub fn parse(spec: &serde_json::Value) -> serde_json::Result<Self> {
        Option::deserialize(spec).map(Option::unwrap_or_default)
    }
}
