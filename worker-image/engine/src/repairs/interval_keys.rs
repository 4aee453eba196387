//! DataFusion groups intervals by their fields, so `1 day` and `24 hours` fall into two groups. Each such key is
//! replaced by the first of the intervals that equal it.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{Column, DFSchemaRef, Result};
use datafusion::functions_window::expr_fn::first_value;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprFunctionExt, ExprSchemable, LogicalPlan, Window,
};

use super::expressions::{columns, is_constant, named_as, project, rewrite_expressions, with_inputs};
use super::functions::comparable::COMPARABLE;

const PREFIX: &str = "__equal_interval_";

pub(super) fn group_equal_intervals(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let (LogicalPlan::Distinct(Distinct::All(input)) | LogicalPlan::Aggregate(Aggregate { input, .. })) =
            &node
        else {
            return Ok(Transformed::no(node));
        };
        let input = Arc::clone(input);
        let mut keys = Keys { schema: Arc::clone(input.schema()), found: Vec::new() };
        if let LogicalPlan::Distinct(_) = node {
            let values = columns(&keys.schema).into_iter().map(|column| keys.replace(column));
            let values = named_as(values.collect::<Result<Vec<_>>>()?, &keys.schema);
            if keys.found.is_empty() {
                return Ok(Transformed::no(node));
            }
            return with_inputs(node, [project(keys.computed_over(input)?, values)?]).map(Transformed::yes);
        }
        let replaced = rewrite_expressions(node.clone(), |expr| keys.replace_in_aggregate(expr))?;
        if keys.found.is_empty() {
            return Ok(Transformed::no(node));
        }
        with_inputs(replaced, [keys.computed_over(input)?]).map(Transformed::yes)
    })
    .data()
}

struct Keys {
    schema: DFSchemaRef,
    found: Vec<Expr>,
}

impl Keys {
    /// `expr` is a key of the groups, or an aggregate.
    fn replace_in_aggregate(&mut self, expr: Expr) -> Result<Expr> {
        match expr.clone().unalias() {
            Expr::AggregateFunction(mut call) if call.params.distinct => {
                let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
                for operand in call.params.args.iter_mut().chain(order) {
                    *operand = self.replace(std::mem::take(operand))?;
                }
                Ok(Expr::AggregateFunction(call))
            }
            Expr::AggregateFunction(_) => Ok(expr),
            key => self.replace(key),
        }
    }

    fn replace(&mut self, key: Expr) -> Result<Expr> {
        let is_replaced = key.try_as_col().is_some_and(|column| column.name.starts_with(PREFIX));
        if is_replaced || is_constant(&key) || !matches!(key.get_type(&self.schema)?, DataType::Interval(_)) {
            return Ok(key);
        }
        if !self.found.contains(&key) {
            self.found.push(key.clone());
        }
        let position = self.found.iter().position(|other| *other == key).expect("it is there now");
        Ok(Column::new_unqualified(format!("{PREFIX}{position}")).into())
    }

    fn computed_over(self, input: Arc<LogicalPlan>) -> Result<LogicalPlan> {
        let add = |input: LogicalPlan, (position, key): (usize, Expr)| {
            let first = first_value(key.clone()).partition_by(vec![COMPARABLE.call(vec![key])]).build()?;
            let first = first.alias(format!("{PREFIX}{position}"));
            Window::try_new(vec![first], Arc::new(input)).map(LogicalPlan::Window)
        };
        self.found.into_iter().enumerate().try_fold(Arc::unwrap_or_clone(input), add)
    }
}
