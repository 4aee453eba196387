//! Subqueries as joins. DataFusion's own rules lift a correlated filter through any operator, mistake inner
//! columns for outer ones of the same name, and lose the NULL of `IN`; they are left nothing to do.
//!
//! An uncorrelated scalar subquery stays: it runs once, before its query.

mod domain;
mod joins;
mod lift;
mod lists;
mod names;
mod operators;
mod outer;
mod split;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, not_impl_err, plan_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, lit};

use self::joins::{filter, join, null_where_unmatched, outer_references};
use self::lift::Lifter;
use self::lists::WithItems;
use self::names::Names;
use self::outer::{Outer, becomes_join, needs_joins};
use super::expressions::{
    columns, named_as, project, rewrite_expressions, subquery_of, substitute, with_inputs,
};

pub(super) fn unnest_subqueries(plan: LogicalPlan) -> Result<LogicalPlan> {
    let names = Names::default();
    let plan = plan.transform_up_with_subqueries(|node| unnest(node, &names)).data()?;
    match outer_references(&plan).first() {
        Some(Expr::OuterReferenceColumn(_, column)) => {
            plan_err!(
                "a subquery cannot use {column} here: it must be grouped by or selected, or its table LATERAL"
            )
        }
        _ => Ok(plan),
    }
}

/// Whether it is a table in `FROM` that may use the columns of those before it.
pub(super) fn is_lateral(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => is_lateral(&alias.input),
        other => matches!(other, LogicalPlan::Subquery(_)),
    }
}

fn unnest(node: LogicalPlan, names: &Names) -> Result<Transformed<LogicalPlan>> {
    let mut has_any = false;
    node.apply_expressions(|expr| {
        has_any |= needs_joins(expr);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let wanted = columns(node.schema());
    let joined = match node {
        LogicalPlan::Join(join) if is_lateral(&join.right) => lateral(join, names)?,
        _ if !has_any => return Ok(Transformed::no(node)),
        LogicalPlan::Filter(filter) => filtered(Arc::unwrap_or_clone(filter.input), filter.predicate, names)?,
        LogicalPlan::Join(join) => in_join_condition(join, names)?,
        _ => {
            let [input] = node.inputs()[..] else {
                return not_impl_err!("this subquery is not supported here");
            };
            let mut outer = Outer::new(with_unselected_columns(input, &node)?, names);
            let node = rewrite_expressions(node, |expr| outer.value(expr))?;
            with_inputs(node, [outer.joined])?
        }
    };
    Ok(Transformed::yes(if columns(joined.schema()) == wanted { joined } else { project(joined, wanted)? }))
}

/// A subquery in `ORDER BY` may use a column that the select list below the sort leaves out.
fn with_unselected_columns(input: &LogicalPlan, node: &LogicalPlan) -> Result<LogicalPlan> {
    let (LogicalPlan::Sort(_), LogicalPlan::Projection(list)) = (node, input) else {
        return Ok(input.clone());
    };
    let missing = outer_references(node).into_iter().filter_map(|used| match used {
        Expr::OuterReferenceColumn(_, column)
            if !list.schema.has_column(&column) && list.input.schema().has_column(&column) =>
        {
            Some(Expr::Column(column))
        }
        _ => None,
    });
    project(Arc::clone(&list.input), list.expr.iter().cloned().chain(missing).collect())
}

fn filtered(input: LogicalPlan, condition: Expr, names: &Names) -> Result<LogicalPlan> {
    let (with_subqueries, plain): (Vec<_>, Vec<_>) =
        split_conjunction_owned(condition).into_iter().partition(needs_joins);
    let mut outer = Outer::new(filter(input, plain)?, names);
    let rest =
        with_subqueries.into_iter().map(|condition| outer.require(condition)).collect::<Result<Vec<_>>>()?;
    filter(outer.joined, rest.into_iter().flatten())
}

fn in_join_condition(mut join: Join, names: &Names) -> Result<LogicalPlan> {
    let condition = join.filter.take().expect("the planner gives a join no keys with subqueries");
    if join.join_type == JoinType::Inner {
        return filtered(LogicalPlan::Join(join), condition, names);
    }
    let mut sides = [&join.left, &join.right].map(|side| Outer::new(side.as_ref().clone(), names));
    let condition = condition.transform_down(|part| {
        let Some(subquery) = subquery_of(&part).filter(|_| becomes_join(&part)) else {
            return Ok(Transformed::no(part));
        };
        let outer = outer_references(&subquery.subquery);
        let outer = outer.iter().filter_map(|used| {
            if let Expr::OuterReferenceColumn(_, column) = used { Some(column) } else { None }
        });
        let used: Vec<_> = outer.chain(part.column_refs()).collect();
        let side = match [&join.left, &join.right]
            .map(|side| used.iter().any(|column| side.schema().has_column(column)))
        {
            [true, true] => {
                return not_impl_err!(
                    "a subquery in an outer join's condition can use only one of its sides"
                );
            }
            [_, is_right] => usize::from(is_right),
        };
        sides[side].value(part).map(|value| Transformed::new(value, true, TreeNodeRecursion::Jump))
    })?;
    join.filter = Some(condition.data);
    with_inputs(LogicalPlan::Join(join), sides.map(|side| side.joined))
}

fn lateral(lateral: Join, names: &Names) -> Result<LogicalPlan> {
    let Join { left, right, on, filter: condition, join_type, schema, .. } = lateral;
    let condition = conjunction(on.into_iter().map(|(left, right)| left.eq(right)).chain(condition));
    let left_columns = columns(left.schema());
    let mut lifter = Lifter::new(Arc::unwrap_or_clone(left), names);
    let both = lifter.outer.schema().join(right.schema())?;
    let keeps_rows =
        join_type == JoinType::Left && condition.as_ref().is_none_or(|condition| *condition == lit(true));
    if (keeps_rows || join_type == JoinType::Inner)
        && let Some(WithItems { plan, output }) = lifter.with_items(&right, keeps_rows)?
    {
        let values = [left_columns, output].concat();
        let condition = substitute(condition.unwrap_or(lit(true)), &both, &values)?;
        return project(filtered(plan, condition, names)?, named_as(values, &schema));
    }
    let (right, _) = lifter.import_references(&right)?;
    let lifted = lifter.rows(&right)?;
    let mut values: Vec<_> = left_columns
        .iter()
        .chain(&lifted.output)
        .map(|value| lifter.seen_from_outer(value.clone()))
        .collect::<Result<_>>()?;
    let condition = condition.map(|condition| substitute(condition, &both, &values)).transpose()?;
    let mut conditions = lifter.conditions(&lifted)?;
    let joined = match (join_type, condition) {
        (JoinType::Inner, condition) => filtered(
            join(lifter.outer, lifted.plan, join_type, conditions)?,
            condition.unwrap_or(lit(true)),
            names,
        )?,
        (_, Some(condition)) if needs_joins(&condition) => {
            return not_impl_err!("a subquery in the condition of an outer LATERAL join is not supported");
        }
        (_, condition) => {
            let marked = null_where_unmatched(lifted.plan, &mut values[left_columns.len()..], names)?;
            conditions.extend(condition);
            join(lifter.outer, marked, join_type, conditions)?
        }
    };
    project(joined, named_as(values, &schema))
}
