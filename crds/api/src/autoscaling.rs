use querycluster_config::Duration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.min) || self.min <= self.max",
    "message": "min must not be more than max",
}]))]
pub struct Autoscaling {
    /// The fewest workers. Default 0: the cluster sleeps, and a query wakes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 10_000))]
    pub min: Option<u16>,
    /// The most workers.
    #[schemars(range(min = 1, max = 10_000))]
    pub max: u16,
    /// How long a worker stays after it was last needed. Default 10m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Duration>,
    /// How many workers each running or waiting query calls for. Default 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10_000))]
    pub workers_per_query: Option<u16>,
}

impl Autoscaling {
    pub fn idle_timeout(&self) -> std::time::Duration {
        self.idle_timeout.map_or(std::time::Duration::from_secs(600), |timeout| timeout.0)
    }

    /// `in_pools` is how many workers there are besides.
    pub fn workers_for(&self, queries: usize, in_pools: usize) -> usize {
        self.bound(
            queries.saturating_mul(self.workers_per_query.unwrap_or(1).into()).saturating_sub(in_pools),
        )
    }

    pub fn bound(&self, workers: usize) -> usize {
        workers.max(self.min.unwrap_or(0).into()).min(self.max.into())
    }
}
