//! What a hash join costs, and so which side it builds its table from. The unit is one lookup.

use datafusion::common::config::ConfigOptions;
use datafusion::common::{JoinType, Result};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};

use super::Plan;
use super::estimate::{Estimate, row_width};
use crate::common::options::{Distribution, QcOptions};

/// What a row takes beside its columns, in a hash table or on its way through a shuffle.
const ROW_OVERHEAD_BYTES: f64 = 16.0;
const BYTES_MOVED_PER_LOOKUP: f64 = 8.0;
const BYTES_COPIED_PER_LOOKUP: f64 = 32.0;
/// A side may have twice the broadcast threshold, if that saves shuffling one this many times its size.
const FAR_LARGER: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub rows: f64,
    pub width: f64,
}

impl Size {
    pub fn of(plan: &Plan, estimate: &Estimate) -> Self {
        Self { rows: estimate.rows, width: row_width(&plan.schema()) }
    }

    fn bytes(self) -> f64 {
        self.rows * (self.width + ROW_OVERHEAD_BYTES)
    }

    pub fn cost_to_make(self) -> f64 {
        self.bytes() / BYTES_COPIED_PER_LOOKUP
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Method {
    pub builds_right: bool,
    pub mode: PartitionMode,
    pub cost: f64,
}

impl Method {
    pub fn apply(self, join: &HashJoinExec) -> Result<Plan> {
        match self.builds_right {
            true => join.swap_inputs(self.mode),
            false => join.builder().with_partition_mode(self.mode).build_exec(),
        }
    }
}

pub(super) struct Costs {
    /// A plan that reads fewer rows is left as it is.
    pub from_rows: f64,
    pub on_workers: bool,
    broadcast_bytes: f64,
    may_partition: bool,
}

impl Costs {
    pub fn new(options: &ConfigOptions) -> Self {
        let qc = QcOptions::of(options);
        Self {
            from_rows: qc.optimize_from_rows as f64,
            on_workers: qc.distribution != Distribution::Off,
            broadcast_bytes: options.optimizer.hash_join_single_partition_threshold as f64,
            may_partition: options.optimizer.repartition_joins && options.execution.target_partitions > 1,
        }
    }

    pub fn cheapest(&self, kind: JoinType, left: Size, right: Size) -> Method {
        let [as_it_is, swapped] = [(false, kind, left, right), (true, kind.swap(), right, left)].map(
            |(builds_right, kind, build, probe)| {
                let collects = !self.may_partition || self.is_worth_broadcasting(build, probe);
                let moved = match collects && (!self.on_workers || can_broadcast(kind)) {
                    true => build.bytes(),
                    false => build.bytes() + probe.bytes(),
                };
                let mode = if collects { PartitionMode::CollectLeft } else { PartitionMode::Partitioned };
                let cost = (2.0 * build.bytes() + moved) / BYTES_MOVED_PER_LOOKUP + probe.rows;
                Method { builds_right, mode, cost }
            },
        );
        if swapped.cost < as_it_is.cost { swapped } else { as_it_is }
    }

    pub fn is_worth_broadcasting(&self, build: Size, probe: Size) -> bool {
        let stretch = if probe.bytes() > build.bytes() * FAR_LARGER { 2.0 } else { 1.0 };
        build.bytes() < self.broadcast_bytes * stretch
    }
}

/// The other join types emit build-side rows, which every task would emit again.
pub fn can_broadcast(kind: JoinType) -> bool {
    use JoinType::*;
    matches!(kind, Inner | Right | RightSemi | RightAnti | RightMark)
}

#[cfg(test)]
mod tests {
    use PartitionMode::{CollectLeft, Partitioned};

    use super::*;

    #[test]
    fn the_smaller_side_is_built_and_is_broadcast_while_that_saves_a_larger_shuffle() {
        let costs = Costs { from_rows: 0.0, on_workers: true, broadcast_bytes: 3200.0, may_partition: true };
        for (kind, left, right, expected) in [
            (JoinType::Inner, 10.0, 1000.0, (false, CollectLeft)),
            (JoinType::Inner, 1000.0, 10.0, (true, CollectLeft)),
            (JoinType::Inner, 150.0, 2000.0, (false, CollectLeft)),
            (JoinType::Inner, 150.0, 500.0, (false, Partitioned)),
            (JoinType::Inner, 1e6, 500.0, (true, Partitioned)),
            (JoinType::LeftSemi, 80.0, 90.0, (true, CollectLeft)),
        ] {
            let [left, right] = [left, right].map(|rows| Size { rows, width: 16.0 });
            let Method { builds_right, mode, .. } = costs.cheapest(kind, left, right);
            assert_eq!((builds_right, mode), expected, "{kind} {left:?} {right:?}");
        }
    }
}
