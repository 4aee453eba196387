//! A window or a grouped aggregate keeps, sorts and sends what it computes from a row, and sees its size too late. So an
//! expression that may make much of a row moves into a projection below, whose output is measured.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Operator, Projection, Window};

use crate::memory::can_grow;

const FEW_BYTES: usize = 1024;
const FEW_CONCATENATIONS: usize = 8;

pub(super) fn project_large_values(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        Ok(with_projection(&node)?.map_or(Transformed::no(node), Transformed::yes))
    })
    .data()
}

fn with_projection(node: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let [input] = node.inputs()[..] else { return Ok(None) };
    let (mut moved, schema) =
        (Moved { input: input.schema(), values: Vec::new() }, Arc::clone(node.schema()));
    Ok(Some(match node {
        LogicalPlan::Aggregate(aggregate) if !aggregate.group_expr.is_empty() => {
            let keys =
                aggregate.group_expr.iter().map(|key| moved.key(key.clone())).collect::<Result<_>>()?;
            let calls = moved.calls(&aggregate.aggr_expr)?;
            let Some(input) = moved.projection(&aggregate.input)? else { return Ok(None) };
            LogicalPlan::Aggregate(Aggregate::try_new_with_schema(input, keys, calls, schema)?)
        }
        LogicalPlan::Window(window) => {
            let calls = moved.calls(&window.window_expr)?;
            let Some(input) = moved.projection(&window.input)? else { return Ok(None) };
            let window = Arc::new(LogicalPlan::Window(Window::try_new(calls, input)?));
            LogicalPlan::Projection(Projection::new_from_schema(window, schema))
        }
        _ => return Ok(None),
    }))
}

struct Moved<'a> {
    input: &'a DFSchema,
    values: Vec<Expr>,
}

impl Moved<'_> {
    fn key(&mut self, key: Expr) -> Result<Expr> {
        match key {
            Expr::GroupingSet(_) => key.map_children(|key| self.key(key).map(Transformed::yes)).data(),
            key if is_large(&key) => {
                Ok(NamePreserver::new_for_projection().save(&key).restore(self.column(key)))
            }
            key => Ok(key),
        }
    }

    fn calls(&mut self, calls: &[Expr]) -> Result<Vec<Expr>> {
        calls.iter().map(|call| self.call(call)).collect()
    }

    fn call(&mut self, call: &Expr) -> Result<Expr> {
        if !is_large(call) {
            return Ok(call.clone());
        }
        let rewritten = call.clone().transform_down(|part| {
            if !matches!(part, Expr::AggregateFunction(_) | Expr::WindowFunction(_)) {
                return Ok(Transformed::no(part));
            }
            let mut is_first = true;
            let call = part.map_children(|operand| {
                // A later constant, such as a separator, has to stay one.
                let may_move = std::mem::take(&mut is_first) || operand.as_literal().is_none();
                Ok(Transformed::yes(if may_move && is_large(&operand) {
                    self.column(operand)
                } else {
                    operand
                }))
            });
            Ok(Transformed::new(call?.data, true, TreeNodeRecursion::Jump))
        });
        Ok(NamePreserver::new_for_projection().save(call).restore(rewritten?.data))
    }

    fn column(&mut self, value: Expr) -> Expr {
        let value = value.unalias();
        let position = self.values.iter().position(|known| *known == value).unwrap_or(self.values.len());
        if position == self.values.len() {
            self.values.push(value);
        }
        Expr::Column(Column::from_name(self.name(position)))
    }

    fn projection(self, input: &Arc<LogicalPlan>) -> Result<Option<Arc<LogicalPlan>>> {
        if self.values.is_empty() {
            return Ok(None);
        }
        let moved =
            self.values.iter().enumerate().map(|(position, value)| value.clone().alias(self.name(position)));
        let columns = input.schema().columns().into_iter().map(Expr::Column).chain(moved).collect();
        Ok(Some(Arc::new(LogicalPlan::Projection(Projection::try_new(columns, Arc::clone(input))?))))
    }

    fn name(&self, position: usize) -> String {
        let mut name = format!("value {}", position + 1);
        while self.input.has_column_with_unqualified_name(&name) {
            name.push('_');
        }
        name
    }
}

fn is_large(expr: &Expr) -> bool {
    let mut concatenations = 0;
    let found = expr.exists(|part| {
        Ok(match part {
            Expr::Literal(value, _) => value.size() > FEW_BYTES,
            Expr::ScalarFunction(call) => can_grow(&call.func),
            Expr::HigherOrderFunction(_) => true,
            Expr::ScalarSubquery(scalar) => !scalar.subquery.schema().field(0).data_type().is_primitive(),
            Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => {
                concatenations += 1;
                concatenations > FEW_CONCATENATIONS
            }
            _ => false,
        })
    });
    found.expect("the test cannot fail")
}
