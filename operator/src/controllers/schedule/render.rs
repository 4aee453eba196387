//! Step 3: decide which job to create, and which to delete. Pure.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use querycluster_api::{ConcurrencyPolicy, JobPhase, QueryJob, QueryScheduleSpec};
use querycluster_config::Problem;

use super::snapshot::{Job, Snapshot};
use super::validate::{TIME_PARAMETER, Validated};
use crate::model::conditions::{Cause, Reason, find_condition};
use crate::model::names::SCHEDULE_LABEL;
use crate::model::object::is_terminating;
use crate::model::parent::label_map;

/// A timer does not notice when the machine's clock is set.
const MAX_REQUEUE: Duration = Duration::from_secs(600);

pub struct Plan<'a> {
    pub cause: Cause,
    pub create: Option<(Timestamp, QueryJob)>,
    /// Jobs that have not ended, and must make way for one that is due.
    pub replace: Vec<&'a Job>,
    /// Jobs beyond the history limits.
    pub old_jobs: Vec<&'a Job>,
    /// The last due time that gets no job, and why.
    pub missed: Option<(Timestamp, Cause)>,
    pub next: Option<Timestamp>,
    pub requeue_after: Option<Duration>,
}

impl Plan<'_> {
    fn idle(cause: Cause) -> Self {
        let (replace, old_jobs) = (Vec::new(), Vec::new());
        Self { cause, create: None, replace, old_jobs, missed: None, next: None, requeue_after: None }
    }
}

pub fn render(snapshot: &Snapshot, validated: Result<Validated, Problem>) -> Plan<'_> {
    let validated = match validated {
        Ok(validated) => validated,
        Err(problem) => return Plan::idle(Cause::invalid_spec(problem)),
    };
    let plan = match validated.spec.suspend {
        true => Plan::idle(Cause::new(Reason::Suspended, "spec.suspend is true")),
        false => schedule(snapshot, &validated),
    };
    Plan { old_jobs: beyond_history(&snapshot.jobs, &validated.spec), ..plan }
}

fn schedule<'a>(snapshot: &'a Snapshot, validated: &Validated) -> Plan<'a> {
    let (Validated { spec, cron }, now) = (validated, snapshot.now);
    let next = cron.next_after(now);
    let message = next.map_or("no more jobs are due".to_owned(), |next| {
        format!("the next job is due at {}", cron.format(next))
    });
    let until_next = next.map(|next| next.duration_since(now).unsigned_abs().min(MAX_REQUEUE));
    let mut plan =
        Plan { next, requeue_after: until_next, ..Plan::idle(Cause::new(Reason::Scheduled, message)) };

    let created = snapshot.schedule.creation_timestamp().map_or(now, |time| time.0);
    let since = snapshot.last_schedule_time().unwrap_or(created);
    let Some(due) = cron.latest_at(now).filter(|due| *due > since) else { return plan };
    let missed = |last: Timestamp, why: &str| {
        let times = match cron.next_after(since).filter(|first| *first < last) {
            Some(first) => format!("the times from {} to {}", cron.format(first), cron.format(last)),
            None => cron.format(last),
        };
        (last, Cause::new(Reason::MissedSchedule, format!("no job was created for {times}: {why}")))
    };
    // Once the earlier job has been deleted for it, a job starts however long the old pod takes to go.
    let is_replacing = spec.concurrency_policy == ConcurrencyPolicy::Replace
        && find_condition(&snapshot.status.conditions, "Ready").is_some_and(|ready| {
            Reason::WaitingForJob.matches(ready)
                && ready.observed_generation == snapshot.schedule.metadata.generation
        });
    let is_late = |deadline| now.as_second() - due.as_second() > deadline;
    if spec.starting_deadline_seconds.is_some_and(is_late) && !is_replacing {
        plan.missed = Some(missed(due, "spec.startingDeadlineSeconds has passed"));
        return plan;
    }
    let earlier = cron.latest_at(due - Duration::from_secs(1)).filter(|earlier| *earlier > since);
    plan.missed = earlier.map(|earlier| missed(earlier, "a later one is due"));

    match snapshot.active_jobs().next().filter(|_| spec.concurrency_policy != ConcurrencyPolicy::Allow) {
        None => plan.create = Some((due, job(snapshot, validated, due))),
        Some(active) => {
            let (due, name) = (cron.format(due), active.object.name_any());
            plan.cause =
                Cause::new(Reason::WaitingForJob, format!("the job for {due} waits for {name} to end"));
            if spec.concurrency_policy == ConcurrencyPolicy::Replace {
                plan.replace = snapshot.active_jobs().filter(|job| !is_terminating(&job.object)).collect();
            }
        }
    }
    plan
}

