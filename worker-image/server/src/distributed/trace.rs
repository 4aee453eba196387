//! Links a query to its work on other pods: its ids go into their logs, and their tasks into its history entry.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use querycluster_config::Progress;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Plan;
use super::progress::{Reading, Stage, Stages, TaskId};
use crate::net::spans::SpanLink;

const MAX_STALLS: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ids {
    pub query_id: String,
    /// The client's `x-request-id`.
    pub request_id: Option<String>,
    /// The parent of its tasks' spans.
    pub span: SpanLink,
}

#[derive(Clone)]
pub struct Trace {
    pub ids: Ids,
    began: Instant,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    stages: Stages,
    /// Those that run on the coordinator now. They are read when someone looks.
    local_tasks: Vec<(TaskId, Plan)>,
    stalls: Vec<Stall>,
    lost_workers: Vec<String>,
    hides_counts: bool,
}

/// A time in which a worker did not answer. It is exchanged like a stage.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stall {
    worker: String,
    /// From the query's start.
    started_ms: u64,
    /// Absent while it lasts.
    ended_ms: Option<u64>,
}

impl Default for Trace {
    fn default() -> Self {
        Self::new(Ids::default())
    }
}

impl Trace {
    pub fn new(ids: Ids) -> Self {
        Self { ids, began: Instant::now(), state: Arc::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic while locked")
    }

    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    /// One for each time that a statement has started over.
    pub fn lost_workers(&self) -> Vec<String> {
        self.state().lost_workers.clone()
    }

    pub(super) fn started_over(&self, without: String) {
        self.state().lost_workers.push(without);
    }

    pub fn hides_counts(&self) -> bool {
        self.state().hides_counts
    }

    pub fn stalls(&self) -> Vec<Stall> {
        self.state().stalls.clone()
    }

    pub fn stages(&self) -> Vec<Stage> {
        self.current_state().stages.report(self.now())
    }

    /// `None` before its first task, and if a row filter forbids counting.
    pub fn progress(&self) -> Option<Progress> {
        let state = self.current_state();
        state.stages.progress().filter(|_| !state.hides_counts)
    }

    fn current_state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        let State { stages, local_tasks, .. } = &mut *state;
        for (id, plan) in local_tasks {
            Reading::of_plan(plan).into_iter().for_each(|reading| stages.update(id, reading, self.now()));
        }
        state
    }

    pub(super) fn task_sent(&self, id: TaskId, body: &Plan, worker: &str, may_count: bool) -> OpenTask {
        let mut state = self.state();
        state.hides_counts |= !may_count;
        state.stages.add(&id, body, worker, may_count, self.now());
        OpenTask { trace: self.clone(), id }
    }

    pub(super) fn runs_here(&self, plan: &Plan, may_count: bool) -> OpenTask {
        let id = TaskId { plan: Uuid::new_v4().to_string(), stage: 1, number: 0 };
        let task = self.task_sent(id.clone(), plan, "coordinator", may_count);
        self.state().local_tasks.extend(may_count.then(|| (id, Arc::clone(plan))));
        task
    }

    pub(super) fn task_reported(&self, id: &TaskId, reading: Reading) {
        self.state().stages.update(id, reading, self.now());
    }

    /// `None` once there are too many to keep.
    pub(super) fn stalled(&self, worker: &str, since: Instant) -> Option<OpenStall> {
        let (stalls, started_ms) = (&mut self.state().stalls, (since - self.began).as_millis() as u64);
        let at = Some(stalls.len()).filter(|count| *count < MAX_STALLS)?;
        stalls.push(Stall { worker: worker.to_owned(), started_ms, ended_ms: None });
        Some(OpenStall { trace: self.clone(), at })
    }
}

/// The task has its last figures when this is dropped.
pub(super) struct OpenTask {
    trace: Trace,
    pub id: TaskId,
}

impl Drop for OpenTask {
    fn drop(&mut self) {
        let mut state = self.trace.current_state();
        state.stages.close(&self.id, self.trace.now());
        let plans: Vec<_> = state.local_tasks.extract_if(.., |(id, _)| *id == self.id).collect();
        // Freeing what a plan holds can take long.
        drop((state, plans));
    }
}

/// The stall ends when this is dropped.
pub(super) struct OpenStall {
    trace: Trace,
    at: usize,
}

impl Drop for OpenStall {
    fn drop(&mut self) {
        self.trace.state().stalls[self.at].ended_ms = Some(self.trace.now().as_millis() as u64);
    }
}
