//! A column that is constant in an outer join's input is NULL where the join finds no row. DataFusion takes it
//! to be constant still, and then neither sorts nor groups by it.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{
    HashJoinExec, NestedLoopJoinExec, PiecewiseMergeJoinExec, SortMergeJoinExec,
};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::functions::opaque::{OPAQUE, unknown};

type Plan = Arc<dyn ExecutionPlan>;

/// Goes before the rule that plans sorts.
#[derive(Debug)]
pub(crate) struct HidePaddedConstants;

impl PhysicalOptimizerRule for HidePaddedConstants {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(
            |node| if is_outer_join(&node) { hide(node, options) } else { Ok(Transformed::no(node)) },
        )
        .data()
    }

    fn name(&self) -> &str {
        "qc_padded_constants"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn is_outer_join(node: &Plan) -> bool {
    let kind = (node.downcast_ref().map(|join: &HashJoinExec| *join.join_type()))
        .or_else(|| node.downcast_ref().map(|join: &NestedLoopJoinExec| *join.join_type()))
        .or_else(|| node.downcast_ref().map(SortMergeJoinExec::join_type))
        .or_else(|| node.downcast_ref().map(PiecewiseMergeJoinExec::join_type));
    matches!(kind, Some(JoinType::Left | JoinType::Right | JoinType::Full))
}

fn hide(join: Plan, options: &ConfigOptions) -> Result<Transformed<Plan>> {
    let (schema, properties) = (join.schema(), join.equivalence_properties());
    if properties.constants().is_empty() {
        return Ok(Transformed::no(join));
    }
    let options = Arc::new(options.clone());
    let call = |function: ScalarUDF, args| {
        Result::<_>::Ok(Arc::new(ScalarFunctionExpr::try_new(
            Arc::new(function),
            args,
            &schema,
            Arc::clone(&options),
        )?) as _)
    };
    let mut values = Vec::new();
    for (position, field) in schema.fields().iter().enumerate() {
        let mut value: Arc<dyn PhysicalExpr> = Arc::new(Column::new(field.name(), position));
        if field.is_nullable() && properties.is_expr_constant(&value).is_some() {
            value = call(OPAQUE.udf(), vec![value, call(unknown(), Vec::new())?])?;
        }
        values.push((value, field.name().clone()));
    }
    Ok(Transformed::yes(Arc::new(ProjectionExec::try_new(values, join)?)))
}