fn job(snapshot: &Snapshot, Validated { spec, cron }: &Validated, due: Timestamp) -> QueryJob {
    let mut spec = spec.job_template.clone();
    spec.parameters.insert(TIME_PARAMETER.to_owned(), cron.format(due).into());
    let metadata = ObjectMeta {
        name: Some(snapshot.job_name(due)),
        labels: Some(label_map([(SCHEDULE_LABEL, snapshot.schedule.name_any().as_str())])),
        owner_references: Some(vec![snapshot.parent.owner.clone()]),
        ..Default::default()
    };
    QueryJob { metadata, spec, status: None }
}

fn beyond_history<'a>(jobs: &'a [Job], spec: &QueryScheduleSpec) -> Vec<&'a Job> {
    let beyond = |phase: JobPhase, limit: i32| {
        let ended =
            jobs.iter().rev().filter(move |job| job.status.phase == phase && !is_terminating(&job.object));
        ended.skip(limit.max(0) as usize)
    };
    let succeeded = beyond(JobPhase::Succeeded, spec.successful_jobs_history_limit.unwrap_or(3));
    succeeded.chain(beyond(JobPhase::Failed, spec.failed_jobs_history_limit.unwrap_or(1))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controllers::schedule::fixtures::{minute, plan, snapshot};
    use crate::model::conditions::ConditionState;

    fn minutes(jobs: &[&Job]) -> Vec<i64> {
        jobs.iter().map(|job| job.due.unwrap().as_second() / 60).collect()
    }

    #[test]
    fn only_the_last_due_time_makes_a_job_and_only_once() {
        use Reason::*;
        let running = &[(20, "Running")][..];
        for (spec, last, jobs, created, missed, reason) in [
            ("", Some(20), &[][..], Some(30), None, Scheduled),
            ("", Some(30), &[], None, None, Scheduled),
            ("", Some(20), &[(30, "Succeeded")], None, None, Scheduled),
            ("", Some(40), &[], None, None, Scheduled),
            ("", None, &[], Some(30), Some(20), Scheduled),
            ("startingDeadlineSeconds: 300", Some(20), &[], Some(30), None, Scheduled),
            ("startingDeadlineSeconds: 299", Some(20), &[], None, Some(30), Scheduled),
            ("suspend: true", Some(20), &[], None, None, Suspended),
            ("timeZone: Mars", Some(20), &[], None, None, InvalidSpec),
            ("", Some(20), running, None, None, WaitingForJob),
            ("", Some(10), &[(10, "Pending")], None, Some(20), WaitingForJob),
            ("", Some(20), &[(20, "Failed")], Some(30), None, Scheduled),
            ("concurrencyPolicy: Allow", Some(20), running, Some(30), None, Scheduled),
        ] {
            let snapshot = snapshot(spec, last, jobs);
            let plan = plan(&snapshot);
            assert_eq!(
                (plan.create.map(|(due, _)| due), plan.missed.map(|(due, _)| due), plan.cause.reason),
                (created.map(minute), missed.map(minute), reason),
                "{spec} {last:?} {jobs:?}"
            );
            assert!(plan.replace.is_empty());
        }
    }

    #[test]
    fn a_new_schedule_waits_for_its_first_time() {
        let snapshot = Snapshot { now: minute(9), ..snapshot("", None, &[]) };
        let plan = plan(&snapshot);
        assert!(plan.create.is_none());
        assert_eq!(plan.requeue_after, Some(Duration::from_secs(60)));
    }

    #[test]
    fn a_job_is_replaced_only_when_another_is_due_and_is_gone_before_that_starts() {
        let due = snapshot("concurrencyPolicy: Replace", Some(20), &[(10, "Failed"), (20, "Running")]);
        assert_eq!(minutes(&plan(&due).replace), [20]);
        assert!(plan(&due).create.is_none());
        assert!(plan(&Snapshot { now: minute(29), ..due }).replace.is_empty());
    }

    #[test]
    fn the_wait_for_a_replaced_job_does_not_count_towards_the_deadline() {
        let mut snapshot = snapshot("concurrencyPolicy: Replace, startingDeadlineSeconds: 10", Some(20), &[]);
        assert!(plan(&snapshot).create.is_none());
        let waiting = ConditionState::new("Ready", true, Cause::new(Reason::WaitingForJob, ""));
        snapshot.status.conditions = vec![waiting.to_condition(&[], None, minute(30))];
        assert_eq!(plan(&snapshot).create.unwrap().0, minute(30));
    }

    #[test]
    fn the_oldest_ended_jobs_leave_the_history() {
        let jobs = [(1, "Running"), (2, "Failed"), (3, "Succeeded"), (9, "Failed")];
        let jobs = [&[(10, "Succeeded"), (11, "Succeeded"), (12, "Succeeded")], &jobs[..]].concat();
        for (spec, expected) in [
            ("", vec![3, 2]),
            ("suspend: true, successfulJobsHistoryLimit: 0, failedJobsHistoryLimit: 2", vec![12, 11, 10, 3]),
            ("timeZone: Mars", vec![]),
        ] {
            assert_eq!(minutes(&plan(&snapshot(spec, None, &jobs)).old_jobs), expected, "{spec}");
        }
    }
}
