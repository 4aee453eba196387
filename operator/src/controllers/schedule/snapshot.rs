//! Everything that one reconcile decides on.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use querycluster_api::{JobPhase, QueryJob, QueryJobStatus, QuerySchedule, QueryScheduleStatus};

use crate::model::parent::Parent;
use crate::model::raw::Raw;

pub struct Snapshot {
    pub schedule: Raw<QuerySchedule>,
    pub parent: Parent,
    pub status: QueryScheduleStatus,
    /// Those that the schedule owns, oldest first.
    pub jobs: Vec<Job>,
    pub now: Timestamp,
}

pub struct Job {
    pub object: Raw<QueryJob>,
    pub status: QueryJobStatus,
    pub due: Option<Timestamp>,
}

impl Snapshot {
    pub fn new(
        schedule: Raw<QuerySchedule>,
        jobs: Vec<Raw<QueryJob>>,
        now: Timestamp,
    ) -> serde_json::Result<Self> {
        let parent =
            Parent::new(&schedule, schedule.spec["jobTemplate"]["cluster"].as_str().unwrap_or_default());
        let mut own = Vec::new();
        for object in jobs.into_iter().filter(|job| parent.owns(job)) {
            own.push(Job { status: object.status()?, due: due_time(&object.name_any()), object });
        }
        own.sort_by_key(|job| job.due);
        Ok(Self { status: schedule.status()?, schedule, parent, jobs: own, now })
    }

    /// The jobs count too: the operator may have stopped between creating one and writing the status.
    pub fn last_schedule_time(&self) -> Option<Timestamp> {
        let recorded = self.status.last_schedule_time.as_ref().map(|time| time.0);
        self.jobs.iter().filter_map(|job| job.due).chain(recorded).max()
    }

    pub fn active_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| matches!(job.status.phase, JobPhase::Pending | JobPhase::Running))
    }

    /// As a CronJob's: with the due time in minutes since 1970.
    pub fn job_name(&self, due: Timestamp) -> String {
        format!("{}-{}", self.schedule.name_any(), due.as_second() / 60)
    }
}

fn due_time(job_name: &str) -> Option<Timestamp> {
    let minutes: u32 = job_name.rsplit_once('-')?.1.parse().ok()?;
    Timestamp::from_second(i64::from(minutes) * 60).ok()
}
