//! A join treats NULL alike in all its keys. Once `IS NOT DISTINCT FROM` has become a key, DataFusion adds `=`
//! to the same join, or to others that it merges with. So it becomes one only after the optimizer has finished.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Stands in for DataFusion's rule.
#[derive(Debug)]
pub(super) struct EqualKeys;

impl OptimizerRule for EqualKeys {
    fn name(&self) -> &str {
        "extract_equijoin_predicate"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, node: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Join(join) = &node else { return Ok(Transformed::no(node)) };
        let keyed = ExtractEquijoinPredicate::new().rewrite(node.clone(), config)?;
        let is_same =
            matches!(&keyed.data, LogicalPlan::Join(keyed) if keyed.null_equality == join.null_equality);
        Ok(if is_same { keyed } else { Transformed::no(node) })
    }
}

pub(super) fn add_null_keys(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| match &node {
        LogicalPlan::Join(join) if join.on.is_empty() => {
            ExtractEquijoinPredicate::new().rewrite(node, config)
        }
        _ => Ok(Transformed::no(node)),
    })
    .data()
}
