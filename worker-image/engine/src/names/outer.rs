//! Names in a subquery that DataFusion has taken for the outer query's, perhaps by mistake.

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};

/// It does so with a name that two of the subquery's tables have, or that one has in another case. The plan does not
/// show whether the name had its table before it, so the lenient lookup must tell.
pub(crate) fn may_hide_ambiguity(plan: &LogicalPlan) -> Result<bool> {
    let check = |part: &Expr, node: &LogicalPlan| {
        let Expr::OuterReferenceColumn(_, outer) = part else { return TreeNodeRecursion::Continue };
        let inner = node.inputs().into_iter().flat_map(|input| input.schema().fields());
        let alike: Vec<_> =
            inner.map(|field| field.name()).filter(|name| name.to_lowercase() == outer.name).collect();
        if alike.is_empty() || alike == [&outer.name] {
            TreeNodeRecursion::Continue
        } else {
            TreeNodeRecursion::Stop
        }
    };
    let found = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| expr.apply(|part| Ok(check(part, node))))
    })?;
    Ok(found == TreeNodeRecursion::Stop)
}
