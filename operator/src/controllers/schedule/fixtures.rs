//! Snapshots for tests. Times are minutes since 1970.

use k8s_openapi::jiff::Timestamp;

use super::render::{Plan, render};
use super::snapshot::Snapshot;
use super::validate::validate;
use crate::model::fixtures::yaml;

pub fn minute(number: i64) -> Timestamp {
    Timestamp::from_second(number * 60).unwrap()
}

/// A schedule for every tenth minute, created at minute 5 and seen at minute 35. A job is its due time and phase.
pub fn snapshot(spec: &str, last_schedule_time: Option<i64>, jobs: &[(i64, &str)]) -> Snapshot {
    let status =
        last_schedule_time.map_or(String::new(), |last| format!("lastScheduleTime: '{}'", minute(last)));
    let schedule = yaml(&format!(
        "{{metadata: {{name: s, namespace: ns, uid: u, creationTimestamp: '{}'}}, status: {{{status}}}, \
         spec: {{schedule: '*/10 * * * *', jobTemplate: {{cluster: c, sql: SELECT 1}}, {spec}}}}}",
        minute(5)
    ));
    let job = |(due, phase): &(i64, &str)| {
        let owner = "{apiVersion: v, kind: QuerySchedule, name: s, uid: u}";
        yaml(&format!(
            "{{metadata: {{name: s-{due}, ownerReferences: [{owner}]}}, status: {{phase: {phase}}}}}"
        ))
    };
    Snapshot::new(schedule, jobs.iter().map(job).collect(), minute(35)).unwrap()
}

pub fn plan(snapshot: &Snapshot) -> Plan<'_> {
    render(snapshot, validate(&snapshot.schedule))
}
