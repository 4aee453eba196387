//! The cheapest order of a graph's joins, found by trying every split of every subset of its relations.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinSide, JoinType, Result};
use datafusion::physical_expr::conjunction_opt;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{HashJoinExec, HashJoinExecBuilder, PartitionMode};
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};

use super::Plan;
use super::cost::{Costs, Method, Size};
use super::estimate::{
    Estimate, JOIN_FILTER_SELECTIVITY, Values, estimate, matched, shared_keys, shared_values, unmatched,
    width,
};
use super::expressions::{Expr, column, with_columns};
use super::graph::{Graph, Set, Test, columns_of, is_movable};
use crate::repairs::has_lambda;

pub(super) fn order_joins(plan: Plan, costs: &Costs) -> Result<Plan> {
    let is_large = |plan: &Plan| estimate(plan).is_some_and(|all| all.scanned >= costs.from_rows);
    let is_root = |plan: &Plan| plan.downcast_ref::<HashJoinExec>().is_some_and(is_movable) && is_large(plan);
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>()
        && !has_lambda(projection)
        && is_root(projection.input())
        && let Some(ordered) = reorder_below(projection, costs)?
    {
        return Ok(ordered);
    }
    if is_root(&plan)
        && let Some(ordered) = reorder(&plan, costs)?
    {
        return Ok(ordered);
    }
    let plan = plan.map_children(|input| order_joins(input, costs).map(Transformed::yes)).data()?;
    // This join stays where it is, but either side may be the one to build.
    if let Some(join) = plan.downcast_ref::<HashJoinExec>().filter(|join| !join.null_aware && is_large(&plan))
        && let [Some(left), Some(right)] =
            [join.left(), join.right()].map(|side| Some(Size::of(side, &estimate(side)?)))
    {
        let arranged = costs.cheapest(*join.join_type(), left, right).apply(join)?;
        return Ok(if arranged.schema() == plan.schema() { arranged } else { plan });
    }
    Ok(plan)
}

/// The last join as written gives its keys too. If it moves down, every later join would copy them for nothing.
fn reorder_below(projection: &ProjectionExec, costs: &Costs) -> Result<Option<Plan>> {
    let used: BTreeSet<_> = projection.expr().iter().flat_map(|output| columns_of(&output.expr)).collect();
    let (used, joined) = (Vec::from_iter(used), projection.input());
    let (all, schema) = (Vec::from_iter(0..joined.schema().fields().len()), joined.schema().project(&used)?);
    let Some(ordered) = reorder(&select(Arc::clone(joined), &all, &used, &schema)?, costs)? else {
        return Ok(None);
    };
    let output = |output: &ProjectionExpr| {
        let value = with_columns(&output.expr, |at| column(&schema, position_in(&used, at)))?;
        Ok(ProjectionExpr::new(value, output.alias.clone()))
    };
    let outputs = projection.expr().iter().map(output).collect::<Result<Vec<_>>>()?;
    let above: Plan = Arc::new(ProjectionExec::try_new(outputs, ordered)?);
    Ok(Some(above).filter(|above| above.schema() == projection.schema()))
}

fn reorder(plan: &Plan, costs: &Costs) -> Result<Option<Plan>> {
    let mut graph = Graph::of(plan)?;
    let estimates = graph.relations.iter().map(|relation| estimate(&relation.plan)).collect();
    let Some(estimates): Option<Vec<_>> = estimates else { return Ok(None) };
    for relation in &mut graph.relations {
        relation.plan = order_joins(Arc::clone(&relation.plan), costs)?;
    }
    let search = Search::new(&graph, &estimates, costs);
    let (joined, columns) = search.build(search.best.len() - 1)?;
    let ordered = select(joined, &columns, &graph.output, &plan.schema())?;
    // A join merges its inputs' metadata, in their order.
    Ok(Some(ordered).filter(|ordered| ordered.schema() == plan.schema()))
}

#[derive(Clone, Copy)]
struct Best {
    size: Size,
    cost: f64,
    /// The last join's left input. Absent for one relation.
    last: Option<(Set, Method)>,
}

struct Search<'a> {
    graph: &'a Graph,
    estimates: &'a [Estimate],
    /// By column.
    values: Vec<Values>,
    /// By set. Absent if it cannot be joined by keys alone.
    best: Vec<Option<Best>>,
}

fn members(set: Set) -> impl Iterator<Item = usize> {
    (0..Set::BITS as usize).take_while(move |at| set >> at != 0).filter(move |at| set >> at & 1 == 1)
}

impl<'a> Search<'a> {
    fn new(graph: &'a Graph, estimates: &'a [Estimate], costs: &Costs) -> Self {
        let values = estimates.iter().flat_map(|estimate| &estimate.columns).copied().collect();
        let mut search = Self { graph, estimates, values, best: vec![None] };
        for set in 1..1 << graph.relations.len() {
            search.best.push(search.best_of(set, costs));
        }
        search
    }

