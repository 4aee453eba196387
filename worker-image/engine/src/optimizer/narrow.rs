//! Before a join's input is grouped or shuffled, drops the rows whose keys the other input cannot have. The keys
//! come from running a small part of that other input a second time, so they reach any stage on any worker.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::datasource::physical_plan::FileGroup;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, HashJoinExecBuilder, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;

use super::Plan;
use super::cost::{Costs, Size, can_broadcast};
use super::estimate::{estimate, matched, origins, width};
use super::expressions::{column, keys, position};
use super::order::order_joins;
use crate::common::plan::{ReadAgain, file_scan, with_children};

/// If a larger share of the rows is kept, the lookups cost as much as they save.
const MAX_SELECTIVITY_FOR_GROUPING: f64 = 0.25;
const MAX_SELECTIVITY_FOR_SHUFFLE: f64 = 0.02;
/// The rows that may be read a second time, for each row that is looked up.
const MAX_REREAD_RATIO: f64 = 0.75;

/// A plan, and one of its columns.
type Source<'a> = (&'a Plan, usize);

pub(super) fn narrow_by_keys(plan: Plan, costs: &Costs, may_order: bool) -> Result<Plan> {
    let narrow_inputs = |node: Plan| {
        let Some(join) = node.downcast_ref::<HashJoinExec>() else { return Ok(Transformed::no(node)) };
        let matches_nulls = join.null_aware || join.null_equality() == NullEquality::NullEqualsNull;
        let (Some(keys), false) = (keys(join), matches_nulls) else { return Ok(Transformed::no(node)) };
        let is_broadcast = join.mode == PartitionMode::CollectLeft && can_broadcast(*join.join_type());
        let inputs = [join.left(), join.right()];
        for (side, other) in [(1, 0), (0, 1)] {
            if !drops_unmatched(*join.join_type())[side] {
                continue;
            }
            let key = |key: &[usize; 2]| (key[side], sources((inputs[other], key[other])));
            let max_selectivity = (costs.on_workers && !is_broadcast).then_some(MAX_SELECTIVITY_FOR_SHUFFLE);
            let narrowing = Narrowing { costs, may_order, max_selectivity };
            if let Some(narrowed) = narrowing.narrow(inputs[side], keys.iter().map(key).collect())? {
                let mut inputs = inputs.map(Arc::clone).to_vec();
                inputs[side] = narrowed;
                return with_children(node, inputs).map(Transformed::yes);
            }
        }
        Ok(Transformed::no(node))
    };
    plan.transform_up(narrow_inputs).data()
}

/// For the left and the right input, whether a row without a partner makes no difference.
fn drops_unmatched(kind: JoinType) -> [bool; 2] {
    match kind {
        JoinType::Inner | JoinType::LeftSemi | JoinType::RightSemi => [true, true],
        JoinType::Left | JoinType::LeftAnti | JoinType::LeftMark => [false, true],
        JoinType::Right | JoinType::RightAnti | JoinType::RightMark => [true, false],
        JoinType::Full => [false, false],
    }
}

/// The input's column that a node passes on as its own, dropping at most whole rows or groups.
fn passed_on(node: &Plan, at: usize) -> Option<usize> {
    if node.fetch().is_some() {
        None
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        position(&projection.expr()[at].expr)
    } else if let Some(filter) = node.downcast_ref::<FilterExec>() {
        Some(filter.projection().as_ref().map_or(at, |kept| kept[at]))
    } else {
        let groups = node.downcast_ref::<AggregateExec>()?.group_expr();
        position(&groups.expr().get(at).filter(|_| groups.is_single())?.0)
    }
}

/// The parts of a plan that have every value of its column, NULL aside.
fn sources((plan, at): Source<'_>) -> Vec<Source<'_>> {
    let mut below = Vec::from_iter(passed_on(plan, at).map(|at| (plan.children()[0], at)));
    if let Some(join) = plan.downcast_ref::<HashJoinExec>()
        && let Some((side, at)) = origins(join)[at]
    {
        let (inputs, other) = ([join.left(), join.right()], 1 - side);
        below.push((inputs[side], at));
        let equal = keys(join).into_iter().flatten().find(|key| key[side] == at);
        let always_matches = drops_unmatched(*join.join_type()) == [true, true];
        below.extend(equal.filter(|_| always_matches).map(|key| (inputs[other], key[other])));
    }
    below.into_iter().flat_map(sources).chain([(plan, at)]).collect()
}

struct Narrowing<'a> {
    costs: &'a Costs,
    may_order: bool,
    /// Absent where dropping rows would save nothing.
    max_selectivity: Option<f64>,
}

