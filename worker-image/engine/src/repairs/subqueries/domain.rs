//! Where to read the values of outer columns a second time. The outer rows may come out differently then, as
//! under a `LIMIT`, and a value that is missed would give its row a wrong result. Too many do no harm.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, not_impl_err};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};

use crate::repairs::expressions::{columns, substitute};

/// A plan that is the same each time, and has at least the `values` that `plan` has.
pub(super) fn superset(plan: &LogicalPlan, values: Vec<Expr>) -> Result<(LogicalPlan, Vec<Expr>)> {
    if is_repeatable(plan)? && !values.iter().any(Expr::is_volatile) {
        return Ok((plan.clone(), values));
    }
    let uses_only = |input: &LogicalPlan| {
        values.iter().flat_map(Expr::column_refs).all(|column| input.schema().has_column(column))
    };
    let through = |input: &LogicalPlan, sources: &[Expr]| {
        let values = values.iter().map(|value| substitute(value.clone(), plan.schema(), sources));
        superset(input, values.collect::<Result<_>>()?)
    };
    let is_key =
        |keys: &[Expr], column| plan.schema().index_of_column(column).is_ok_and(|at| at < keys.len());
    match plan {
        LogicalPlan::Projection(node) => through(&node.input, &node.expr),
        LogicalPlan::SubqueryAlias(node) => through(&node.input, &columns(node.input.schema())),
        LogicalPlan::Distinct(Distinct::On(node)) => through(&node.input, &node.select_expr),
        LogicalPlan::Aggregate(node)
            if !matches!(node.group_expr[..], [] | [Expr::GroupingSet(_)])
                && values
                    .iter()
                    .flat_map(Expr::column_refs)
                    .all(|column| is_key(&node.group_expr, column)) =>
        {
            through(&node.input, &node.group_expr)
        }
        LogicalPlan::Filter(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Distinct(_)
        | LogicalPlan::Window(_)
            if uses_only(plan.inputs()[0]) =>
        {
            superset(plan.inputs()[0], values)
        }
        LogicalPlan::Join(node)
            if !matches!(node.join_type, JoinType::Right | JoinType::Full) && uses_only(&node.left) =>
        {
            superset(&node.left, values)
        }
        LogicalPlan::Join(node)
            if !matches!(node.join_type, JoinType::Left | JoinType::Full) && uses_only(&node.right) =>
        {
            superset(&node.right, values)
        }
        _ => not_impl_err!(
            "this correlated subquery reads its outer rows twice, and they may differ (as by LIMIT, random(), a \
             window or a sum of floats); correlate it by equalities alone, or store those rows with CREATE TABLE"
        ),
    }
}

fn is_repeatable(plan: &LogicalPlan) -> Result<bool> {
    let mut varies = false;
    plan.apply_with_subqueries(|node| {
        varies |= match node {
            LogicalPlan::Limit(_) | LogicalPlan::Window(_) | LogicalPlan::Distinct(Distinct::On(_)) => true,
            LogicalPlan::Aggregate(aggregate) => {
                let results = aggregate.schema.fields().iter().rev().zip(aggregate.aggr_expr.iter().rev());
                results
                    .into_iter()
                    .any(|(field, call)| depends_on_order(call, field.data_type().is_floating()))
            }
            _ => false,
        };
        node.apply_expressions(|expr| {
            varies |= expr.is_volatile();
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(!varies)
}

fn depends_on_order(call: &Expr, is_float: bool) -> bool {
    let depends = |part: &Expr| {
        Ok(matches!(part, Expr::AggregateFunction(call) if match call.func.name() {
            "min" | "max" | "count" | "bool_and" | "bool_or" => false,
            "sum" | "avg" => is_float,
            _ => true,
        }))
    };
    call.exists(depends).expect("the test cannot fail")
}
