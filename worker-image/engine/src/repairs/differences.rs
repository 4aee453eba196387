//! DataFusion refuses the difference of two instants whose types name different zones, as soon as it plans it.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{ExprSchemable, cast};
use datafusion::sql::sqlparser::ast::BinaryOperator;

#[derive(Debug)]
pub(super) struct CrossZoneDifference;

impl ExprPlanner for CrossZoneDifference {
    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        if expr.op == BinaryOperator::Minus
            && let Ok(DataType::Timestamp(unit, Some(other))) = expr.right.get_type(schema)
            && let Ok(DataType::Timestamp(_, Some(zone))) = expr.left.get_type(schema)
            && zone != other
        {
            expr.right = cast(expr.right, DataType::Timestamp(unit, Some(zone)));
        }
        Ok(PlannerResult::Original(expr))
    }
}
