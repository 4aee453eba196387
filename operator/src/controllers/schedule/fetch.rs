//! Step 1: read a snapshot from the API server. A stale cache could show neither a job nor the status
//! that records it, and the job would then run twice.

use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use querycluster_api::QuerySchedule;

use super::snapshot::Snapshot;
use crate::model::names::SCHEDULE_LABEL;
use crate::model::object::is_terminating;
use crate::model::raw::Raw;

/// Absent if the schedule is gone or going.
pub async fn fetch(client: &Client, cached: &Raw<QuerySchedule>) -> anyhow::Result<Option<Snapshot>> {
    let (namespace, name) = (cached.namespace().unwrap_or_default(), cached.name_any());
    // The jobs come first: one that is gone by now was recorded before.
    let labelled = ListParams::default().labels(&format!("{SCHEDULE_LABEL}={name}"));
    let jobs = Api::namespaced(client.clone(), &namespace).list(&labelled).await?.items;
    let schedule = Api::<Raw<QuerySchedule>>::namespaced(client.clone(), &namespace).get_opt(&name).await?;
    let schedule = schedule.filter(|schedule| !is_terminating(schedule));
    Ok(schedule.map(|schedule| Snapshot::new(schedule, jobs, Timestamp::now())).transpose()?)
}
