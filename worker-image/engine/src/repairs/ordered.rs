//! The order of a subquery or a view holds for what reads it, as in PostgreSQL and DuckDB. DataFusion keeps an
//! order only for an operator that names it.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::logical_expr::{
    Distinct, Expr, Limit, LogicalPlan, LogicalPlanBuilder, Sort, SortExpr, Window, WindowFrameUnits,
    WindowFunctionDefinition, lit,
};

use super::expressions::{
    any_part, columns, has_subquery, project, rewrite_expressions, row_number, value_of, with_inputs,
};

const AGGREGATES: [&str; 5] = ["array_agg", "first_value", "last_value", "nth_value", "string_agg"];
const WINDOWS: [&str; 7] = ["first_value", "lag", "last_value", "lead", "nth_value", "ntile", "row_number"];

pub(super) fn keep_order(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = match plan {
        LogicalPlan::Dml(_) => plan,
        _ => sorted_again(plan)?,
    };
    rewrite(plan, true)
}

/// `is_last`: whether its rows go to the client as they are.
#[recursive::recursive]
fn rewrite(node: LogicalPlan, is_last: bool) -> Result<LogicalPlan> {
    let node = match node {
        LogicalPlan::Limit(limit) => {
            let input = Arc::new(sorted_again(Arc::unwrap_or_clone(limit.input))?);
            let limit = Limit { input, ..limit };
            if is_last { LogicalPlan::Limit(limit) } else { skip_by_number(limit)? }
        }
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => with_input_order(node)?,
        LogicalPlan::Distinct(Distinct::On(mut on)) if on.sort_expr.is_none() => {
            if let Some((input, order)) = with_order_keys(&on.input)? {
                let keys = on.on_expr.iter().map(|key| key.clone().sort(true, false));
                (on.sort_expr, on.input) = (Some(keys.chain(order).collect()), Arc::new(input));
            }
            LogicalPlan::Distinct(Distinct::On(on))
        }
        other => other,
    };
    let is_last = is_last && matches!(node, LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_));
    let node = node.map_subqueries(|subquery| rewrite(subquery, false).map(Transformed::yes))?.data;
    node.map_children(|input| rewrite(input, is_last).map(Transformed::yes)).data()
}

/// If the plan's rows are in an order: the plan with further columns, and that order by them.
pub(super) fn with_order_keys(plan: &LogicalPlan) -> Result<Option<(LogicalPlan, Vec<SortExpr>)>> {
    use LogicalPlan::*;
    let input = match plan {
        Sort(sort) => {
            let (mut values, mut order) = (columns(plan.schema()), Vec::new());
            // Sorts may lie within each other, each with its keys.
            let taken = values.len();
            for (position, key) in sort.expr.iter().enumerate() {
                let name = format!("__order_{}", taken + position);
                values.push(key.expr.clone().unalias().alias(&name));
                order.push(key.with_expr(Column::new_unqualified(name).into()));
            }
            let input = Arc::new(project(Arc::clone(&sort.input), values)?);
            return Ok(Some((Sort(self::Sort { expr: order.clone(), input, fetch: sort.fetch }), order)));
        }
        Projection(_) | SubqueryAlias(_) | Filter(_) | Limit(_) => plan.inputs()[0],
        _ => return Ok(None),
    };
    let Some((input, mut order)) = with_order_keys(input)? else { return Ok(None) };
    let own = plan.schema().fields().len();
    let plan = match plan {
        Projection(projection) => {
            let keys = order
                .iter()
                .enumerate()
                .map(|(position, key)| key.expr.clone().alias(format!("__order_{}", own + position)));
            project(input, projection.expr.iter().cloned().chain(keys).collect())?
        }
        other => with_inputs(other.clone(), [input])?,
    };
    order.iter_mut().zip(&columns(plan.schema())[own..]).for_each(|(key, column)| key.expr = column.clone());
    Ok(Some((plan, order)))
}

