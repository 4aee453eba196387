//! Every task of a stage builds the hash tables of its broadcasts again. So a stage has no more tasks than its rows
//! pay for.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Volatility;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use querycluster_engine::{QcOptions, can_broadcast, estimated_rows, file_scan};

use super::{Plan, scans};

/// A second task nearly halves the time, whatever it builds.
const MIN_TASKS: usize = 2;
/// What a row costs in any other node is not known, and may be far more than to build one.
const CHEAP_NODES: [&str; 9] = [
    "AggregateExec",
    "CooperativeExec",
    "DataSourceExec",
    "FilterExec",
    "HashJoinExec",
    "LocalLimitExec",
    "ProjectionExec",
    "RepartitionExec",
    "UnionExec",
];

/// The most tasks for the stages that get fewer than their files call for, by the addresses of their scans.
#[derive(Default)]
pub(super) struct Widths(HashMap<usize, usize>);

pub(super) struct Limits<'a> {
    pub options: &'a QcOptions,
    pub workers: usize,
    pub bytes_per_task: usize,
}

#[derive(Default)]
struct Stage<'a> {
    scans: Vec<&'a Plan>,
    /// Those that it reads, and those that its joins make.
    rows: f64,
    broadcast_rows: f64,
    is_unknown: bool,
    /// The tasks that it would have: as many as any scan in or before it calls for.
    tasks: usize,
}

impl Widths {
    pub fn of(plan: &Plan, limits: &Limits) -> Self {
        let mut widths = Self::default();
        if limits.workers > MIN_TASKS && limits.options.rows_per_broadcast_row > 0 {
            widths.stage(plan, limits);
        }
        widths
    }

    pub fn most_tasks(&self, scan: &Plan) -> Option<usize> {
        self.0.get(&Arc::as_ptr(scan).addr()).copied()
    }

    pub fn narrows_any(&self) -> bool {
        !self.0.is_empty()
    }

    /// Returns the number of its tasks.
    fn stage(&mut self, top: &Plan, limits: &Limits) -> usize {
        let mut stage = Stage::default();
        self.add(top, &mut stage, limits);
        let tasks = stage.tasks.min(limits.workers);
        match stage.most_tasks(limits.options).filter(|most| *most < tasks && !stage.scans.is_empty()) {
            Some(most) => {
                self.0.extend(stage.scans.iter().map(|scan| (Arc::as_ptr(scan).addr(), most)));
                most
            }
            None => tasks,
        }
    }

    fn add<'a>(&mut self, node: &'a Plan, stage: &mut Stage<'a>, limits: &Limits) {
        let inputs = node.children();
        let join = node.downcast_ref::<HashJoinExec>();
        let collecting = join.filter(|join| join.mode == PartitionMode::CollectLeft);
        if let Some(join) = collecting.filter(|join| !join.null_aware && can_broadcast(*join.join_type())) {
            // DataFusion gathers the partitions of the side that it builds.
            let build = join.left().downcast_ref().map_or(join.left(), CoalescePartitionsExec::input);
            stage.tasks = stage.tasks.max(self.stage(build, limits));
            stage.broadcast_rows += stage.rows_of(build);
            self.add(join.right(), stage, limits);
        } else if collecting.is_some() || is_exchange(node) {
            for input in inputs {
                stage.tasks = stage.tasks.max(self.stage(input, limits));
                stage.rows += stage.rows_of(input);
            }
        } else {
            inputs.into_iter().for_each(|input| self.add(input, stage, limits));
        }
        if let Some(scan) = file_scan(node.as_ref()) {
            stage.scans.push(node);
            stage.tasks = stage.tasks.max(scans::wanted_tasks(scan, limits.bytes_per_task));
        }
        if join.is_some() || node.children().is_empty() {
            stage.rows += stage.rows_of(node);
        }
        stage.is_unknown |= !is_cheap(node);
    }
}

impl Stage<'_> {
    fn rows_of(&mut self, plan: &Plan) -> f64 {
        let rows = estimated_rows(plan);
        self.is_unknown |= rows.is_none();
        rows.unwrap_or_default()
    }

    fn most_tasks(&self, options: &QcOptions) -> Option<usize> {
        let matters = self.broadcast_rows >= options.optimize_from_rows.max(1) as f64;
        let paid_for = self.rows / (self.broadcast_rows * options.rows_per_broadcast_row as f64);
        (matters && !self.is_unknown).then(|| (paid_for as usize).max(MIN_TASKS))
    }
}

fn is_exchange(node: &Plan) -> bool {
    node.downcast_ref::<RepartitionExec>()
        .is_some_and(|exec| matches!(exec.partitioning(), Partitioning::Hash(..)))
        || node.is::<CoalescePartitionsExec>()
        || node.is::<SortPreservingMergeExec>()
}

/// A function of text or lists may be slow, as a regular expression is.
fn is_cheap(node: &Plan) -> bool {
    let schema = match file_scan(node.as_ref()) {
        Some(scan) => Arc::clone(scan.file_source.table_schema().table_schema()),
        None => node.children().first().map_or_else(|| node.schema(), |input| input.schema()),
    };
    let may_be_slow = |part: &Arc<dyn PhysicalExpr>| {
        let Some(call) = part.downcast_ref::<ScalarFunctionExpr>() else { return Ok(false) };
        let is_bulky = |value: &Arc<dyn PhysicalExpr>| {
            !value.is::<Literal>() && !value.data_type(&schema).is_ok_and(|kind| kind.is_primitive())
        };
        // The columns of a join's expressions are not those of one input.
        Ok(node.is::<HashJoinExec>()
            || call.fun().signature().volatility == Volatility::Volatile
            || call.args().iter().any(is_bulky))
    };
    let searched = node.apply_expressions(&mut |expr| {
        Ok(if expr.exists(may_be_slow)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    CHEAP_NODES.contains(&node.name()) && matches!(searched, Ok(TreeNodeRecursion::Continue))
}
