use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, Problem, Quantity};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    /// How many queries each coordinator runs at once. Default 16.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_concurrent_queries: Option<u32>,
    /// How many more it keeps waiting; the rest get RESOURCE_EXHAUSTED. Default 200.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_queued_queries: Option<u32>,
    /// A request fails this long after it came; waiting and reading its result count. Absent: no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query_timeout: Option<Duration>,
    /// How long a query waits for the first of its configured workers before it fails. Default 2m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker_wait_timeout: Option<Duration>,
}

impl Limits {
    pub fn max_concurrent_queries(&self) -> usize {
        self.max_concurrent_queries.unwrap_or(16) as usize
    }

    pub fn max_queued_queries(&self) -> usize {
        self.max_queued_queries.unwrap_or(200) as usize
    }

    pub fn worker_wait_timeout(&self) -> Duration {
        self.worker_wait_timeout.unwrap_or(Duration(std::time::Duration::from_secs(120)))
    }

    pub fn validate(&self) -> Result<(), Problem> {
        if self.max_concurrent_queries == Some(0) {
            return Err(Problem::new("maxConcurrentQueries", "must be at least 1"));
        }
        if self.query_timeout.is_some_and(|timeout| timeout.0.is_zero()) {
            return Err(Problem::new("queryTimeout", "must be more than 0; leave it out for no limit"));
        }
        Ok(())
    }
}

/// A profile's share of its cluster. The cluster's own limits hold too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileLimits {
    /// How many queries of this profile each coordinator runs at once. The others wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_concurrent_queries: Option<u32>,
    /// The memory that one query may hold in each process, such as 2Gi. Beyond it the query spills, or fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query_memory: Option<Quantity>,
    /// A request fails this long after it came, or after the cluster's queryTimeout if that is shorter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query_timeout: Option<Duration>,
}

impl ProfileLimits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn validate(&self) -> Result<(), Problem> {
        if self.query_memory.is_some_and(|memory| memory.bytes() < 1 << 20) {
            return Err(Problem::new("queryMemory", "must be at least 1Mi; write a unit, as in 2Gi"));
        }
        let Self { max_concurrent_queries, query_timeout, .. } = *self;
        Limits { max_concurrent_queries, query_timeout, ..Limits::default() }.validate()
    }
}
