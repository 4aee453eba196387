//! The QueryDefaults controller. There are no children, so it only validates and writes the status.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::{Api, Client, ResourceExt};
use querycluster_api::{QueryDefaults, QueryDefaultsSpec, QueryDefaultsStatus};

use crate::model::conditions::{Cause, ConditionState, Reason};
use crate::model::raw::Raw;
use crate::runtime::api;
use crate::runtime::cache::GlobalCaches;
use crate::runtime::queue::WorkQueue;

pub async fn run(client: &Client, global: &GlobalCaches, queue: WorkQueue<Raw<QueryDefaults>>) {
    let client = client.clone();
    queue.run(global.defaults.clone(), move |defaults| reconcile(client.clone(), defaults)).await;
}

async fn reconcile(client: Client, defaults: Arc<Raw<QueryDefaults>>) -> anyhow::Result<Action> {
    let previous: QueryDefaultsStatus = defaults.status().unwrap_or_default();
    let valid = validate(&defaults).to_condition(
        &previous.conditions,
        defaults.metadata.generation,
        Timestamp::now(),
    );
    let status = QueryDefaultsStatus { conditions: vec![valid] };
    if status != previous {
        api::write_status(&Api::all(client), &*defaults, &status).await?;
    }
    Ok(Action::await_change())
}

fn validate(defaults: &Raw<QueryDefaults>) -> ConditionState {
    match defaults.parse_spec::<QueryDefaultsSpec>().and_then(|spec| spec.validate(&defaults.name_any())) {
        Ok(()) => ConditionState::new(
            "Valid",
            true,
            Cause::new(Reason::Valid, "each cluster checks the names for itself"),
        ),
        Err(problem) => ConditionState::new("Valid", false, Cause::invalid_spec(problem)),
    }
}
