use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use querycluster_config::{Duration, Layer, Progress};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::EffectiveSession;

/// SQL that runs once on a QueryCluster. Only `cancel` can be changed afterwards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(
    feature = "kube",
    derive(kube::CustomResource),
    kube(
        group = "querycluster.dev",
        version = "v1alpha1",
        kind = "QueryJob",
        doc = "SQL that runs once on a QueryCluster.",
        namespaced,
        shortname = "qjob",
        category = "querycluster",
        status = "QueryJobStatus",
        printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
        printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
        printcolumn(name = "Rows", type_ = "integer", json_path = ".status.rows"),
        printcolumn(name = "Duration", type_ = "string", json_path = ".status.duration"),
        printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    )
)]
#[serde(rename_all = "camelCase")]
pub struct QueryJobSpec {
    /// The QueryCluster, in this namespace, that runs the SQL. The job waits for it.
    #[schemars(length(max = 63), pattern(crate::pods::LABEL_NAME))]
    pub cluster: String,
    /// One of the cluster's users, with allowJobs. Required once the cluster has users.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub user: Option<String>,
    /// One of the cluster's profiles. Absent: the user's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub profile: Option<String>,
    /// The job's layer, merged after the platform's, the cluster's and the profile's.
    #[serde(default, skip_serializing_if = "Layer::is_empty")]
    pub session: Layer,
    /// Text, numbers or true/false, bound as values: $name in an expression, ${name} in a COPY target.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "open_object")]
    pub parameters: BTreeMap<String, serde_json::Value>,
    /// One statement, or several with semicolons between them.
    #[schemars(length(min = 1, max = 100_000))]
    pub sql: String,
    /// How many more times to run the SQL after a failure, even one whose outcome is unknown. Default 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub retries: Option<i32>,
    /// The job fails this long after its creation; waiting and retries count. Absent: no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// The QueryJob is deleted this long after it ends. Absent: it stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_after_finished: Option<Duration>,
    /// How many rows of the last statement to show in status.preview, as far as 4 kB go. Default 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub preview_rows: Option<i32>,
    /// Set to true to stop the job.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancel: bool,
}

/// CEL cannot see a map of untyped values, so it could not hold one immutable. It can compare this.
fn open_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum JobPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
}

/// What the operator has observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryJobStatus {
    /// Pending, Running, Succeeded or Failed.
    #[serde(default)]
    pub phase: JobPhase,
    /// Complete and Failed. While both are False, their reason says what the job waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How many times the SQL has been started.
    #[serde(default)]
    pub attempts: i32,
    /// The id, in system.queries, of the attempt that is running or ran last. It is its pod's UID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query_id: Option<String>,
    /// When the first attempt started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// How far the running attempt has come. It is renewed about every five seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// When the progress was as shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress_time: Option<Time>,
    /// When the last failed attempt ended, while the job waits to retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_failure_time: Option<Time>,
    /// When the job ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// The time from startTime to completionTime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    /// The rows that the last statement returned or wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<i64>,
    /// Why the job, or its last attempt, failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The first rows, as text by column name. A NULL is left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preview: Vec<BTreeMap<String, String>>,
    /// Whether the preview has fewer rows than were asked for because they did not fit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub preview_truncated: bool,
    /// All the layers, merged, as they were when the last attempt started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_session: Option<EffectiveSession>,
}
