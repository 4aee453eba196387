//! The plan nodes that subqueries are rebuilt from.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, NullEquality, Result};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Filter, Join, JoinConstraint, LogicalPlan, SubqueryAlias, lit, when};

use super::names::Names;
use crate::repairs::expressions::{columns, project};

pub(super) fn outer_references(plan: &LogicalPlan) -> Vec<Expr> {
    let mut found = Vec::new();
    let mut note = |part: &Expr| {
        if matches!(part, Expr::OuterReferenceColumn(..)) && !found.contains(part) {
            found.push(part.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut note)))
        .expect("it cannot fail");
    found
}

pub(super) fn filter(input: LogicalPlan, conditions: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(condition) => Filter::try_new(condition, Arc::new(input)).map(LogicalPlan::Filter),
        None => Ok(input),
    }
}

pub(super) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    let condition = conjunction(conditions).or_else(|| (kind != JoinType::Inner).then(|| lit(true)));
    let (left, right, equality) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Join::try_new(left, right, Vec::new(), condition, kind, JoinConstraint::On, equality, false)
        .map(LogicalPlan::Join)
}

pub(super) fn with_columns(rows: LogicalPlan, added: Vec<Expr>) -> Result<LogicalPlan> {
    if added.is_empty() {
        return Ok(rows);
    }
    let all = [columns(rows.schema()), added].concat();
    project(rows, all)
}

/// Adds a column to the rows. The test of it is false where an outer join has found no row.
pub(super) fn with_marker(rows: LogicalPlan, names: &Names) -> Result<(LogicalPlan, Expr)> {
    let name = names.column("matched");
    Ok((with_columns(rows, vec![lit(true).alias(&name.name)])?, Expr::Column(name).is_not_null()))
}

/// For `values` that are computed after an outer join with `rows`, which makes only the columns NULL.
pub(super) fn null_where_unmatched(
    rows: LogicalPlan,
    values: &mut [Expr],
    names: &Names,
) -> Result<LogicalPlan> {
    let (marked, is_matched) = with_marker(rows, names)?;
    for value in values {
        *value = when(is_matched.clone(), value.clone()).end()?;
    }
    Ok(marked)
}

/// `left` with a column that says whether any of `rows` meets the conditions.
pub(super) fn mark_join(
    left: LogicalPlan,
    rows: LogicalPlan,
    conditions: Vec<Expr>,
    names: &Names,
) -> Result<(LogicalPlan, Expr)> {
    // The mark takes its qualifier from the columns of `rows`, so they need one, and one of them must stay in use.
    let (table, (rows, is_there)) = (names.column("subquery").name, with_marker(rows, names)?);
    let is_inner = |column: &Column| rows.schema().has_column(column);
    let uses_rows = conditions.iter().any(|condition| condition.column_refs().into_iter().any(is_inner));
    let qualify = |part: Expr| match part {
        Expr::Column(column) if is_inner(&column) => {
            Ok(Transformed::yes(Column::new(Some(table.as_str()), column.name).into()))
        }
        other => Ok(Transformed::no(other)),
    };
    let conditions = conditions.into_iter().chain((!uses_rows).then_some(is_there));
    let conditions =
        conditions.map(|condition| condition.transform_up(qualify).data()).collect::<Result<_>>()?;
    let aliased = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(rows), table.as_str())?);
    let (mut kept, found) = (columns(left.schema()), names.column("found"));
    kept.push(Expr::from(Column::new(Some(table.as_str()), "mark")).alias(&found.name));
    Ok((project(join(left, aliased, JoinType::LeftMark, conditions)?, kept)?, Expr::Column(found)))
}
