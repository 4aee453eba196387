//! Joins the outer rows with what each subquery gives for them.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, plan_err};
use datafusion::functions_aggregate::count::count;
use datafusion::functions_aggregate::expr_fn::{bool_or, first_value};
use datafusion::logical_expr::expr::SetQuantifier;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Expr, LogicalPlan, LogicalPlanBuilder, Operator, binary_expr, lit, when,
};

use super::joins::{filter, join, mark_join, outer_references, with_columns};
use super::lift::Lifter;
use super::names::Names;
use crate::repairs::expressions::{any_part, columns, subquery_of};
use crate::repairs::functions::single_row::SINGLE_ROW;

/// The rows that subqueries are evaluated for, and those rows with the subqueries' results so far.
pub(super) struct Outer<'a> {
    lifter: Lifter<'a>,
    pub joined: LogicalPlan,
}

/// Whether the subquery has a row, or one for which `operand op item` is true.
struct SubqueryPredicate {
    rows: Arc<LogicalPlan>,
    comparison: Option<(Expr, Operator)>,
    is_negated: bool,
}

impl SubqueryPredicate {
    fn of(expr: &Expr) -> Result<Option<Self>> {
        let (subquery, comparison, is_negated) = match expr {
            Expr::Not(inner) => {
                return Ok(Self::of(inner)?.map(|search| Self { is_negated: !search.is_negated, ..search }));
            }
            Expr::Exists(exists) => (&exists.subquery, None, exists.negated),
            Expr::InSubquery(test) => (&test.subquery, Some((&test.expr, Operator::Eq)), test.negated),
            Expr::SetComparison(test) => match (test.quantifier, test.op.negate()) {
                (SetQuantifier::Any, Some(_)) => (&test.subquery, Some((&test.expr, test.op)), false),
                (SetQuantifier::All, Some(opposite)) => (&test.subquery, Some((&test.expr, opposite)), true),
                (_, None) => return plan_err!("{} cannot go before ANY or ALL", test.op),
            },
            _ => return Ok(None),
        };
        let comparison = comparison.map(|(operand, op)| (operand.as_ref().clone(), op));
        Ok(Some(Self { rows: Arc::clone(&subquery.subquery), comparison, is_negated }))
    }
}

impl<'a> Outer<'a> {
    pub(super) fn new(input: LogicalPlan, names: &'a Names) -> Self {
        Self { joined: input.clone(), lifter: Lifter::new(input, names) }
    }

    fn join(&mut self, right: LogicalPlan, kind: JoinType, conditions: Vec<Expr>) -> Result<()> {
        self.joined = join(std::mem::take(&mut self.joined), right, kind, conditions)?;
        Ok(())
    }

    fn add_columns(&mut self, added: Vec<Expr>) -> Result<()> {
        self.joined = with_columns(std::mem::take(&mut self.joined), added)?;
        Ok(())
    }

    fn import_references(&mut self, subquery: &LogicalPlan) -> Result<LogicalPlan> {
        let (subquery, added) = self.lifter.import_references(subquery)?;
        self.add_columns(added)?;
        Ok(subquery)
    }

    fn search(&mut self, expr: &Expr) -> Result<Option<SubqueryPredicate>> {
        let Some(mut search) = SubqueryPredicate::of(expr)? else { return Ok(None) };
        search.rows = Arc::new(self.import_references(&search.rows)?);
        if let Some((operand, _)) = &mut search.comparison {
            *operand = self.value(std::mem::take(operand))?;
            // It is used more than once.
            if operand.is_volatile() {
                let name = self.lifter.names.column("operand");
                self.add_columns(vec![operand.clone().alias(&name.name)])?;
                *operand = Expr::Column(name);
            }
        }
        Ok(Some(search))
    }

    /// Drops the rows for which `condition` is not true, or returns a condition that does.
    pub(super) fn require(&mut self, condition: Expr) -> Result<Option<Expr>> {
        let Some(search) = self.search(&condition)? else { return self.truth(condition).map(Some) };
        let kind = if search.is_negated { JoinType::LeftAnti } else { JoinType::LeftSemi };
        let (rows, conditions) = self.matching(&search)?;
        if conditions.is_empty() {
            let found = self.exists(rows, conditions)?;
            return Ok(Some(if search.is_negated { !found } else { found }));
        }
        self.join(rows, kind, conditions)?;
        Ok(if search.is_negated { self.is_unknown(&search)?.map(|is_unknown| !is_unknown) } else { None })
    }

    /// The condition for a place where NULL is as good as false.
    fn truth(&mut self, condition: Expr) -> Result<Expr> {
        match condition {
            Expr::BinaryExpr(BinaryExpr { left, op, right })
                if op.is_logic_operator() && (needs_joins(&left) || needs_joins(&right)) =>
            {
                Ok(binary_expr(self.truth(*left)?, op, self.truth(*right)?))
            }
            _ if SubqueryPredicate::of(&condition)?.is_some_and(|search| !search.is_negated) => {
                let search = self.search(&condition)?.expect("it is one");
                let (rows, conditions) = self.matching(&search)?;
                self.exists(rows, conditions)
            }
            other => self.value(other),
        }
    }

