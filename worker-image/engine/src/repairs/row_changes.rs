//! DataFusion takes the condition of a `DELETE` or `UPDATE` from the filters that it finds in the optimized
//! plan. Where that has become a join, or no rows at all, it finds none and changes every row.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, WriteOp, lit};

use super::expressions::has_subquery;

pub(crate) fn changes_rows(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Dml(dml) if matches!(dml.op, WriteOp::Delete | WriteOp::Update))
}

pub(super) fn check_row_changes(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !changes_rows(&plan) {
        return Ok(plan);
    }
    let rows = plan.inputs()[0];
    if matches!(rows, LogicalPlan::EmptyRelation(empty) if !empty.produce_one_row) {
        return LogicalPlanBuilder::empty(true).project([lit(0_u64).alias("count")])?.build();
    }
    let is_missed = |node: &LogicalPlan| {
        use LogicalPlan::*;
        Ok(!matches!(node, Projection(_) | Filter(_) | SubqueryAlias(_) | TableScan(_))
            || node.expressions().iter().any(has_subquery))
    };
    if rows.exists(is_missed)? {
        return not_impl_err!(
            "DELETE and UPDATE take a condition on the table's own columns, without a subquery, a join or LIMIT"
        );
    }
    Ok(plan)
}