    fn best_of(&self, set: Set, costs: &Costs) -> Option<Best> {
        let size = || {
            let columns = self.needed(set).into_iter();
            Size {
                rows: self.rows(set),
                width: columns.map(|at| width(self.graph.fields[at].data_type())).sum(),
            }
        };
        if set.is_power_of_two() {
            return Some(Best { size: size(), cost: 0.0, last: None });
        }
        let smaller = |subset: &Set| Some((subset - 1) & set).filter(|subset| *subset != 0);
        let splits = std::iter::successors(smaller(&set), smaller).filter_map(|left| {
            let (left_best, right_best) = (self.best[left]?, self.best[set ^ left]?);
            let method = costs.cheapest(self.kind(left, set ^ left)?, left_best.size, right_best.size);
            Some((left_best.cost + right_best.cost + method.cost, left, method))
        });
        let (cost, left, method) = splits.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let size = size();
        Some(Best { size, cost: cost + size.cost_to_make(), last: Some((left, method)) })
    }

    fn test(&self, set: Set) -> Option<&'a Test> {
        self.graph.relations[set.trailing_zeros() as usize].test.as_ref().filter(|_| set.is_power_of_two())
    }

    fn is_in(&self, column: usize, set: Set) -> bool {
        self.graph.relations_of([column]) & set != 0
    }

    /// The join that combines the two, if one can.
    fn kind(&self, left: Set, right: Set) -> Option<JoinType> {
        let spans = |class: &BTreeSet<usize>| {
            let relations = self.graph.relations_of(class.iter().copied());
            relations & left != 0 && relations & right != 0
        };
        match (self.test(left), self.test(right)) {
            (None, None) => self.graph.classes.iter().any(spans).then_some(JoinType::Inner),
            (None, Some(test)) => {
                (self.graph.relations_of(test.columns()) & !(left | right) == 0).then_some(test.kind)
            }
            (Some(_), _) => None,
        }
    }

    /// A class's columns in the set. One stands for all once a join has compared them.
    fn uncompared(&self, class: &BTreeSet<usize>, set: Set) -> Vec<usize> {
        let mut columns: Vec<_> = class.iter().copied().filter(|column| self.is_in(*column, set)).collect();
        if !self.graph.relations_of(columns.iter().copied()).is_power_of_two() {
            columns.truncate(1);
        }
        columns
    }

    /// A condition holds from the first join that has all of its columns.
    fn has_checked(&self, set: Set, condition: &Expr) -> bool {
        let joined = members(set).filter(|at| self.graph.relations[*at].test.is_none()).count();
        joined > 1 && self.graph.relations_of(columns_of(condition)) & !set == 0
    }

    /// The set's columns that the result or a later join uses.
    fn needed(&self, set: Set) -> Vec<usize> {
        let graph = self.graph;
        let open = graph.classes.iter().filter(|class| class.iter().any(|column| !self.is_in(*column, set)));
        let keys = open.flat_map(|class| self.uncompared(class, set));
        let conditions = graph.conditions.iter().filter(|condition| !self.has_checked(set, condition));
        let later = graph.relations.iter().enumerate().filter(|(at, _)| set >> at & 1 == 0 || set == 1 << at);
        let tests = later.flat_map(|(_, relation)| &relation.test).flat_map(Test::columns);
        let all =
            graph.output.iter().copied().chain(keys).chain(conditions.flat_map(columns_of)).chain(tests);
        all.filter(|column| self.is_in(*column, set)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn rows(&self, set: Set) -> f64 {
        let of_relation = |at: usize| match &self.graph.relations[at].test {
            Some(test) if !set.is_power_of_two() => self.passing(test, self.estimates[at].rows),
            _ => self.estimates[at].rows * self.dependence(at, set & ((1 << at) - 1)),
        };
        let of_class = |class: &BTreeSet<usize>| {
            let relations = self.graph.relations_of(class.iter().copied()) & set;
            let all: Vec<_> = class.iter().map(|column| self.values[*column]).collect();
            shared_values(&all).powi(1 - relations.count_ones().max(1) as i32)
        };
        let checked = self.graph.conditions.iter().filter(|condition| self.has_checked(set, condition));
        let factors = members(set).map(of_relation).chain(self.graph.classes.iter().map(of_class));
        factors.chain(checked.map(|_| JOIN_FILTER_SELECTIVITY)).product::<f64>().max(1.0)
    }

    fn passing(&self, test: &Test, its_rows: f64) -> f64 {
        let keys: Vec<_> = test.keys.iter().map(|key| key.map(|column| self.values[column])).collect();
        let its_rows = its_rows * JOIN_FILTER_SELECTIVITY.powi(test.conditions.len() as i32);
        match test.kind {
            JoinType::Left => (its_rows / shared_keys(&keys)).max(1.0),
            JoinType::LeftSemi => matched(&keys, its_rows),
            _ => unmatched(matched(&keys, its_rows)),
        }
    }

    /// How many more rows match than if the columns of a key to one of `others` were independent.
    fn dependence(&self, relation: usize, others: Set) -> f64 {
        let with = |other: usize| {
            let key = |class: &BTreeSet<usize>| {
                let [own, others] =
                    [relation, other].map(|at| class.iter().find(|c| self.is_in(**c, 1 << at)));
                Some([self.values[*own?], self.values[*others?]])
            };
            let keys: Vec<_> = self.graph.classes.iter().filter_map(key).collect();
            keys.iter().map(|key| shared_values(key)).product::<f64>() / shared_keys(&keys)
        };
        members(others).map(with).fold(1.0, f64::max)
    }

    /// The set's plan, and its columns.
    fn build(&self, set: Set) -> Result<(Plan, Vec<usize>)> {
        let (plan, columns) = match self.best[set].expect("the query itself joins these by keys").last {
            Some((left, method)) => self.join(left, set ^ left, method)?,
            None => {
                let relation = &self.graph.relations[set.trailing_zeros() as usize];
                (Arc::clone(&relation.plan), relation.columns.clone())
            }
        };
        let needed = self.needed(set);
        Ok((select(plan, &columns, &needed, &self.graph.schema(&needed))?, needed))
    }

    fn join(&self, left: Set, right: Set, method: Method) -> Result<(Plan, Vec<usize>)> {
        let ((left_plan, left_columns), (right_plan, right_columns)) =
            (self.build(left)?, self.build(right)?);
        let both = [&left_columns[..], &right_columns].concat();
        let (kind, keys, conditions, columns) = match self.test(right) {
            Some(test) => {
                let columns = if test.kind == JoinType::Left { both } else { left_columns.clone() };
                (test.kind, test.keys.clone(), test.conditions.clone(), columns)
            }
            None => (JoinType::Inner, self.keys(left, right), self.conditions(left, right), both),
        };
        let key = |[left, right]: [usize; 2]| {
            let left = column(&left_plan.schema(), position_in(&left_columns, left));
            (left, column(&right_plan.schema(), position_in(&right_columns, right)))
        };
        let on = keys.into_iter().map(key).collect();
        let filter = conjunction_opt(conditions).map(|all| self.filter(&all, &left_columns, &right_columns));
        let join = HashJoinExecBuilder::new(left_plan, right_plan, on, kind)
            .with_filter(filter.transpose()?)
            .with_partition_mode(PartitionMode::Partitioned);
        Ok((method.apply(&join.build()?)?, columns))
    }

    fn keys(&self, left: Set, right: Set) -> Vec<[usize; 2]> {
        let mut keys = Vec::new();
        for class in &self.graph.classes {
            let [left, right] = [left, right].map(|side| self.uncompared(class, side));
            if let (Some(first_left), Some(first_right)) = (left.first(), right.first()) {
                keys.extend(left.iter().map(|column| [*column, *first_right]));
                keys.extend(right[1..].iter().map(|column| [*first_left, *column]));
            }
        }
        keys
    }

    fn conditions(&self, left: Set, right: Set) -> Vec<Expr> {
        let is_due = |condition: &&Expr| {
            [left | right, left, right].map(|set| self.has_checked(set, condition)) == [true, false, false]
        };
        self.graph.conditions.iter().filter(is_due).cloned().collect()
    }

    fn filter(&self, condition: &Expr, left: &[usize], right: &[usize]) -> Result<JoinFilter> {
        let mentioned = columns_of(condition);
        let (mut used, mut origins) = (Vec::new(), Vec::new());
        for (side, columns) in [(JoinSide::Left, left), (JoinSide::Right, right)] {
            for (index, column) in columns.iter().enumerate().filter(|(_, column)| mentioned.contains(column))
            {
                used.push(*column);
                origins.push(ColumnIndex { index, side });
            }
        }
        let schema = self.graph.schema(&used);
        let condition = with_columns(condition, |number| column(&schema, position_in(&used, number)))?;
        Ok(JoinFilter::new(condition, origins, Arc::new(schema)))
    }
}

fn position_in(columns: &[usize], column: usize) -> usize {
    columns.iter().position(|other| *other == column).expect("a column that is needed later is kept")
}

/// The `wanted` of the plan's `columns`, under the names that `names` has.
fn select(plan: Plan, columns: &[usize], wanted: &[usize], names: &Schema) -> Result<Plan> {
    let schema = plan.schema();
    if columns == wanted && schema.fields() == names.fields() {
        return Ok(plan);
    }
    let named = wanted.iter().zip(names.fields());
    let named =
        named.map(|(number, field)| (column(&schema, position_in(columns, *number)), field.name().clone()));
    Ok(Arc::new(ProjectionExec::try_new(named.collect::<Vec<_>>(), plan)?))
}