    pub(super) fn value(&mut self, expr: Expr) -> Result<Expr> {
        expr.transform_down(|part| {
            let value = match (&part, becomes_join(&part)) {
                (_, false) => return Ok(Transformed::no(part)),
                (Expr::ScalarSubquery(scalar), _) => self.scalar(&scalar.subquery)?,
                _ => {
                    let search = self.search(&part)?.expect("the other subqueries are searches");
                    let (rows, conditions) = self.matching(&search)?;
                    let found = self.exists(rows, conditions)?;
                    let found = match self.is_unknown(&search)? {
                        Some(is_unknown) => when(found, lit(true)).when(!is_unknown, lit(false)).end()?,
                        None => found,
                    };
                    if search.is_negated { !found } else { found }
                }
            };
            Ok(Transformed::new(value, true, TreeNodeRecursion::Jump))
        })
        .data()
    }

    /// The subquery's rows, and when one of them is what an outer row looks for.
    fn matching(&self, search: &SubqueryPredicate) -> Result<(LogicalPlan, Vec<Expr>)> {
        let lifted = self.lifter.rows(&search.rows)?;
        let mut conditions = self.lifter.conditions(&lifted)?;
        if let Some((operand, op)) = &search.comparison {
            conditions.push(binary_expr(
                operand.clone(),
                *op,
                self.lifter.seen_from_outer(lifted.output[0].clone())?,
            ));
        }
        Ok((lifted.plan, conditions))
    }

    fn exists(&mut self, rows: LogicalPlan, conditions: Vec<Expr>) -> Result<Expr> {
        let joins_sides = |condition: &Expr| {
            condition.column_refs().iter().any(|column| self.joined.schema().has_column(column))
        };
        if !conditions.iter().any(joins_sides) {
            let first = LogicalPlanBuilder::from(filter(rows, conditions)?).limit(0, Some(1))?.build()?;
            return Ok(self.total(first, count(lit(1_i64)))?.gt(lit(0_i64)));
        }
        let found;
        (self.joined, found) =
            mark_join(std::mem::take(&mut self.joined), rows, conditions, self.lifter.names)?;
        Ok(found)
    }

    /// An aggregate of all `rows`, beside each outer row.
    fn total(&mut self, rows: LogicalPlan, aggregate: Expr) -> Result<Expr> {
        let name = self.lifter.names.column("total");
        let total = Aggregate::try_new(Arc::new(rows), Vec::new(), vec![aggregate.alias(&name.name)])?;
        self.join(LogicalPlan::Aggregate(total), JoinType::Inner, Vec::new())?;
        Ok(Expr::Column(name))
    }

    /// Whether the comparison is NULL for some row of the subquery.
    fn is_unknown(&mut self, search: &SubqueryPredicate) -> Result<Option<Expr>> {
        let Some((operand, _)) = &search.comparison else { return Ok(None) };
        let lifted = self.lifter.rows(&search.rows)?;
        let (item, mut conditions) = (&lifted.output[0], self.lifter.conditions(&lifted)?);
        if conditions.is_empty() && !self.lifter.is_dependent(item) {
            // NULL if there are no rows.
            let has_null = self.total(lifted.plan, bool_or(item.clone().is_null()))?;
            return Ok(Some(
                has_null.clone().is_true().or(operand.clone().is_null().and(has_null.is_not_null())),
            ));
        }
        conditions.push(operand.clone().is_null().or(self.lifter.seen_from_outer(item.clone())?.is_null()));
        self.exists(lifted.plan, conditions).map(Some)
    }

    fn scalar(&mut self, subquery: &LogicalPlan) -> Result<Expr> {
        let [value] = &columns(subquery.schema())[..] else {
            return plan_err!("a scalar subquery must have one column");
        };
        let subquery = self.import_references(subquery)?;
        let mut lifted = self.lifter.lift(&subquery)?;
        if lifted.guards.is_none() {
            let aggregates =
                vec![first_value(value.clone(), Vec::new()).alias("value"), count(lit(1_i64)).alias("rows")];
            let counted = Aggregate::try_new(Arc::new(subquery), Vec::new(), aggregates)?;
            lifted = self.lifter.aggregate(lifted, &counted)?;
            lifted.output = vec![SINGLE_ROW.call(lifted.output)];
        }
        let conditions = self.lifter.conditions(&lifted)?;
        self.join(lifted.plan, JoinType::Left, conditions)?;
        let value = lifted.output.swap_remove(0);
        self.lifter.seen_from_outer(match conjunction(lifted.guards.into_iter().flatten()) {
            Some(has_row) => when(has_row, value).end()?,
            None => value,
        })
    }
}

pub(super) fn becomes_join(expr: &Expr) -> bool {
    match expr {
        Expr::ScalarSubquery(scalar) => !outer_references(&scalar.subquery).is_empty(),
        other => subquery_of(other).is_some(),
    }
}

pub(super) fn needs_joins(expr: &Expr) -> bool {
    any_part(expr, becomes_join)
}
