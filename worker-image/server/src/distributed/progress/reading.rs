//! A task's figures at one moment, from its nodes' metrics. As metrics, the last ones reach the coordinator with
//! datafusion-distributed's own.

use std::sync::Arc;
use std::time::Duration;

use datafusion::physical_plan::metrics::{Count, Metric, MetricValue, MetricsSet};
use datafusion_distributed::NetworkBoundaryExt;
use serde::{Deserialize, Serialize};

use crate::distributed::Plan;

const CPU: &str = "task_cpu_nanos";
const COMPUTING: &str = "task_computing_nanos";
const MEMORY: &str = "task_memory_bytes";
const PEAK_MEMORY: &str = "task_peak_memory_bytes";
const ENDED_AGO: &str = "task_ended_ago_nanos";

#[derive(Serialize, Deserialize)]
pub(in crate::distributed) struct Reading {
    pub(super) usage: Usage,
    /// In the order of [`nodes`].
    pub(super) nodes: Vec<Figures>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Usage {
    pub cpu: Duration,
    /// For how long at least one thread has computed.
    pub computing: Duration,
    pub memory_bytes: usize,
    pub peak_memory_bytes: usize,
    /// The pods' clocks may differ.
    pub ended_ago: Option<Duration>,
}

/// Of one operator. Coordinators of different releases exchange it, so fields are only ever added.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Figures {
    /// Absent if it does not count them.
    pub rows: Option<usize>,
    pub bytes: usize,
    pub scanned_bytes: usize,
    /// Files, or parts of them.
    pub scanned_files: usize,
    pub spilled_bytes: usize,
    /// Summed over its threads, with the time that they have waited for a CPU.
    pub busy_ms: f64,
}

/// Each node before its inputs, with its depth.
pub(super) fn nodes(plan: &Plan) -> impl Iterator<Item = (&Plan, usize)> {
    let mut rest = vec![(plan, 0)];
    std::iter::from_fn(move || {
        let (node, depth) = rest.pop()?;
        if !node.is_network_boundary() {
            rest.extend(node.children().into_iter().rev().map(|child| (child, depth + 1)));
        }
        Some((node, depth))
    })
}

fn count(metrics: &MetricsSet, name: &str) -> Option<usize> {
    Some(metrics.sum_by_name(name)?.as_usize())
}

impl Reading {
    pub fn of_plan(task: &Plan) -> Option<Self> {
        Self::of(&Vec::from_iter(nodes(task).map(|(node, _)| node.metrics().unwrap_or_default())))
    }

    /// The metrics may begin with those of the node that partitions the task's output.
    pub fn of(metrics: &[MetricsSet]) -> Option<Self> {
        let (top, usage) = metrics.iter().enumerate().find_map(|(at, node)| Some((at, Usage::of(node)?)))?;
        Some(Self { usage, nodes: metrics[top..].iter().map(Figures::of).collect() })
    }
}

impl Usage {
    fn of(metrics: &MetricsSet) -> Option<Self> {
        let time = |name| Some(Duration::from_nanos(count(metrics, name)? as u64));
        Some(Self {
            cpu: time(CPU)?,
            computing: time(COMPUTING)?,
            memory_bytes: count(metrics, MEMORY)?,
            peak_memory_bytes: count(metrics, PEAK_MEMORY)?,
            ended_ago: time(ENDED_AGO),
        })
    }

    pub fn add_to(self, metrics: &mut MetricsSet) {
        let nanos = |time: Duration| time.as_nanos() as usize;
        let values = [
            (CPU, nanos(self.cpu)),
            (COMPUTING, nanos(self.computing)),
            (MEMORY, self.memory_bytes),
            (PEAK_MEMORY, self.peak_memory_bytes),
        ];
        for (name, value) in values.into_iter().chain(self.ended_ago.map(|ago| (ENDED_AGO, nanos(ago)))) {
            let count = Count::new();
            count.add(value);
            metrics.push(Arc::new(Metric::new(MetricValue::Count { name: name.into(), count }, None)));
        }
    }
}

/// `EXPLAIN ANALYZE` would show the task's usage as that of one operator.
pub(in crate::distributed) fn without_usage(metrics: &MetricsSet) -> MetricsSet {
    let is_usage = |name| [CPU, COMPUTING, MEMORY, PEAK_MEMORY, ENDED_AGO].contains(&name);
    let mut rest = MetricsSet::new();
    let others = metrics.iter().filter(|metric| !is_usage(metric.value().name()));
    others.for_each(|metric| rest.push(Arc::clone(metric)));
    rest
}

impl Figures {
    fn of(node: &MetricsSet) -> Self {
        let bytes = node.sum(|metric| matches!(metric.value(), MetricValue::OutputBytes(_)));
        // A scan counts the time that it decodes under a name of its own.
        let busy = count(node, "time_elapsed_processing").or(node.elapsed_compute());
        Self {
            rows: node.output_rows(),
            bytes: bytes.map_or(0, |bytes| bytes.as_usize()),
            scanned_bytes: count(node, "bytes_scanned").unwrap_or_default(),
            scanned_files: count(node, "files_processed").unwrap_or_default(),
            spilled_bytes: node.spilled_bytes().unwrap_or_default(),
            busy_ms: busy.unwrap_or_default() as f64 / 1e6,
        }
    }

    pub fn plus(self, other: &Self) -> Self {
        Self {
            rows: self.rows.into_iter().chain(other.rows).reduce(usize::saturating_add),
            bytes: self.bytes + other.bytes,
            scanned_bytes: self.scanned_bytes + other.scanned_bytes,
            scanned_files: self.scanned_files + other.scanned_files,
            spilled_bytes: self.spilled_bytes + other.spilled_bytes,
            busy_ms: self.busy_ms + other.busy_ms,
        }
    }
}
