//! What several repairs do with the expressions of a logical plan.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, Result, ScalarValue};
use datafusion::functions_window::expr_fn;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, LogicalPlan, Projection, SortExpr, Subquery, WindowFrame,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

pub(super) fn any_part(expr: &Expr, mut test: impl FnMut(&Expr) -> bool) -> bool {
    expr.exists(|part| Ok(test(part))).expect("the test cannot fail")
}

pub(super) fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(exists) => Some(&exists.subquery),
        Expr::InSubquery(test) => Some(&test.subquery),
        Expr::SetComparison(test) => Some(&test.subquery),
        _ => None,
    }
}

pub(super) fn has_subquery(expr: &Expr) -> bool {
    any_part(expr, |part| subquery_of(part).is_some())
}

/// Whether it is the same for every row, as `now()` is.
pub(super) fn is_constant(expr: &Expr) -> bool {
    use Expr::*;
    let varies = |part: &Expr| {
        matches!(
            part,
            Column(_)
                | OuterReferenceColumn(..)
                | LambdaVariable(_)
                | AggregateFunction(_)
                | WindowFunction(_)
        ) || part.is_volatile_node()
            || subquery_of(part).is_some()
    };
    !any_part(expr, varies)
}

/// The value of a constant, unless it depends on when the query runs, or fails.
pub(super) fn value_of(expr: &Expr) -> Option<ScalarValue> {
    if let Expr::Literal(value, _) = expr {
        return Some(value.clone());
    }
    let simplifier = ExprSimplifier::new(is_constant(expr).then(|| SimplifyContext::builder().build())?);
    simplifier.simplify(expr.clone().unalias()).ok()?.as_literal().cloned()
}

pub(super) fn columns(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

/// Without the builder's search for each column, which fails on some schemas that are valid.
pub(crate) fn project(input: impl Into<Arc<LogicalPlan>>, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Projection::try_new(exprs, input.into()).map(LogicalPlan::Projection)
}

pub(super) fn row_number(groups: Vec<Expr>, order: Vec<SortExpr>) -> Result<Expr> {
    let rows_so_far = WindowFrame::new(Some(true));
    expr_fn::row_number().partition_by(groups).order_by(order).window_frame(rows_so_far).build()
}

pub(super) fn named(expr: Expr, column: &Column) -> Expr {
    match expr.unalias() {
        Expr::Column(same) if same == *column => Expr::Column(same),
        other => other.alias_qualified(column.relation.clone(), &column.name),
    }
}

/// The expressions under the names of `schema`'s columns.
pub(super) fn named_as(exprs: impl IntoIterator<Item = Expr>, schema: &DFSchema) -> Vec<Expr> {
    exprs.into_iter().zip(schema.columns()).map(|(expr, column)| named(expr, &column)).collect()
}

/// Puts `values` in place of `schema`'s columns.
pub(super) fn substitute(expr: Expr, schema: &DFSchema, values: &[Expr]) -> Result<Expr> {
    expr.transform_up(|part| match &part {
        Expr::Column(column) => {
            Ok(Transformed::yes(values[schema.index_of_column(column)?].clone().unalias()))
        }
        _ => Ok(Transformed::no(part)),
    })
    .data()
}

/// Rewrites a node's expressions, and keeps the names by which the nodes above refer to them.
pub(super) fn rewrite_expressions(
    node: LogicalPlan,
    mut rewrite: impl FnMut(Expr) -> Result<Expr>,
) -> Result<LogicalPlan> {
    if let LogicalPlan::Unnest(_) = node {
        return Ok(node);
    }
    let (names, is_sort) = (NamePreserver::new(&node), matches!(node, LogicalPlan::Sort(_)));
    let mut keeping_name = |expr: Expr| {
        let name = names.save(&expr);
        rewrite(expr).map(|expr| Transformed::yes(if is_sort { expr } else { name.restore(expr) }))
    };
    node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut keeping_name),
        _ => keeping_name(expr),
    })
    .data()
}

/// The node over other inputs.
pub(super) fn with_inputs(
    node: LogicalPlan,
    inputs: impl IntoIterator<Item = LogicalPlan>,
) -> Result<LogicalPlan> {
    let mut inputs = inputs.into_iter();
    node.map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))?.data.recompute_schema()
}
