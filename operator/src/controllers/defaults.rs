//! QueryDefaults: their `Valid` condition, and which of them a cluster gets.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::{Api, Client, ResourceExt};
use querycluster_api::{QueryDefaults, QueryDefaultsSpec, QueryDefaultsStatus};
use querycluster_config::Problem;

use crate::model::conditions::{Cause, ConditionState, Reason};
use crate::model::raw::Raw;
use crate::runtime::api::write_status;
use crate::runtime::cache::GlobalCaches;
use crate::runtime::queue::WorkQueue;

pub async fn run(client: &Client, platform: &GlobalCaches, queue: WorkQueue<Raw<QueryDefaults>>) {
    let client = client.clone();
    queue.run(platform.defaults.clone(), move |defaults| reconcile(client.clone(), defaults)).await;
}

async fn reconcile(client: Client, defaults: Arc<Raw<QueryDefaults>>) -> anyhow::Result<Action> {
    let checked =
        defaults.parse_spec::<QueryDefaultsSpec>().and_then(|spec| spec.validate(&defaults.name_any()));
    let finding = match checked {
        Ok(()) => ConditionState::new(
            "Valid",
            true,
            Cause::new(Reason::Valid, "each cluster checks the names for itself"),
        ),
        Err(problem) => ConditionState::new("Valid", false, Cause::new(Reason::InvalidSpec, problem)),
    };
    let earlier: QueryDefaultsStatus = defaults.status().unwrap_or_default();
    let conditions =
        vec![finding.to_condition(&earlier.conditions, defaults.metadata.generation, Timestamp::now())];
    if conditions != earlier.conditions {
        write_status(&Api::all(client), &*defaults, &QueryDefaultsStatus { conditions }).await?;
    }
    Ok(Action::await_change())
}

/// A broken one is a problem for the clusters that it selects, which must not run without its
/// locks, and for no others.
pub fn for_namespace(
    platform: &GlobalCaches,
    labels: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, QueryDefaultsSpec>, Problem> {
    let mut specs = BTreeMap::new();
    let mut all = platform.defaults.state();
    all.sort_by_key(|defaults| defaults.name_any());
    for defaults in all {
        let namespace_selector =
            serde_json::from_value(defaults.spec["namespaceSelector"].clone()).unwrap_or_default();
        if (QueryDefaultsSpec { namespace_selector, ..Default::default() }).applies_to(labels) != Ok(false) {
            let name = defaults.name_any();
            let locate = |problem: Problem| {
                Problem::new(format!("QueryDefaults/{name} {}", problem.path), problem.message)
            };
            specs.insert(name.clone(), defaults.parse_spec().map_err(locate)?);
        }
    }
    Ok(specs)
}
