//! How far a query has come. Programs of different releases exchange it, so fields are only ever added.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// How much of its files the current statement has read, from 0 to 100. Absent if it reads none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan_percent: Option<i64>,
    /// The bytes that have been read from storage.
    pub scanned_bytes: i64,
    /// The memory that its operators hold now, on all pods.
    pub memory_bytes: i64,
    /// The bytes that have been written to spill files.
    pub spilled_bytes: i64,
    /// The tasks that have started.
    pub tasks: i64,
    /// Those of them that have ended.
    pub ended_tasks: i64,
}

/// What a client is told of its own query.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueryProgress {
    pub is_queued: bool,
    pub progress: Option<Progress>,
}
