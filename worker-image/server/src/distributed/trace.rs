//! Links a query to its work on other pods: its ids go into their logs, and their tasks into its history entry.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use datafusion::physical_plan::metrics::{MetricValue, MetricsSet};
use datafusion_distributed::{DistributedLeafExec, NetworkBoundaryExt, TaskKey};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Plan;
use crate::net::spans::SpanLink;

/// A long script's further tasks go unrecorded.
const MAX_TASKS: usize = 2000;
/// Operators that do not help to tell what a stage does.
const UNLISTED_OPERATORS: [&str; 7] = [
    "Broadcast",
    "CoalescePartitions",
    "Cooperative",
    "LocalLimit",
    "Projection",
    "Repartition",
    "ScalarSubquery",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ids {
    pub query_id: String,
    /// The client's `x-request-id`.
    pub request_id: Option<String>,
    /// The parent of its tasks' spans.
    pub span: SpanLink,
}

#[derive(Clone, Default)]
pub struct Trace {
    pub ids: Ids,
    stages: Arc<Mutex<Vec<Stage>>>,
    lost_workers: Arc<Mutex<Vec<String>>>,
    hides_counts: Arc<AtomicBool>,
}

/// Coordinators of different releases exchange it, so fields are only ever added.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    /// A script or a subquery makes several plans, each with its own stage numbers.
    plan: String,
    number: usize,
    inputs: Vec<usize>,
    /// From the first that runs to the last.
    operators: Vec<String>,
    tasks: Vec<Task>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Task {
    number: usize,
    worker: String,
    /// Absent until it has ended, and if a row filter forbids counting.
    work: Option<Work>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    rows: usize,
    bytes: usize,
    scanned_bytes: usize,
    spilled_bytes: usize,
    compute_ms: f64,
}

impl Trace {
    pub fn new(ids: Ids) -> Self {
        Self { ids, ..Self::default() }
    }

    /// One for each time that a statement has started over.
    pub fn lost_workers(&self) -> Vec<String> {
        self.lost_workers.lock().expect("no panic while locked").clone()
    }

    pub(super) fn started_over(&self, without: String) {
        self.lost_workers.lock().expect("no panic while locked").push(without);
    }

    pub fn hides_counts(&self) -> bool {
        self.hides_counts.load(Relaxed)
    }

    pub fn stages(&self) -> Vec<Stage> {
        self.locked().clone()
    }

    fn locked(&self) -> MutexGuard<'_, Vec<Stage>> {
        self.stages.lock().expect("no panic while locked")
    }

    pub(super) fn task_sent(&self, key: TaskKey, plan: &Plan, worker: &str, may_count: bool) {
        self.hides_counts.fetch_or(!may_count, Relaxed);
        let mut stages = self.locked();
        if stages.iter().map(|stage| stage.tasks.len()).sum::<usize>() >= MAX_TASKS {
            return;
        }
        if stage_of(&mut stages, key).is_none() {
            let mut stage =
                Stage { plan: key.query_id.to_string(), number: key.stage_id, ..Stage::default() };
            stage.describe(plan);
            stages.push(stage);
        }
        let task = Task { number: key.task_number, worker: worker.to_owned(), work: None };
        stage_of(&mut stages, key).expect("it is there now").tasks.push(task);
    }

    pub(super) fn runs_here(&self, plan: &Plan, may_count: bool) -> Option<LocalTask> {
        let key = TaskKey { query_id: Uuid::new_v4(), stage_id: 1, task_number: 0 };
        self.task_sent(key, plan, "coordinator", may_count);
        may_count.then(|| LocalTask { trace: self.clone(), key, plan: Arc::clone(plan) })
    }

    /// `nodes` are the metrics of the task's plan, from its top.
    pub(super) fn task_ended(&self, key: TaskKey, nodes: &[MetricsSet]) {
        let total = |of: fn(&MetricsSet) -> Option<usize>| nodes.iter().filter_map(of).sum::<usize>();
        let top = nodes.iter().find(|node| node.output_rows().is_some());
        let bytes =
            top.and_then(|top| top.sum(|metric| matches!(metric.value(), MetricValue::OutputBytes(_))));
        let work = Work {
            rows: top.and_then(MetricsSet::output_rows).unwrap_or_default(),
            bytes: bytes.map_or(0, |bytes| bytes.as_usize()),
            scanned_bytes: total(|node| Some(node.sum_by_name("bytes_scanned")?.as_usize())),
            spilled_bytes: total(MetricsSet::spilled_bytes),
            compute_ms: total(cpu_nanos) as f64 / 1e6,
        };
        let mut stages = self.locked();
        let mut tasks = stage_of(&mut stages, key).into_iter().flat_map(|stage| &mut stage.tasks);
        if let Some(task) = tasks.find(|task| task.number == key.task_number) {
            task.work = Some(work);
        }
    }
}

/// A whole plan on the coordinator. It ends when this is dropped.
pub(super) struct LocalTask {
    trace: Trace,
    key: TaskKey,
    plan: Plan,
}

impl Drop for LocalTask {
    fn drop(&mut self) {
        let (mut nodes, mut rest) = (Vec::new(), vec![&self.plan]);
        while let Some(node) = rest.pop() {
            nodes.extend(node.metrics());
            rest.extend(node.children());
        }
        self.trace.task_ended(self.key, &nodes);
    }
}

/// A scan counts the time that it decodes under a name of its own.
fn cpu_nanos(node: &MetricsSet) -> Option<usize> {
    node.sum_by_name("time_elapsed_processing").map(|time| time.as_usize()).or(node.elapsed_compute())
}

fn stage_of(stages: &mut [Stage], key: TaskKey) -> Option<&mut Stage> {
    let plan = key.query_id.to_string();
    stages.iter_mut().find(|stage| stage.number == key.stage_id && stage.plan == plan)
}

pub(super) fn operators(plan: &Plan) -> Vec<String> {
    let mut stage = Stage::default();
    stage.describe(plan);
    stage.operators
}

impl Stage {
    fn describe(&mut self, node: &Plan) {
        if let Some(boundary) = node.as_network_boundary() {
            return self.inputs.push(boundary.input_stage().num());
        }
        let node = node.downcast_ref::<DistributedLeafExec>().map_or(node, DistributedLeafExec::original);
        node.children().into_iter().for_each(|child| self.describe(child));
        let name = node.name().replace("Exec", "").replace("DataSource", "Scan");
        if !UNLISTED_OPERATORS.contains(&name.as_str()) {
            self.operators.push(name);
        }
    }
}
