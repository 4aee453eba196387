//! Neighbouring inner, semi, anti and one-sided outer joins, taken apart into what they join and how.
//! Columns are numbered across the whole graph.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::Plan;
use super::estimate::origins;
use super::expressions::{Expr, cannot_fail, keys, position, with_columns};

/// Every way to split every subset is tried. Joins beyond this many inputs form graphs of their own.
const MAX_RELATIONS: usize = 10;

/// Relations, as bits.
pub(super) type Set = usize;

pub(super) struct Relation {
    pub plan: Plan,
    pub columns: Vec<usize>,
    pub test: Option<Test>,
}

/// The rows of others are looked up in the relation: it is the subquery of an `EXISTS` or an `IN`, or the side of an
/// outer join that is padded with NULLs.
pub(super) struct Test {
    pub kind: JoinType,
    /// The tested column, and the subquery's.
    pub keys: Vec<[usize; 2]>,
    pub conditions: Vec<Expr>,
}

impl Test {
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.keys.iter().flatten().copied().chain(self.conditions.iter().flat_map(columns_of))
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub relations: Vec<Relation>,
    /// Columns that are all equal, whether or not the query compares each two of them.
    pub classes: Vec<BTreeSet<usize>>,
    pub conditions: Vec<Expr>,
    pub output: Vec<usize>,
    pub fields: Vec<FieldRef>,
    owners: Vec<usize>,
    joins: usize,
    takes_outer_joins: bool,
}

pub(super) fn columns_of(expr: &Expr) -> Vec<usize> {
    collect_columns(expr).iter().map(Column::index).collect()
}

pub(super) fn is_movable(join: &HashJoinExec) -> bool {
    use JoinType::*;
    matches!(join.join_type(), Inner | LeftSemi | RightSemi | LeftAnti | RightAnti) && is_plain(join)
}

fn is_plain(join: &HashJoinExec) -> bool {
    join.null_equality() == NullEquality::NullEqualsNothing
        && !join.null_aware
        && keys(join).is_some()
        && join.filter().is_none_or(|filter| cannot_fail(filter.expression(), filter.schema()))
}

impl Graph {
    pub fn of(plan: &Plan) -> Result<Self> {
        let graph = Self::with(plan, true)?;
        if graph.joins_on_padded_column() { Self::with(plan, false) } else { Ok(graph) }
    }

    fn with(plan: &Plan, takes_outer_joins: bool) -> Result<Self> {
        let mut graph = Self { takes_outer_joins, ..Self::default() };
        graph.output = graph.add(plan)?;
        Ok(graph)
    }

    /// Such an inner join has to wait for the outer one.
    fn joins_on_padded_column(&self) -> bool {
        let mut used =
            self.classes.iter().flatten().copied().chain(self.conditions.iter().flat_map(columns_of));
        used.any(|column| self.relations[self.owners[column]].test.is_some())
    }

    fn takes(&self, join: &HashJoinExec) -> bool {
        let is_outer = matches!(join.join_type(), JoinType::Left | JoinType::Right);
        self.joins + 1 < MAX_RELATIONS
            && (is_movable(join) || (self.takes_outer_joins && is_outer && is_plain(join)))
    }

    pub fn relations_of(&self, columns: impl IntoIterator<Item = usize>) -> Set {
        columns.into_iter().fold(0, |set, column| set | 1 << self.owners[column])
    }

    /// DataFusion moves some expressions between nodes by their columns' names, so those are made unique.
    pub fn schema(&self, columns: &[usize]) -> Schema {
        let field = |column: &usize| {
            let field = self.fields[*column].as_ref().clone();
            match self.fields[..*column].iter().any(|earlier| earlier.name() == field.name()) {
                true => field.clone().with_name(format!("{}#{column}", field.name())),
                false => field,
            }
        };
        Schema::new(columns.iter().map(field).collect::<Vec<_>>())
    }

    /// Returns the plan's columns.
    fn add(&mut self, plan: &Plan) -> Result<Vec<usize>> {
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>()
            && let Some(kept) =
                projection.expr().iter().map(|column| position(&column.expr)).collect::<Option<Vec<_>>>()
        {
            let all = self.add(projection.input())?;
            return Ok(kept.into_iter().map(|position| all[position]).collect());
        }
        match plan.downcast_ref::<HashJoinExec>() {
            Some(join) if self.takes(join) => self.add_join(join),
            _ => Ok(self.add_relation(plan)),
        }
    }

    fn add_relation(&mut self, plan: &Plan) -> Vec<usize> {
        let first = self.fields.len();
        self.fields.extend(plan.schema().fields().iter().cloned());
        self.owners.resize(self.fields.len(), self.relations.len());
        let columns: Vec<_> = (first..self.fields.len()).collect();
        self.relations.push(Relation { plan: Arc::clone(plan), columns: columns.clone(), test: None });
        columns
    }

    fn add_join(&mut self, join: &HashJoinExec) -> Result<Vec<usize>> {
        self.joins += 1;
        let is_mirrored =
            matches!(join.join_type(), JoinType::RightSemi | JoinType::RightAnti | JoinType::Right);
        let (kind, [first, second]) = match is_mirrored {
            true => (join.join_type().swap(), [1, 0]),
            false => (*join.join_type(), [0, 1]),
        };
        let (inputs, mut sides) = ([join.left(), join.right()], [Vec::new(), Vec::new()]);
        sides[first] = self.add(inputs[first])?;
        sides[second] = match kind {
            JoinType::Inner => self.add(inputs[second])?,
            _ => self.add_relation(inputs[second]),
        };
        if kind == JoinType::Left {
            for column in &sides[second] {
                Arc::make_mut(&mut self.fields[*column]).set_nullable(true);
            }
        }
        let keys = keys(join).expect("the join is movable").into_iter();
        let keys: Vec<_> = keys.map(|key| [first, second].map(|side| sides[side][key[side]])).collect();
        let mut conditions = Vec::new();
        if let Some(filter) = join.filter() {
            let condition = with_columns(filter.expression(), |position| {
                let origin = &filter.column_indices()[position];
                Arc::new(Column::new("", sides[usize::from(origin.side == JoinSide::Right)][origin.index]))
            })?;
            conditions.extend(split_conjunction(&condition).into_iter().cloned());
        }
        if kind == JoinType::Inner {
            keys.into_iter().for_each(|key| self.equate(key));
            self.conditions.extend(conditions);
        } else {
            self.relations.last_mut().expect("it was just added").test =
                Some(Test { kind, keys, conditions });
        }
        Ok(origins(join).into_iter().flatten().map(|(side, position)| sides[side][position]).collect())
    }

    fn equate(&mut self, key: [usize; 2]) {
        let known = self.classes.extract_if(.., |class| key.iter().any(|column| class.contains(column)));
        let merged = known.flatten().chain(key).collect();
        self.classes.push(merged);
    }
}