impl Narrowing<'_> {
    /// `keys` are columns of the plan, each with where its partners' values can be had.
    fn narrow(&self, plan: &Plan, keys: Vec<(usize, Vec<Source>)>) -> Result<Option<Plan>> {
        let passed = keys.iter().filter_map(|(at, sources)| Some((passed_on(plan, *at)?, sources.clone())));
        let passed: Vec<_> = passed.collect();
        if !passed.is_empty() {
            let below = Self {
                max_selectivity: plan.is::<AggregateExec>().then_some(MAX_SELECTIVITY_FOR_GROUPING),
                ..*self
            };
            if let Some(input) = below.narrow(plan.children()[0], passed)? {
                return with_children(Arc::clone(plan), vec![input]).map(Some);
            }
        }
        let Some((at, source)) = self.best_source(plan, &keys) else { return Ok(None) };
        let narrowed = semi_join((plan, at), source)?;
        Ok(Some(if self.may_order { order_joins(narrowed, self.costs)? } else { narrowed }))
    }

    fn best_source<'a>(&self, plan: &Plan, keys: &[(usize, Vec<Source<'a>>)]) -> Option<(usize, Source<'a>)> {
        // The two halves of an aggregate stay together.
        let max_selectivity = self.max_selectivity.filter(|_| !plan.is::<AggregateExec>())?;
        let target = estimate(plan).filter(|target| target.rows >= self.costs.from_rows)?;
        let rate = |at: usize, (source, source_at): Source<'a>| {
            let found = estimate(source).filter(|found| found.scanned <= target.rows * MAX_REREAD_RATIO)?;
            let kept = matched(&[[target.columns[at], found.columns[source_at]]], found.rows);
            let size = Size { rows: found.rows, width: width(source.schema().field(source_at).data_type()) };
            let fits = self.costs.is_worth_broadcasting(size, Size::of(plan, &target));
            let work = found.scanned + kept * target.rows / max_selectivity;
            (kept <= max_selectivity && fits && is_repeatable(source)).then_some((
                work,
                at,
                (source, source_at),
            ))
        };
        let all =
            keys.iter().flat_map(|(at, sources)| sources.iter().filter_map(|source| rate(*at, *source)));
        all.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at, source)| (at, source))
    }
}

/// Whether a second run gives the same rows.
fn is_repeatable(plan: &Plan) -> bool {
    let is_known = file_scan(plan.as_ref()).is_some()
        || plan.is::<FilterExec>()
        || plan.is::<ProjectionExec>()
        || plan.is::<HashJoinExec>();
    let volatile = plan.apply_expressions(&mut |expr| {
        Ok(if is_volatile(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    is_known
        && plan.fetch().is_none()
        && matches!(volatile, Ok(TreeNodeRecursion::Continue))
        && plan.children().into_iter().all(is_repeatable)
}

fn semi_join((plan, at): Source, (source, source_at): Source) -> Result<Plan> {
    let schema = source.schema();
    let key = (column(&schema, source_at), schema.field(source_at).name().clone());
    let keys: Plan = Arc::new(ProjectionExec::try_new([key], second_run(source)?)?);
    let on = vec![(column(&keys.schema(), 0), column(&plan.schema(), at))];
    let join = HashJoinExecBuilder::new(keys, Arc::clone(plan), on, JoinType::RightSemi);
    join.with_partition_mode(PartitionMode::CollectLeft).build_exec()
}

/// A copy that shares no state with the plan.
fn second_run(plan: &Plan) -> Result<Plan> {
    let copy = |node: Plan| {
        let Some(mut scan) = file_scan(node.as_ref()).cloned() else { return node.reset_state() };
        let mark =
            |group: &FileGroup| group.iter().map(|file| file.clone().with_extension(ReadAgain)).collect();
        scan.file_groups = scan.file_groups.iter().map(mark).collect();
        Ok(DataSourceExec::from_data_source(scan) as Plan)
    };
    Arc::clone(plan).transform_up(|node| copy(node).map(Transformed::yes)).data()
}
