//! A query's stages and tasks, with their latest figures. Pure: each time is given, and counts from the query's start.

use std::collections::BTreeMap;
use std::time::Duration;

use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion_distributed::{DistributedLeafExec, NetworkBoundaryExt};
use querycluster_config::Progress;
use querycluster_engine::file_scan;
use serde::{Deserialize, Serialize};

use super::TaskId;
use super::reading::{Figures, Reading, Usage, nodes};
use crate::distributed::Plan;

/// A long script's further tasks and operators go unrecorded.
const MAX_TASKS: usize = 2000;
const MAX_NODES: usize = 1000;
const MAX_COLUMNS_BYTES: usize = 100;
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

/// Coordinators of different releases exchange and store these four, so fields are only ever added.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    plan: String,
    number: usize,
    inputs: Vec<usize>,
    /// From the first that runs to the last.
    operators: Vec<String>,
    tasks: Vec<Task>,
    /// Every operator, each before its inputs. Empty if a row filter forbids counting.
    nodes: Vec<Node>,
    scan_percent: Option<i64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Node {
    name: String,
    depth: usize,
    /// The first few that it gives.
    columns: String,
    /// The stage whose rows it receives.
    input: Option<usize>,
    /// Of all tasks.
    figures: Figures,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Task {
    number: usize,
    worker: String,
    /// Absent until it has reported, and if a row filter forbids counting.
    work: Option<Work>,
    started_ms: f64,
    elapsed_ms: f64,
    /// The part of that in which it has not computed.
    waiting_ms: f64,
    is_running: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    rows: usize,
    bytes: usize,
    scanned_bytes: usize,
    spilled_bytes: usize,
    /// CPU time.
    compute_ms: f64,
    memory_bytes: usize,
    peak_memory_bytes: usize,
}

#[derive(Default)]
pub(in crate::distributed) struct Stages {
    all: Vec<StageRecord>,
    task_count: usize,
    node_count: usize,
}

struct StageRecord {
    /// It has no tasks, and its nodes have the figures of those that are closed.
    stage: Stage,
    /// By the node's position.
    scans: BTreeMap<usize, Scan>,
    tasks: Vec<TaskRecord>,
}

/// What all tasks of a stage have to read for one operator.
#[derive(Default)]
struct Scan {
    files: usize,
    bytes: u64,
    largest_file: u64,
    rows: Option<usize>,
}

#[derive(Default)]
struct TaskRecord {
    number: usize,
    worker: String,
    sent: Duration,
    ended: Option<Duration>,
    work: Option<Work>,
    computing: Duration,
    /// Empty once it is closed.
    nodes: Vec<Figures>,
    /// No more figures will come.
    is_closed: bool,
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

impl Stages {
    pub fn add(&mut self, id: &TaskId, body: &Plan, worker: &str, may_count: bool, now: Duration) {
        if self.task_count >= MAX_TASKS {
            return;
        }
        self.task_count += 1;
        if self.stage_of(id).is_none() {
            let mut stage = Stage { plan: id.plan.clone(), number: id.stage, ..Stage::default() };
            stage.describe(body);
            let room = if may_count { MAX_NODES - self.node_count } else { 0 };
            stage.nodes = nodes(body).take(room).map(|(node, depth)| Node::of(node, depth)).collect();
            self.node_count += stage.nodes.len();
            self.all.push(StageRecord { stage, scans: BTreeMap::new(), tasks: Vec::new() });
        }
        let record = self.stage_of(id).expect("it is there now");
        for (at, (node, _)) in nodes(body).take(record.stage.nodes.len()).enumerate() {
            file_scan(node.as_ref()).inspect(|scan| record.scans.entry(at).or_default().add(scan));
        }
        let worker = worker.to_owned();
        record.tasks.push(TaskRecord { number: id.number, worker, sent: now, ..TaskRecord::default() });
    }

    fn stage_of(&mut self, id: &TaskId) -> Option<&mut StageRecord> {
        self.all.iter_mut().rfind(|record| record.stage.number == id.stage && record.stage.plan == id.plan)
    }

    /// With the nodes of its stage.
    fn open_task(&mut self, id: &TaskId) -> Option<(&mut TaskRecord, &mut [Node])> {
        let StageRecord { stage, tasks, .. } = self.stage_of(id)?;
        Some((tasks.iter_mut().find(|task| task.number == id.number && !task.is_closed)?, &mut stage.nodes))
    }

    pub fn update(&mut self, id: &TaskId, Reading { usage, nodes }: Reading, now: Duration) {
        let Some((task, _)) = self.open_task(id) else { return };
        task.ended = task.ended.or(usage.ended_ago.map(|ago| now.saturating_sub(ago)));
        (task.work, task.computing, task.nodes) = (Some(Work::of(usage, &nodes)), usage.computing, nodes);
    }

    pub fn close(&mut self, id: &TaskId, now: Duration) {
        let Some((task, nodes)) = self.open_task(id) else { return };
        (task.is_closed, task.ended) = (true, task.ended.or(Some(now)));
        task.work.iter_mut().for_each(|work| work.memory_bytes = 0);
        for (node, figures) in nodes.iter_mut().zip(std::mem::take(&mut task.nodes)) {
            node.figures = node.figures.plus(&figures);
        }
    }

    pub fn report(&self, now: Duration) -> Vec<Stage> {
        self.all.iter().map(|record| record.report(now)).collect()
    }

    /// `None` before the first task.
    pub fn progress(&self) -> Option<Progress> {
        let (last, tasks) = (self.all.last()?, || self.all.iter().flat_map(|record| &record.tasks));
        let total =
            |of: fn(&Work) -> usize| tasks().flat_map(|task| &task.work).map(of).sum::<usize>() as i64;
        Some(Progress {
            scan_percent: scan_percent(self.all.iter().filter(|record| record.stage.plan == last.stage.plan)),
            scanned_bytes: total(|work| work.scanned_bytes),
            memory_bytes: total(|work| work.memory_bytes),
            spilled_bytes: total(|work| work.spilled_bytes),
            tasks: self.task_count as i64,
            ended_tasks: tasks().filter(|task| task.ended.is_some()).count() as i64,
        })
    }
}

/// Each scan weighs as much as its files do.
fn scan_percent<'a>(stages: impl IntoIterator<Item = &'a StageRecord>) -> Option<i64> {
    let (mut left, mut all) = (0.0, 0.0);
    for stage in stages {
        for (at, scan) in &stage.scans {
            left += scan.bytes as f64 * (1.0 - scan.done(stage.figures(*at)));
            all += scan.bytes as f64;
        }
    }
    (all > 0.0).then(|| 100 - (100.0 * left / all).ceil() as i64)
}

impl StageRecord {
    fn figures(&self, node: usize) -> Figures {
        let open = self.tasks.iter().filter_map(|task| task.nodes.get(node));
        open.fold(self.stage.nodes[node].figures, Figures::plus)
    }

    fn report(&self, now: Duration) -> Stage {
        let mut stage = self.stage.clone();
        stage.nodes.iter_mut().enumerate().for_each(|(at, node)| node.figures = self.figures(at));
        stage.tasks = self.tasks.iter().map(|task| task.report(now)).collect();
        stage.scan_percent = scan_percent([self]);
        stage
    }
}

impl TaskRecord {
    fn report(&self, now: Duration) -> Task {
        let elapsed = self.ended.unwrap_or(now).saturating_sub(self.sent);
        Task {
            number: self.number,
            worker: self.worker.clone(),
            work: self.work.clone(),
            started_ms: milliseconds(self.sent),
            elapsed_ms: milliseconds(elapsed),
            waiting_ms: milliseconds(elapsed.saturating_sub(self.computing)),
            is_running: self.ended.is_none(),
        }
    }
}

impl Work {
    fn of(usage: Usage, nodes: &[Figures]) -> Self {
        let top = nodes.iter().find(|node| node.rows.is_some()).copied().unwrap_or_default();
        let all = nodes.iter().fold(Figures::default(), Figures::plus);
        Self {
            rows: top.rows.unwrap_or_default(),
            bytes: top.bytes,
            scanned_bytes: all.scanned_bytes,
            spilled_bytes: all.spilled_bytes,
            compute_ms: milliseconds(usage.cpu),
            memory_bytes: usage.memory_bytes,
            peak_memory_bytes: usage.peak_memory_bytes,
        }
    }
}

impl Scan {
    /// Its files are one task's, and its statistics those of all.
    fn add(&mut self, scan: &FileScanConfig) {
        for file in scan.file_groups.iter().flat_map(FileGroup::iter) {
            (self.files, self.bytes) = (self.files + 1, self.bytes + file.effective_size());
            self.largest_file = self.largest_file.max(file.effective_size());
        }
        self.rows = self.rows.or_else(|| scan.statistics().num_rows.get_value().copied());
    }

    /// From 0 to 1. Each measure may lag: a file is large, rows are filtered out, or columns are skipped. Bytes are
    /// read ahead, so only the files tell that it has ended.
    fn done(&self, read: Figures) -> f64 {
        let share =
            |part: usize, all: usize| if all == 0 { 0.0 } else { (part as f64 / all as f64).min(1.0) };
        let within_files = match self.rows {
            Some(rows) => share(read.rows.unwrap_or_default(), rows),
            None => share(read.scanned_bytes, self.bytes as usize),
        };
        // The files that have ended may be mere slivers, so each of the others is taken for the largest.
        let left = self.files.saturating_sub(read.scanned_files).saturating_mul(self.largest_file as usize);
        (1.0 - share(left, self.bytes as usize)).max(within_files.min(0.99))
    }
}

impl Node {
    fn of(node: &Plan, depth: usize) -> Self {
        let mut columns = String::new();
        for field in node.schema().fields() {
            columns += if columns.is_empty() { "" } else { ", " };
            columns += field.name();
            if columns.len() > MAX_COLUMNS_BYTES {
                columns = format!("{}…", &columns[..columns.floor_char_boundary(MAX_COLUMNS_BYTES)]);
                break;
            }
        }
        let input = node.as_network_boundary().map(|boundary| boundary.input_stage().num());
        Self { name: name_of(node), depth, columns, input, figures: Figures::default() }
    }
}

fn name_of(node: &Plan) -> String {
    node.name().replace("Exec", "").replace("DataSource", "Scan")
}

pub(in crate::distributed) fn operator_names(plan: &Plan) -> Vec<String> {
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
        let name = name_of(node);
        if !UNLISTED_OPERATORS.contains(&name.as_str()) {
            self.operators.push(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_is_as_far_as_its_best_measure_and_ends_only_with_its_files() {
        for (known_rows, rows, scanned_bytes, scanned_files, expected) in [
            (Some(1000), 300, 900, 0, 0.3),
            (Some(1000), 3, 10, 2, 0.003),
            (Some(1000), 3, 10, 3, 0.5),
            (Some(1000), 2000, 10, 3, 0.99),
            (None, 300, 100, 0, 0.1),
            (Some(0), 0, 0, 4, 1.0),
        ] {
            let read = Figures { rows: Some(rows), scanned_bytes, scanned_files, ..Figures::default() };
            assert_eq!(
                Scan { files: 4, bytes: 1000, largest_file: 500, rows: known_rows }.done(read),
                expected
            );
        }
    }
}
