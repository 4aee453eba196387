//! Where a query runs.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, plan_err};
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use querycluster_config::Duration;

use super::Query;
use crate::common::options::{Distribution, QcOptions};
use crate::common::plan::scan_bytes;
use crate::extensions::misresolved_function;

/// The workers of a cluster. The server implements this.
#[async_trait]
pub trait Workers: Send + Sync {
    /// Adds the settings that steer distribution to a new session.
    fn add_options(&self, config: &mut SessionConfig);

    /// The workers of `qc.worker_urls`, in place of these. Calls no worker.
    fn at_urls(&self, list: &str) -> Result<Arc<dyn Workers>>;

    /// Succeeds if the error is the loss of a worker or too large a broadcast, and the statement may run again. Later
    /// plans avoid that worker, or broadcasts.
    fn allow_retry(&self, error: DataFusionError, retries: usize) -> Result<()>;

    /// The next statement of a script has its own retries.
    fn begin_statement(&self);

    /// Whether any workers are requested. They may not be running yet.
    fn are_configured(&self) -> bool;

    /// The smallest input that gains from workers.
    fn min_scan_bytes(&self, options: &ConfigOptions) -> u64;

    /// A validated plan for the workers, or why there is none. Calls no worker.
    async fn propose(&self, query: &Query) -> Result<Result<Candidate, String>>;

    /// A plan for the coordinator, with what measures it while it runs.
    fn measured(&self, plan: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        plan
    }

    /// Records a plan that runs on the coordinator. Its metrics are read when the result is dropped.
    fn note_local(&self, plan: &Arc<dyn ExecutionPlan>, may_count: bool) -> Box<dyn Send>;

    /// The stages of a candidate's plan; with `metrics`, of one that has run.
    async fn render(&self, plan: Arc<dyn ExecutionPlan>, metrics: bool) -> Result<String>;
}

/// One query's claim on its workers, which keeps them from leaving before its tasks arrive.
#[async_trait]
pub trait WorkerLease: Send + Sync {
    /// Waits for workers and reserves them for the query. False if it must be placed again, since they have changed.
    async fn gather(&self, timeout: Duration) -> Result<bool>;
}

pub struct Candidate {
    pub crew: Box<dyn WorkerLease>,
    pub plan: Arc<dyn ExecutionPlan>,
    /// Carries the session to the workers.
    pub context: Arc<TaskContext>,
    pub stages: usize,
    pub workers: usize,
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

/// The plan that runs, and where.
pub(crate) struct PlacedQuery {
    pub placement: Placement,
    pub lease: Option<Box<dyn WorkerLease>>,
    pub plan: Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
    pub may_count: bool,
}

impl Query {
    pub(crate) async fn place(&self, workers: Option<&dyn Workers>) -> Result<PlacedQuery> {
        let options = self.state.config_options();
        let qc = QcOptions::of(options);
        let mut facts = PlacementInputs {
            distribution: qc.distribution,
            workers_configured: workers.is_some_and(Workers::are_configured),
            preserve_insertion_order: qc.preserve_insertion_order,
            scan_bytes: scan_bytes(&self.local),
            min_scan_bytes: workers.map_or(0, |workers| workers.min_scan_bytes(options)),
            rejection: None,
        };
        if let (None, Some(workers)) = (decide(&facts)?, workers) {
            let proposal = match misresolved_function(&self.optimized, &self.state)? {
                Some(name) => Err(format!("workers cannot find this query's function {name} by its name")),
                None => workers.propose(self).await?,
            };
            match proposal {
                Ok(Candidate { crew: lease, plan, context, stages, workers }) => {
                    return Ok(PlacedQuery {
                        placement: Placement::Distributed { stages, workers },
                        lease: Some(lease),
                        plan,
                        context,
                        may_count: self.may_count,
                    });
                }
                Err(rejection) => facts.rejection = Some(rejection),
            }
        }
        let placement = Placement::Local(decide(&facts)?.expect("something kept the query local"));
        Ok(PlacedQuery {
            placement,
            lease: None,
            plan: Arc::clone(&self.local),
            context: self.state.task_ctx(),
            may_count: self.may_count,
        })
    }
}

/// The inputs of the placement decision.
#[derive(Clone, Debug)]
struct PlacementInputs {
    pub distribution: Distribution,
    pub workers_configured: bool,
    pub preserve_insertion_order: bool,
    pub scan_bytes: u64,
    pub min_scan_bytes: u64,
    /// Why no candidate is valid, once one has been tried.
    pub rejection: Option<String>,
}

/// Why the query stays on the coordinator, or `None` if nothing keeps it there.
fn decide(facts: &PlacementInputs) -> Result<Option<LocalReason>> {
    let PlacementInputs { distribution, scan_bytes, min_scan_bytes, .. } = *facts;
    let reason = if distribution == Distribution::Off {
        Some(LocalReason::Off)
    } else if !facts.workers_configured {
        Some(LocalReason::NoWorkers)
    } else if facts.preserve_insertion_order {
        Some(LocalReason::InsertionOrder)
    } else if distribution == Distribution::Auto && scan_bytes < min_scan_bytes {
        Some(LocalReason::TooSmall { scan_bytes, min_scan_bytes })
    } else {
        facts.rejection.clone().map(LocalReason::Undistributable)
    };
    match reason {
        Some(reason) if distribution == Distribution::Always => {
            plan_err!("qc.distribution is always, but this query cannot be distributed: {reason}")
        }
        reason => Ok(reason),
    }
}

impl Placement {
    pub(crate) fn if_distributed(&self) -> Option<Self> {
        matches!(self, Self::Distributed { .. }).then(|| self.clone())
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

#[cfg(test)]
mod tests {
    use Distribution::{Always, Auto, Off};

    use super::*;
    use crate::common::error::message;

    #[test]
    fn the_first_reason_that_holds_decides() {
        let small = "the input is too small to gain (1 bytes, under 10)";
        let always = "qc.distribution is always, but this query cannot be distributed: ";
        for (distribution, workers_configured, preserve_insertion_order, scan_bytes, rejection, expected) in [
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
            let rejection = rejection.then(|| "an obstacle".to_owned());
            let facts = PlacementInputs {
                distribution,
                workers_configured,
                preserve_insertion_order,
                scan_bytes,
                min_scan_bytes: 10,
                rejection,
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