/// A filter runs in parallel, and a subquery becomes a join, so neither keeps the order of its input.
fn sorted_again(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut node = &plan;
    loop {
        node = match node {
            LogicalPlan::SubqueryAlias(alias) => &alias.input,
            LogicalPlan::Projection(projection) if !projection.expr.iter().any(has_subquery) => {
                &projection.input
            }
            LogicalPlan::Projection(_) | LogicalPlan::Filter(_) => break,
            _ => return Ok(plan),
        };
    }
    let Some((input, expr)) = with_order_keys(&plan)? else { return Ok(plan) };
    project(LogicalPlan::Sort(Sort { expr, input: Arc::new(input), fetch: None }), columns(plan.schema()))
}

/// How many rows it skips and fetches, if it says so with constants.
pub(super) fn bounds(limit: &Limit) -> Option<(u64, Option<u64>)> {
    let count = |expr: &Option<Box<Expr>>| match expr.as_deref().map(value_of) {
        None => Some(None),
        Some(value) => match value?.cast_to(&DataType::UInt64).ok()? {
            ScalarValue::UInt64(count) => Some(count),
            _ => None,
        },
    };
    Some((count(&limit.skip)?.unwrap_or(0), count(&limit.fetch)?))
}

/// The physical optimizer forgets an inner `OFFSET` when it moves or removes sorts.
fn skip_by_number(limit: Limit) -> Result<LogicalPlan> {
    let (Some((skip @ 1.., fetch)), Some((input, order))) = (bounds(&limit), with_order_keys(&limit.input)?)
    else {
        return Ok(LogicalPlan::Limit(limit));
    };
    let last = fetch.map(|fetch| skip.saturating_add(fetch).min(i64::MAX as u64) as usize);
    let input = if last.is_some() { LogicalPlanBuilder::from(input).limit(0, last)?.build()? } else { input };
    let number = row_number(Vec::new(), order)?.alias("__number");
    let numbered = LogicalPlan::Window(Window::try_new(vec![number], Arc::new(input))?);
    let number = Expr::from(Column::new_unqualified("__number"));
    let kept = LogicalPlanBuilder::from(numbered)
        .filter(number.clone().gt(lit(skip)))?
        .sort([number.sort(true, false)])?;
    project(kept.build()?, columns(limit.input.schema()))
}

fn wants_order(part: &Expr) -> bool {
    match part {
        Expr::AggregateFunction(call) => {
            AGGREGATES.contains(&call.func.name()) && call.params.order_by.is_empty() && !call.params.distinct
        }
        Expr::WindowFunction(call) => {
            let has_rows_frame = call.params.window_frame.units == WindowFrameUnits::Rows;
            let is_aggregate = matches!(call.fun, WindowFunctionDefinition::AggregateUDF(_));
            let is_whole = call.params.window_frame.start_bound.is_unbounded()
                && call.params.window_frame.end_bound.is_unbounded();
            let counts_rows = WINDOWS.contains(&call.fun.name())
                || AGGREGATES.contains(&call.fun.name())
                || (is_aggregate && !is_whole);
            call.params.order_by.is_empty() && has_rows_frame && counts_rows
        }
        _ => false,
    }
}

fn with_input_order(node: LogicalPlan) -> Result<LogicalPlan> {
    if !node.expressions().iter().any(|expr| any_part(expr, wants_order)) {
        return Ok(node);
    }
    let Some((input, order)) = with_order_keys(node.inputs()[0])? else { return Ok(node) };
    let add_order = |mut part: Expr| {
        match (wants_order(&part), &mut part) {
            (true, Expr::AggregateFunction(call)) => call.params.order_by = order.clone(),
            (true, Expr::WindowFunction(call)) => call.params.order_by = order.clone(),
            _ => {}
        }
        Ok(Transformed::yes(part))
    };
    let wanted = columns(node.schema());
    let ordered = rewrite_expressions(node, |expr| expr.transform_up(add_order).data())?;
    project(with_inputs(ordered, [input])?, wanted)
}
