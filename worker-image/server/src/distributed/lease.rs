//! The workers of one query. They are chosen once, and cannot leave until its tasks have reached them.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::common::Result;
use datafusion_distributed::WorkerResolver;
use querycluster_config::Duration;
use querycluster_engine::{ErrorKind, WorkerLease};
use tokio_util::task::task_tracker::TaskTrackerToken;
use url::Url;

use super::demand::DemandGuard;
use super::{Cluster, Member};

#[derive(Clone)]
pub(super) struct Lease {
    cluster: Cluster,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    members: Vec<Member>,
    holds: Vec<TaskTrackerToken>,
    tasks_to_send: usize,
    demand: Option<DemandGuard>,
}

impl Lease {
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster, state: Arc::default() }
    }

    pub fn expect_tasks(&self, count: usize) {
        self.state().tasks_to_send = count;
    }

    /// From here on, the running task keeps its worker from exiting.
    pub fn task_arrived(&self) {
        let mut state = self.state();
        state.tasks_to_send = state.tasks_to_send.saturating_sub(1);
        if state.tasks_to_send == 0 {
            state.holds.clear();
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("no panic while locked")
    }
}

impl WorkerResolver for Lease {
    fn get_urls(&self) -> Result<Vec<Url>> {
        self.state().members.iter().map(Member::url).collect()
    }
}

#[async_trait]
impl WorkerLease for Lease {
    async fn gather(&self, timeout: Duration) -> Result<bool> {
        self.state().demand = Some(self.cluster.demand.add());
        let mut changes = self.cluster.membership.clone();
        let settled = changes.wait_for(|all| all.requested == 0 || !self.cluster.usable(all).is_empty());
        if let Ok(Ok(all)) = tokio::time::timeout(timeout.0, settled).await {
            // While `all` is borrowed no member can be taken out, so each is held before it can leave.
            let mut state = self.state();
            state.members = self.cluster.usable(&all);
            state.holds = all.holds.values().map(|holds| holds.token()).collect();
            return Ok(!state.members.is_empty());
        }
        let lost: String =
            self.cluster.lost.iter().map(|member| format!("worker {member} was lost, and ")).collect();
        let why = format!(
            "{lost}none of the {} requested workers was ready within limits.workerWaitTimeout ({timeout}); \
             the QueryCluster's WorkersReady condition has the cause",
            self.cluster.membership.borrow().requested
        );
        Err(ErrorKind::Unavailable.error(why).into())
    }
}
