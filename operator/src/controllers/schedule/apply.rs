//! Step 4: delete the jobs that are replaced, and create the one that is due.

use kube::api::{DeleteParams, PostParams};
use kube::{Api, Client, ResourceExt};
use querycluster_api::QueryJob;

use super::render::Plan;
use super::snapshot::Snapshot;
use crate::model::conditions::{Cause, Reason};
use crate::model::raw::Raw;
use crate::runtime::api;

/// Returns why the API server refused the job, if it did.
pub async fn apply(
    client: &Client,
    jobs: &Api<Raw<QueryJob>>,
    snapshot: &Snapshot,
    plan: &Plan<'_>,
) -> kube::Result<Option<Cause>> {
    for job in &plan.replace {
        // The job then stays until its pod is gone, so the next one does not write beside it.
        api::delete_with(jobs, &job.object, DeleteParams::foreground()).await?;
    }
    let Some((_, job)) = &plan.create else { return Ok(None) };
    let name = job.name_any();
    match Api::namespaced(client.clone(), &snapshot.parent.namespace)
        .create(&PostParams::default(), job)
        .await
    {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(Some(Cause::new(
            Reason::NameConflict,
            format!("the QueryJob {name} exists, and is not this schedule's"),
        ))),
        // A webhook that denies without a code of its own gives 400.
        Err(kube::Error::Api(status))
            if status.code == 400 || status.is_forbidden() || status.is_invalid() =>
        {
            Ok(Some(Cause::new(
                Reason::JobRefused,
                format!("cannot create the QueryJob {name}: {}", status.message),
            )))
        }
        created => created.map(|_| None),
    }
}
