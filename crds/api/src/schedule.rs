use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::QueryJobSpec;

/// Creates QueryJobs at set times, as a CronJob creates Jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(
    feature = "kube",
    derive(kube::CustomResource),
    kube(
        group = "querycluster.dev",
        version = "v1alpha1",
        kind = "QuerySchedule",
        doc = "Creates QueryJobs at set times, as a CronJob creates Jobs.",
        namespaced,
        shortname = "qsched",
        category = "querycluster",
        status = "QueryScheduleStatus",
        printcolumn(name = "Schedule", type_ = "string", json_path = ".spec.schedule"),
        printcolumn(name = "Timezone", type_ = "string", json_path = ".spec.timeZone"),
        printcolumn(
            name = "Status",
            type_ = "string",
            json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
        ),
        printcolumn(name = "Active", type_ = "string", json_path = ".status.active[0].name"),
        printcolumn(name = "Last Schedule", type_ = "date", json_path = ".status.lastScheduleTime"),
        printcolumn(name = "Next", type_ = "string", json_path = ".status.nextScheduleTime"),
        printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    )
)]
#[serde(rename_all = "camelCase")]
pub struct QueryScheduleSpec {
    /// A cron expression of five fields, such as "30 2 * * *", or @hourly, @daily, @weekly, @monthly or @yearly.
    #[schemars(length(min = 1, max = 500))]
    pub schedule: String,
    /// The time zone of the schedule, such as Europe/Paris. Default UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// Set to true to create no more jobs. Those that exist go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// If an earlier job has not ended: Forbid (the default) waits for it, Allow starts beside it, Replace deletes it.
    #[serde(default)]
    pub concurrency_policy: ConcurrencyPolicy,
    /// A job that cannot be created within this many seconds of its due time is left out. Absent: no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub starting_deadline_seconds: Option<i64>,
    /// How many successful jobs to keep. Default 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub successful_jobs_history_limit: Option<i32>,
    /// How many failed jobs to keep. Default 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub failed_jobs_history_limit: Option<i32>,
    /// The spec of each job. Its SQL can also use the parameter $scheduled_time.
    pub job_template: QueryJobSpec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConcurrencyPolicy {
    Allow,
    #[default]
    Forbid,
    Replace,
}

/// What the operator has observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryScheduleStatus {
    /// Ready. While it is False, no job is created, and its reason says why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The jobs that have not ended, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub active: Vec<ActiveJob>,
    /// The last due time for which a job was created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_schedule_time: Option<Time>,
    /// When a job last ended successfully.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_successful_time: Option<Time>,
    /// The last due time that was left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_missed_time: Option<Time>,
    /// The next due time. Absent while the schedule is suspended or invalid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_schedule_time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ActiveJob {
    /// The name of the QueryJob.
    pub name: String,
}
