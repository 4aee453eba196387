//! Names in a subquery that DataFusion has taken for the outer query's, perhaps by mistake.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, plan_err};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan};

/// Calls `visit` with each part of each expression, and its node.
fn each_part(
    plan: &LogicalPlan,
    mut visit: impl FnMut(&Expr, &LogicalPlan) -> Result<TreeNodeRecursion>,
) -> Result<TreeNodeRecursion> {
    plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(|part| visit(part, node))))
}

fn inner_names(node: &LogicalPlan) -> impl Iterator<Item = &String> {
    node.inputs().into_iter().flat_map(|input| input.schema().fields()).map(|field| field.name())
}

fn as_outer(expr: &Expr) -> Option<&Column> {
    if let Expr::OuterReferenceColumn(_, column) = expr { Some(column) } else { None }
}

/// DataFusion takes a name that two of a subquery's tables have for the outer query's. The plan does not show
/// whether the name had its table before it.
pub(crate) fn may_hide_ambiguity(plan: &LogicalPlan) -> Result<bool> {
    let found = each_part(plan, |part, node| {
        let is_shared = |column: &Column| inner_names(node).filter(|name| **name == column.name).count() > 1;
        Ok(if as_outer(part).is_some_and(is_shared) {
            TreeNodeRecursion::Stop
        } else {
            TreeNodeRecursion::Continue
        })
    })?;
    Ok(found == TreeNodeRecursion::Stop)
}

/// As in PostgreSQL, an outer `email` goes before the subquery's own `Email`. Nobody means that in
/// `email IN (SELECT email FROM f)`, or in `WHERE email = outer.email`.
pub(crate) fn check_captures(plan: &LogicalPlan) -> Result<()> {
    let check = |part: &Expr, node: &LogicalPlan| {
        let suspect = match (part, node) {
            (Expr::BinaryExpr(BinaryExpr { left, right, .. }), LogicalPlan::Filter(_)) => {
                as_outer(left).filter(|column| Some(*column) == as_outer(right))
            }
            (_, LogicalPlan::Projection(list)) if list.expr == std::slice::from_ref(part) => as_outer(part),
            _ => None,
        };
        let Some(Column { name, .. }) = suspect else { return Ok(TreeNodeRecursion::Continue) };
        match inner_names(node).find(|own| *own != name && own.to_lowercase() == *name) {
            Some(own) => {
                plan_err!("{name} is the outer query's column here; for the subquery's own, write {own:?}")
            }
            None => Ok(TreeNodeRecursion::Continue),
        }
    };
    each_part(plan, check).map(drop)
}
