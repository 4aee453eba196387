//! Where a query runs.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, plan_err};
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use querycluster_config::Duration;

use crate::Query;

/// The workers of a cluster, as the engine needs them.
#[async_trait]
pub trait Workers: Send + Sync {
    /// Adds the settings that steer distribution to a new session.
    fn add_options(&self, config: &mut SessionConfig);

    /// The workers of `qc.worker_urls`, in place of these. Calls no worker.
    fn at_urls(&self, list: &str) -> Result<Arc<dyn Workers>>;

    /// The other workers, if the error says that one was lost and others may be found.
    fn without_lost(&self, error: &DataFusionError) -> Option<Arc<dyn Workers>>;

    /// Whether any are asked for. They may be absent all the same.
    fn are_configured(&self) -> bool;

    /// The smallest input that gains from workers.
    fn min_scan_bytes(&self, options: &ConfigOptions) -> u64;

    /// A validated plan for the workers, or why there is none. Calls no worker.
    async fn propose(&self, query: &Query) -> Result<Result<Candidate, String>>;

    /// Notes a plan that runs without them. Its figures are taken when the result is dropped.
    fn note_local(&self, plan: &Arc<dyn ExecutionPlan>, may_count: bool) -> Box<dyn Send>;

    /// The stages of a candidate's plan; with `metrics`, of one that has run.
    async fn render(&self, plan: Arc<dyn ExecutionPlan>, metrics: bool) -> Result<String>;
}

/// The workers of one query.
#[async_trait]
pub trait Crew: Send + Sync {
    /// Returns once there are workers that will stay for the query. False if none is asked for any more.
    async fn gather(&self, timeout: Duration) -> Result<bool>;
}

pub struct Candidate {
    pub crew: Box<dyn Crew>,
    pub plan: Arc<dyn ExecutionPlan>,
    /// Carries the session to the workers.
    pub context: Arc<TaskContext>,
    pub stages: usize,
    pub workers: usize,
}

/// The values of `qc.distribution`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Off,
    Auto,
    Always,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    Local(LocalReason),
    Distributed { stages: usize, workers: usize },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LocalReason {
    Off,
    NoWorkers,
    InsertionOrder,
    TooSmall { scan_bytes: u64, min_scan_bytes: u64 },
    Undistributable(String),
}

/// What the decision rests on.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub distribution: Distribution,
    pub workers_configured: bool,
    pub preserve_insertion_order: bool,
    pub scan_bytes: u64,
    pub min_scan_bytes: u64,
    /// Why no candidate is valid, once one has been tried.
    pub obstacle: Option<String>,
}

/// Why the query stays on the coordinator, or `None` if nothing keeps it there.
pub(crate) fn decide(facts: &Facts) -> Result<Option<LocalReason>> {
    let Facts { distribution, scan_bytes, min_scan_bytes, .. } = *facts;
    let reason = if distribution == Distribution::Off {
        Some(LocalReason::Off)
    } else if !facts.workers_configured {
        Some(LocalReason::NoWorkers)
    } else if facts.preserve_insertion_order {
        Some(LocalReason::InsertionOrder)
    } else if distribution == Distribution::Auto && scan_bytes < min_scan_bytes {
        Some(LocalReason::TooSmall { scan_bytes, min_scan_bytes })
    } else {
        facts.obstacle.clone().map(LocalReason::Undistributable)
    };
    match reason {
        Some(reason) if distribution == Distribution::Always => {
            plan_err!("qc.distribution is always, but this query cannot be distributed: {reason}")
        }
        reason => Ok(reason),
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(reason) => write!(f, "local: {reason}"),
            Self::Distributed { stages, workers } => {
                write!(f, "distributed: {stages} stages on {workers} workers")
            }
        }
    }
}

impl fmt::Display for LocalReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("distribution is off"),
            Self::NoWorkers => f.write_str("no workers are configured"),
            Self::InsertionOrder => f.write_str("qc.preserve_insertion_order is true"),
            Self::TooSmall { scan_bytes, min_scan_bytes } => {
                write!(f, "the input is too small to gain ({scan_bytes} bytes, under {min_scan_bytes})")
            }
            Self::Undistributable(why) => f.write_str(why),
        }
    }
}

impl FromStr for Distribution {
    type Err = DataFusionError;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            // kubectl reads an unquoted `off` as false.
            "off" | "false" => Ok(Self::Off),
            "auto" => Ok(Self::Auto),
            "always" => Ok(Self::Always),
            _ => plan_err!("expected off, auto or always"),
        }
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Off => "off",
            Self::Auto => "auto",
            Self::Always => "always",
        })
    }
}

#[cfg(test)]
mod tests {
    use Distribution::{Always, Auto, Off};

    use super::*;
    use crate::message;

    #[test]
    fn the_first_reason_that_holds_decides() {
        let small = "the input is too small to gain (1 bytes, under 10)";
        let always = "qc.distribution is always, but this query cannot be distributed: ";
        for (distribution, workers_configured, preserve_insertion_order, scan_bytes, obstacle, expected) in [
            (Off, false, true, 1, true, Ok(Some("distribution is off"))),
            (Off, true, false, 10, false, Ok(Some("distribution is off"))),
            (Auto, false, true, 1, true, Ok(Some("no workers are configured"))),
            (Auto, true, true, 1, true, Ok(Some("qc.preserve_insertion_order is true"))),
            (Auto, true, false, 1, true, Ok(Some(small))),
            (Auto, true, false, 10, true, Ok(Some("an obstacle"))),
            (Auto, true, false, 10, false, Ok(None)),
            (Always, false, false, 10, false, Err("no workers are configured")),
            (Always, true, true, 10, false, Err("qc.preserve_insertion_order is true")),
            (Always, true, false, 10, true, Err("an obstacle")),
            (Always, true, false, 0, false, Ok(None)),
        ] {
            let obstacle = obstacle.then(|| "an obstacle".to_owned());
            let facts = Facts {
                distribution,
                workers_configured,
                preserve_insertion_order,
                scan_bytes,
                min_scan_bytes: 10,
                obstacle,
            };
            let decided = decide(&facts).map(|reason| reason.map(|reason| reason.to_string()));
            let expected = expected.map(|reason| reason.map(str::to_owned));
            assert_eq!(
                decided.map_err(|error| message(&error)),
                expected.map_err(|reason| format!("{always}{reason}")),
                "{facts:?}"
            );
        }
    }
}
