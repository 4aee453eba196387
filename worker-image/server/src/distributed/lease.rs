//! The workers of one query. They are chosen once, and cannot leave until its tasks have reached them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time;

use async_trait::async_trait;
use datafusion::common::Result;
use datafusion_distributed::WorkerResolver;
use querycluster_config::Duration;
use querycluster_engine::{ErrorKind, QueryError, WorkerLease};
use tokio_util::task::task_tracker::TaskTrackerToken;
use url::Url;

use super::demand::DemandGuard;
use super::tracking::MAX_SILENCE;
use super::{Cluster, Member};

/// More workers may never come, as when no node has room.
const MAX_PATIENCE: time::Duration = time::Duration::from_secs(15);
/// A rough figure for one worker.
const SCANNED_BYTES_A_SECOND: u64 = 256 << 20;

#[derive(Clone, Copy)]
pub(super) struct Work {
    pub scan_bytes: u64,
    pub bytes_per_task: u64,
}

impl Work {
    fn wanted_workers(self, max_workers: Option<usize>) -> usize {
        (self.scan_bytes.div_ceil(self.bytes_per_task.max(1)) as usize).min(max_workers.unwrap_or(1)).max(1)
    }

    /// How long to wait for the rest of the wanted workers: no longer than the `present` ones would take.
    fn patience(self, present: usize) -> time::Duration {
        let seconds = self.scan_bytes.checked_div(present as u64 * SCANNED_BYTES_A_SECOND);
        seconds.map_or(MAX_PATIENCE, time::Duration::from_secs).min(MAX_PATIENCE)
    }
}

#[derive(Clone)]
pub(super) struct Lease {
    cluster: Cluster,
    work: Work,
    planned_workers: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    members: Vec<Member>,
    holds: Vec<TaskTrackerToken>,
    tasks_to_send: usize,
    is_narrowed: bool,
    group: usize,
    demand: Option<DemandGuard>,
}

impl Lease {
    pub fn new(cluster: Cluster, work: Work, planned_workers: usize) -> Self {
        Self { cluster, work, planned_workers, state: Arc::default() }
    }

    pub fn expect_tasks(&self, count: usize, is_narrowed: bool) {
        let mut state = self.state();
        (state.tasks_to_send, state.is_narrowed) = (count, is_narrowed);
    }

    /// Which group of workers a stage gets that needs only some. The first has the files in its caches.
    pub fn group(&self) -> usize {
        self.state().group
    }

    /// From here on, the running task keeps its worker from exiting.
    pub fn task_arrived(&self, member: &Member) {
        self.cluster.losses().task_arrived(member);
        let mut state = self.state();
        state.tasks_to_send = state.tasks_to_send.saturating_sub(1);
        if state.tasks_to_send == 0 {
            state.holds.clear();
        }
    }

    /// Returns once the worker's heartbeats have stopped.
    pub async fn silenced(&self, member: &Member) {
        if self.cluster.membership.clone().wait_for(|all| all.is_silent(member)).await.is_err() {
            std::future::pending().await
        }
    }

    /// False if the time passes first, and some are still requested.
    async fn wait_for_workers(&self, count: usize, limit: time::Duration) -> bool {
        let mut changes = self.cluster.membership.clone();
        let enough = async {
            // A lost worker becomes usable again with time alone.
            loop {
                let enough =
                    changes.wait_for(|all| all.requested == 0 || self.cluster.usable(all).len() >= count);
                if let Ok(waited) = tokio::time::timeout(MAX_SILENCE, enough).await {
                    return waited.is_ok();
                }
            }
        };
        tokio::time::timeout(limit, enough).await == Ok(true)
    }

    fn none_ready(&self, timeout: Duration) -> QueryError {
        let lost: String =
            self.cluster.losses().lost().map(|member| format!("worker {member} was lost, and ")).collect();
        let all = self.cluster.membership.borrow();
        let unreachable =
            all.unreachable().first().map(|member| format!("worker {member} cannot be reached; "));
        ErrorKind::Unavailable.error(format!(
            "{lost}none of the {} requested workers was ready within limits.workerWaitTimeout ({timeout}); \
             {}the QueryCluster's WorkersReady condition has the cause",
            all.requested,
            unreachable.unwrap_or_default()
        ))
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
        let (wanted, present) = {
            let all = self.cluster.membership.borrow();
            (self.work.wanted_workers(all.max_workers), self.cluster.usable(&all).len())
        };
        self.state().demand = Some(self.cluster.demand.add(wanted));
        if !self.wait_for_workers(1, timeout.0).await {
            return Err(self.none_ready(timeout).into());
        }
        let patience = self.work.patience(present).min(timeout.0);
        if wanted > present.max(1)
            && !patience.is_zero()
            && !self.cluster.has_awaited_growth.swap(true, Relaxed)
        {
            self.wait_for_workers(wanted, patience).await;
        }
        // While `all` is borrowed no member can be taken out, so each is held before it can leave.
        let (all, mut state) = (self.cluster.membership.borrow(), self.state());
        state.members = self.cluster.usable(&all);
        // Or all queries on a table would crowd onto the same few workers.
        if state.is_narrowed && self.cluster.demand.has_several_queries() {
            state.group = uuid::Uuid::new_v4().as_fields().1.into();
        }
        state.holds = state.members.iter().filter_map(|member| all.hold(member)).collect();
        Ok((1..=self.planned_workers).contains(&state.members.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_waits_for_more_workers_only_as_long_as_they_could_save() {
        for (mebibytes, max, present, wanted, seconds) in [
            (1, Some(8), 0, 1, 15),
            (100, None, 2, 1, 0),
            (100, Some(8), 0, 7, 15),
            (100, Some(8), 2, 7, 0),
            (2048, Some(8), 2, 8, 4),
            (1 << 20, Some(8), 2, 8, 15),
        ] {
            let work = Work { scan_bytes: mebibytes << 20, bytes_per_task: 16 << 20 };
            assert_eq!((work.wanted_workers(max), work.patience(present).as_secs()), (wanted, seconds));
        }
    }
}
