//! Step 5: write the status, and publish an Event for each thing that is new in it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Api, Client, ResourceExt};
use querycluster_api::{ActiveJob, JobPhase, QueryScheduleStatus};

use super::render::Plan;
use super::snapshot::Snapshot;
use crate::model::conditions::{Cause, ConditionState, Reason};
use crate::runtime::{api, events};

pub async fn update(
    client: &Client,
    snapshot: &Snapshot,
    plan: &Plan<'_>,
    refusal: Option<Cause>,
) -> kube::Result<()> {
    let (status, news) = summarize(snapshot, plan, refusal);
    if status != snapshot.status {
        let schedules = Api::namespaced(client.clone(), &snapshot.parent.namespace);
        api::write_status(&schedules, &snapshot.schedule, &status).await?;
        for cause in news {
            events::publish(client, &snapshot.schedule, &cause).await;
        }
    }
    Ok(())
}

fn summarize(snapshot: &Snapshot, plan: &Plan, refusal: Option<Cause>) -> (QueryScheduleStatus, Vec<Cause>) {
    let previous = &snapshot.status;
    let created = plan.create.as_ref().filter(|_| refusal.is_none());
    let missed = plan.missed.as_ref().filter(|(due, _)| previous.last_missed_time < Some(Time(*due)));
    let cause = refusal.unwrap_or_else(|| plan.cause.clone());
    let ready = ConditionState::new(
        "Ready",
        matches!(cause.reason, Reason::Scheduled | Reason::WaitingForJob),
        cause,
    );

    let active = snapshot.active_jobs().map(|job| job.object.name_any());
    let succeeded = snapshot.jobs.iter().filter(|job| job.status.phase == JobPhase::Succeeded);
    let successes = succeeded.filter_map(|job| job.status.completion_time.clone());
    let status = QueryScheduleStatus {
        conditions: vec![ready.to_condition(
            &previous.conditions,
            snapshot.schedule.metadata.generation,
            snapshot.now,
        )],
        active: active.chain(created.map(|(_, job)| job.name_any())).map(|name| ActiveJob { name }).collect(),
        last_schedule_time: created.map(|(due, _)| *due).or(snapshot.last_schedule_time()).map(Time),
        last_successful_time: successes.chain(previous.last_successful_time.clone()).max(),
        last_missed_time: missed.map(|(due, _)| Time(*due)).or(previous.last_missed_time.clone()),
        next_schedule_time: plan.next.map(Time),
    };
    let news = [
        missed.map(|(_, cause)| cause.clone()),
        created.map(|(_, job)| {
            Cause::new(Reason::JobCreated, format!("created the QueryJob {}", job.name_any()))
        }),
        ready.has_changed(&previous.conditions).then_some(ready.cause),
    ];
    (status, news.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controllers::schedule::fixtures::{minute, plan, snapshot};

    #[test]
    fn a_refused_job_is_still_due() {
        let snapshot = snapshot("", Some(20), &[]);
        for (refusal, last, active) in [(None, 30, 1), (Some(Cause::new(Reason::JobRefused, "")), 20, 0)] {
            let (status, _) = summarize(&snapshot, &plan(&snapshot), refusal);
            assert_eq!((status.last_schedule_time, status.active.len()), (Some(Time(minute(last))), active));
        }
    }

    #[test]
    fn missed_times_are_reported_once() {
        let mut snapshot = snapshot("startingDeadlineSeconds: 10", Some(10), &[]);
        let (status, news) = summarize(&snapshot, &plan(&snapshot), None);
        assert_eq!(
            news[0].message,
            "no job was created for the times from 1970-01-01T00:20:00+00:00 to 1970-01-01T00:30:00+00:00: \
             spec.startingDeadlineSeconds has passed"
        );
        snapshot.status = status.clone();
        assert_eq!(summarize(&snapshot, &plan(&snapshot), None), (status, vec![]));
    }
}
