//! Tables in `FROM` that DataFusion does not plan.

mod as_of;
mod pivot;
pub(crate) mod pivot_values;
mod unnest;

use datafusion::common::{Column, NullHandling, UnnestOptions};
use datafusion::common::{DFSchema, Result, plan_datafusion_err};
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{self, JoinOperator, TableFactor};

use crate::names::resolve_in_schema;
use crate::repairs::project;

#[derive(Debug)]
pub(super) struct Relations;

impl RelationPlanner for Relations {
    fn plan_relation(
        &self,
        table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let mut planner = Planner(context);
        let (plan, alias) = match table {
            TableFactor::UNNEST { .. } => return planner.unnest(table),
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source,
                default_on_null,
                alias,
            } => (
                planner.pivot(*table, aggregate_functions, value_column, value_source, default_on_null)?,
                alias,
            ),
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                (planner.unpivot(*table, value, name, columns, null_inclusion)?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias }
                if table_with_joins
                    .joins
                    .last()
                    .is_some_and(|last| matches!(last.join_operator, JoinOperator::AsOf { .. })) =>
            {
                (planner.as_of(*table_with_joins)?, alias)
            }
            other => return Ok(RelationPlanning::Original(Box::new(other))),
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))))
    }
}

struct Planner<'a>(&'a mut dyn RelationPlannerContext);

impl Planner<'_> {
    fn expression(&mut self, mut expr: ast::Expr, schema: &DFSchema) -> Result<Expr> {
        resolve_in_schema(&mut expr, schema, self.0)?;
        self.0.sql_to_expr(expr, schema)
    }

    /// The session's function, which is the one that workers find by its name.
    fn call(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let function = self.0.context_provider().get_function_meta(name);
        Ok(function.ok_or_else(|| plan_datafusion_err!("the function {name} is missing"))?.call(args))
    }
}

fn column(name: &str) -> Expr {
    Expr::Column(Column::from_name(name))
}

/// For each row, `kept` beside the first items of the `lists`, then beside their second ones, and so on.
fn with_items(input: LogicalPlan, kept: Vec<Expr>, lists: Vec<(String, Expr)>) -> Result<LogicalPlan> {
    let names = lists.iter().map(|(name, _)| Column::from_name(name)).collect();
    let input = project(
        input,
        kept.into_iter().chain(lists.into_iter().map(|(name, list)| list.alias(name))).collect(),
    )?;
    let options = UnnestOptions::new().with_null_handling(NullHandling::Drop);
    LogicalPlanBuilder::from(input).unnest_columns_with_options(names, options)?.build()
}
