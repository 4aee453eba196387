//! datafusion-distributed, and what it takes to get right answers from it.

mod candidate;
mod channels;
mod members;
mod safety;
mod session;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DistributedConfig, DistributedExt, DistributedMetricsFormat, Worker, WorkerQueryContext,
    display_plan_ascii, rewrite_distributed_plan_with_metrics,
};
use querycluster_config::Duration;
use querycluster_engine::{Candidate, Engine, Query, Workers};
use tokio::sync::watch;

pub use self::channels::Channels;
pub use self::members::{Member, Membership, parse_worker_urls};

/// A task that a LIMIT cut short may never send its metrics.
const METRICS_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

/// A worker. It keeps no session: each task's is rebuilt from the metadata that comes with it.
pub fn worker(engine: Arc<Engine>, channels: Channels) -> Worker {
    Worker::from_session_builder(move |WorkerQueryContext { mut builder, headers }| {
        let start = std::time::Instant::now();
        let config = builder.config().get_or_insert_default();
        config.set_distributed_channel_resolver(channels.clone());
        let state = session::receive(config, &headers).and_then(|spec| engine.session(builder, &spec));
        tracing::debug!(micros = start.elapsed().as_micros(), "rebuilt a session");
        std::future::ready(state)
    })
}

/// The coordinator's view of its workers.
pub struct Cluster {
    membership: watch::Receiver<Membership>,
    channels: Channels,
}

impl Cluster {
    pub fn new(membership: watch::Receiver<Membership>, channels: Channels) -> Self {
        Self { membership, channels }
    }
}

#[async_trait]
impl Workers for Cluster {
    fn add_options(&self, config: &mut SessionConfig) {
        let mut options = DistributedConfig::default();
        // It runs the inputs of a union in differing numbers of tasks, which `safety` cannot follow.
        options.children_isolator_unions = false;
        config.set_distributed_option_extension(options);
    }

    fn are_configured(&self) -> bool {
        self.membership.borrow().requested > 0
    }

    fn min_scan_bytes(&self, options: &ConfigOptions) -> u64 {
        let options = DistributedConfig::from_config_options(options);
        options.map_or(0, |options| options.file_scan_config_bytes_per_partition as u64)
    }

    async fn propose(&self, query: &Query) -> Result<Result<Candidate, String>> {
        let mut config = query.state.config().clone();
        session::send(&mut config, &query.spec)?;
        config.set_distributed_channel_resolver(self.channels.clone());
        config.set_distributed_worker_resolver(members::Live(self.membership.clone()));
        let workers = self.membership.borrow().expected();
        Ok(candidate::propose(query, config, workers).await)
    }

    async fn wait(&self, timeout: Duration) -> Result<()> {
        let mut membership = self.membership.clone();
        let present = membership.wait_for(|membership| !membership.members.is_empty());
        if tokio::time::timeout(timeout.0, present).await.is_ok() {
            return Ok(());
        }
        exec_err!(
            "none of the {} requested workers was ready within limits.workerWaitTimeout ({timeout}); \
             the QueryCluster's WorkersReady condition has the cause",
            self.membership.borrow().requested
        )
    }

    async fn render(&self, plan: Arc<dyn ExecutionPlan>, metrics: bool) -> Result<String> {
        if !metrics {
            return Ok(display_plan_ascii(plan.as_ref(), false));
        }
        let measured =
            rewrite_distributed_plan_with_metrics(Arc::clone(&plan), DistributedMetricsFormat::Aggregated);
        Ok(match tokio::time::timeout(METRICS_TIMEOUT, measured).await {
            Ok(measured) => display_plan_ascii(measured?.as_ref(), true),
            Err(_) => format!(
                "no metrics: some tasks ended early, and sent none\n{}",
                display_plan_ascii(plan.as_ref(), false)
            ),
        })
    }
}
