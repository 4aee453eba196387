//! Lifts the operators that look at several rows at once, or at several inputs.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, NullEquality, Result, ScalarValue, not_impl_err};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    Aggregate, DistinctOn, Expr, ExprSchemable, Join, Limit, LogicalPlan, Operator, SortExpr, Union, Window,
    binary_expr, lit, when,
};

use super::joins::{join, mark_join, null_where_unmatched};
use super::lift::{Lifted, Lifter};
use super::split::{Key, Split, localize};
use crate::repairs::expressions::{
    columns, named_as, project, rewrite_expressions, row_number, substitute, with_inputs,
};
use crate::repairs::ordered::{bounds, with_order_keys};

impl Lifter<'_> {
    pub fn aggregate(&self, input: Lifted, node: &Aggregate) -> Result<Lifted> {
        if node.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
            return not_impl_err!("a correlated subquery cannot have ROLLUP, CUBE or GROUPING SETS");
        }
        // SQL gives such an aggregate to the outer query.
        if let Some(call) =
            node.aggr_expr.iter().find(|call| self.is_dependent(call) && !call.any_column_refs())
        {
            return not_impl_err!(
                "an aggregate in a subquery cannot use only outer columns, as {} does",
                call.schema_name()
            );
        }
        let split =
            self.split(input, node.input.schema(), &[&node.group_expr[..], &node.aggr_expr].concat(), false)?;
        let LogicalPlan::Aggregate(local) =
            rewrite_expressions(LogicalPlan::Aggregate(node.clone()), |expr| split.localize(expr))?
        else {
            unreachable!("it stays an aggregate")
        };
        let groups = [local.group_expr, split.key_columns()].concat();
        let grouped = Aggregate::try_new(Arc::new(split.plan.clone()), groups, local.aggr_expr)?;
        let mut lifted = self.after(LogicalPlan::Aggregate(grouped), split)?;
        if node.group_expr.is_empty() {
            for (value, call) in lifted.output.iter_mut().zip(&node.aggr_expr) {
                let kind = value.get_type(lifted.plan.schema())?;
                let Expr::AggregateFunction(call) = call.clone().unalias_nested().data else { continue };
                // What it gives for no rows, such as the 0 of a count.
                let empty = match call.func.name() {
                    "approx_distinct" | "regr_count" => ScalarValue::new_zero(&kind)?,
                    _ => call.func.default_value(&kind)?,
                };
                if !empty.is_null() {
                    *value = when(value.clone().is_null(), lit(empty)).otherwise(value.clone())?;
                }
            }
            lifted.guards = Some(Vec::new());
        }
        Ok(lifted)
    }

    pub(super) fn window(&self, node: &Window) -> Result<Lifted> {
        let split = self.split(self.rows(&node.input)?, node.input.schema(), &node.window_expr, false)?;
        let by_keys = |part: Expr| match part {
            Expr::WindowFunction(mut call) => {
                call.params.partition_by.splice(..0, split.key_columns());
                Ok(Transformed::yes(Expr::WindowFunction(call)))
            }
            other => Ok(Transformed::no(other)),
        };
        let local = rewrite_expressions(LogicalPlan::Window(node.clone()), |call| {
            split.localize(call)?.transform_up(by_keys).data()
        })?;
        self.after(with_inputs(local, [split.plan.clone()])?, split)
    }

    /// The rows of `input`, and the number of each among those of its outer row and its `groups`.
    fn numbered(&self, input: &LogicalPlan, groups: &[Expr], order: &[SortExpr]) -> Result<(Lifted, Expr)> {
        let number = row_number(groups.to_vec(), order.to_vec())?;
        let mut lifted =
            self.window(&Window::try_new(vec![number.alias("__number")], Arc::new(input.clone()))?)?;
        let number = lifted.output.pop().expect("it is the last column");
        Ok((lifted, number))
    }

    pub(super) fn limit(&self, node: &Limit) -> Result<Lifted> {
        let Some((skip, fetch)) = bounds(node) else {
            return not_impl_err!("a subquery's LIMIT and OFFSET must be constants");
        };
        let (input, order) =
            with_order_keys(&node.input)?.unwrap_or_else(|| (node.input.as_ref().clone(), Vec::new()));
        let (mut lifted, number) = self.numbered(&input, &[], &order)?;
        lifted.output.truncate(node.input.schema().fields().len());
        let last = fetch.map(|fetch| number.clone().lt_eq(lit(skip.saturating_add(fetch))));
        self.restrict(lifted, last.into_iter().chain((skip > 0).then(|| number.gt(lit(skip)))).collect())
    }

    pub(super) fn distinct_on(&self, node: &DistinctOn) -> Result<Lifted> {
        let (lifted, number) =
            self.numbered(&node.input, &node.on_expr, node.sort_expr.as_deref().unwrap_or_default())?;
        let output = self.all_over(node.select_expr.clone(), node.input.schema(), &lifted)?;
        self.restrict(Lifted { output, ..lifted }, vec![number.eq(lit(1_u64))])
    }

    pub(super) fn union(&self, node: &Union, references: &[Expr]) -> Result<Lifted> {
        let splits =
            node.inputs.iter().map(|input| self.split(self.rows(input)?, input.schema(), references, true));
        let mut splits = splits.collect::<Result<Vec<_>>>()?;
        let first = Arc::clone(splits[0].plan.schema());
        let alike = |split: &Split| {
            project(split.plan.clone(), named_as(columns(split.plan.schema()), &first)).map(Arc::new)
        };
        let union = Union::try_new_with_loose_types(splits.iter().map(alike).collect::<Result<_>>()?)?;
        self.after(LogicalPlan::Union(union), splits.swap_remove(0))
    }

    pub(super) fn join(&self, node: &Join, references: &[Expr]) -> Result<Lifted> {
        let (mut left, mut right) = (self.rows(&node.left)?, self.rows(&node.right)?);
        let equal = match node.null_equality {
            NullEquality::NullEqualsNull => Operator::IsNotDistinctFrom,
            NullEquality::NullEqualsNothing => Operator::Eq,
        };
        let both = node.left.schema().join(node.right.schema())?;
        let keys = node.on.iter().map(|(left, right)| binary_expr(left.clone(), equal, right.clone()));
        let written: Vec<_> =
            keys.chain(node.filter.clone().into_iter().flat_map(split_conjunction_owned)).collect();
        let over = |left: &Lifted, right: &Lifted| {
            let values = [&left.output[..], &right.output].concat();
            written
                .iter()
                .map(|condition| substitute(condition.clone(), &both, &values))
                .collect::<Result<Vec<_>>>()
        };
        let mut on = over(&left, &right)?;
        if node.join_type == JoinType::Inner {
            let plan = join(left.plan, right.plan, JoinType::Inner, Vec::new())?;
            let (conditions, output) =
                ([left.conditions, right.conditions].concat(), [left.output, right.output].concat());
            return self.restrict(Lifted { plan, conditions, output, guards: None }, on);
        }
        let follows_left = matches!(
            node.join_type,
            JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark
        );
        let mut keys = Vec::new();
        if !follows_left
            || !self.references(&node.right).is_empty()
            || on.iter().any(|condition| self.is_dependent(condition))
        {
            let left_split = self.split(left, node.left.schema(), references, true)?;
            let left_keys = left_split.keys.clone();
            left = self.after(left_split.plan.clone(), left_split)?;
            // The left rows bring the outer values along. A domain on the right too would meet its rows without
            // this join's keys, which may be the only equalities.
            let moved = if follows_left {
                std::mem::take(&mut right.conditions)
            } else {
                let right_split = self.split(right, node.right.schema(), references, true)?;
                keys = left_keys.iter().cloned().zip(right_split.keys.iter().cloned()).collect();
                right = self.after(right_split.plan.clone(), right_split)?;
                Vec::new()
            };
            on = over(&left, &right)?
                .into_iter()
                .chain(moved)
                .map(|condition| localize(condition, &left_keys))
                .collect::<Result<_>>()?;
        }
        if node.join_type == JoinType::Left
            && right.output.iter().any(|value| !matches!(value, Expr::Column(_)))
        {
            right.plan = null_where_unmatched(right.plan, &mut right.output, self.names)?;
        }
        let column = |key: &Key| Expr::Column(key.column.clone());
        on.extend(
            keys.iter()
                .map(|(left, right)| binary_expr(column(left), Operator::IsNotDistinctFrom, column(right))),
        );
        let (conditions, mut output) = match node.join_type {
            JoinType::Left => (left.conditions, [left.output, right.output].concat()),
            JoinType::Right => (right.conditions, [left.output, right.output].concat()),
            JoinType::Full => {
                let either = |(left, right): &(Key, Key)| {
                    binary_expr(left.outer.clone(), left.op, coalesce(vec![column(left), column(right)]))
                };
                (keys.iter().map(either).collect(), [left.output, right.output].concat())
            }
            _ if follows_left => (left.conditions, left.output),
            _ => (right.conditions, right.output),
        };
        if node.join_type != JoinType::LeftMark {
            return Ok(Lifted {
                plan: join(left.plan, right.plan, node.join_type, on)?,
                conditions,
                output,
                guards: None,
            });
        }
        let (plan, found) = mark_join(left.plan, right.plan, on, self.names)?;
        output.push(found);
        Ok(Lifted { plan, conditions, output, guards: None })
    }
}
