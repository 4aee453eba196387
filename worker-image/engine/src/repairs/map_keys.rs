//! DataFusion compares the constant in `m[key]` with a map's keys without giving it their type.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawFieldAccessExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess};

#[derive(Debug)]
pub(super) struct TypedMapKeys;

impl ExprPlanner for TypedMapKeys {
    fn plan_field_access(
        &self,
        mut access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let key = match &mut access.field_access {
            GetFieldAccess::NamedStructField { name } => Some(name),
            GetFieldAccess::ListIndex { key } => match &mut **key {
                Expr::Literal(value, _) => Some(value),
                _ => None,
            },
            _ => None,
        };
        if let Some(key) = key
            && let Ok(DataType::Map(entries, _)) = access.expr.get_type(schema)
            && let DataType::Struct(entry) = entries.data_type()
        {
            let typed = key.cast_to(entry[0].data_type())?;
            // 1.5 is not the key 1.
            if typed.cast_to(&key.data_type())? == *key {
                *key = typed;
            }
        }
        Ok(PlannerResult::Original(access))
    }
}
