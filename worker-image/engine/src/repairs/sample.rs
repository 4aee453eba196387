//! `TABLESAMPLE`, which DataFusion ignores. Every method picks single rows, and so reads the whole table.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue, not_impl_err, plan_err};
use datafusion::functions::math::expr_fn::random;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlanBuilder, col, lit};
use datafusion::sql::sqlparser::ast::{TableFactor, TableSample, TableSampleKind, TableSampleUnit};

use crate::repairs::expressions::{columns, value_of};

#[derive(Debug)]
pub(super) struct Samples;

impl RelationPlanner for Samples {
    fn plan_relation(
        &self,
        mut table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let sample = match &mut table {
            TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. } => sample.take(),
            _ => None,
        };
        let Some(TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) =
            sample
        else {
            return Ok(RelationPlanning::Original(Box::new(table)));
        };
        let TableSample {
            name: method,
            quantity: Some(quantity),
            seed: None,
            bucket: None,
            offset: None,
            ..
        } = *sample
        else {
            return not_impl_err!("a sample with REPEATABLE, SEED, BUCKET or OFFSET is not supported");
        };
        let size = value_of(&context.sql_to_expr(quantity.value, &DFSchema::empty())?)
            .map(|size| size.cast_to(&DataType::Float64));
        let Some(Ok(ScalarValue::Float64(Some(size @ 0.0..)))) = size else {
            return plan_err!("the size of a sample must be a constant number, and not negative");
        };
        let all = LogicalPlanBuilder::from(context.plan(table)?);
        let own = columns(all.schema());
        let sampled = match (quantity.unit, method) {
            (Some(TableSampleUnit::Rows), _) => {
                let keyed = all.project(own.iter().cloned().chain([random().alias("__sample")]))?;
                keyed.sort_by([col("__sample")])?.limit(0, Some(size as usize))?.project(own)?
            }
            (None, None) => return plan_err!("say whether the sample's {size} is PERCENT or ROWS"),
            _ if size > 100.0 => return plan_err!("a sample cannot be {size} percent"),
            _ => all.filter(random().lt(lit(size / 100.0)))?,
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(sampled.build()?, None))))
    }
}
