//! DataFusion holds two timestamps to be the same constant whatever their zones, and so computes one expression in
//! place of another that has a different type.

use std::collections::HashMap;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

/// Stands in for DataFusion's rule.
#[derive(Debug)]
pub(super) struct ZoneAwareCse;

impl OptimizerRule for ZoneAwareCse {
    fn name(&self) -> &str {
        "common_sub_expression_eliminate"
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        match has_one_time_in_two_zones(&plan)? {
            true => Ok(Transformed::no(plan)),
            false => CommonSubexprEliminate::new().rewrite(plan, config),
        }
    }
}

fn has_one_time_in_two_zones(plan: &LogicalPlan) -> Result<bool> {
    let mut types = HashMap::new();
    let mut check = |expr: &Expr| {
        let differs = expr.as_literal().is_some_and(|value| {
            let kind = value.data_type();
            matches!(kind, DataType::Timestamp(..))
                && *types.entry(value.clone()).or_insert(kind.clone()) != kind
        });
        Ok(if differs { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    };
    let walked = plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut check)))?;
    Ok(walked == TreeNodeRecursion::Stop)
}
