//! `ASOF JOIN`: each left row meets the nearest right row of its keys.
//!
//! Both sides are sorted together by keys and time. Each right row then starts a group, whose left rows take its
//! columns. So the work grows as a sort's does, however many rows share a key, and each side is read once.

use std::sync::Arc;

use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_window::expr_fn::first_value;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, Operator, Union, WindowFrame,
    binary_expr, lit,
};
use datafusion::sql::sqlparser::ast::{
    self, JoinConstraint, JoinOperator, TableFactor, TableWithJoins, Value,
};

use super::{Planner, column, project};
use crate::common::ast::{INNER_ASOF, as_text};
use crate::names::has_shared_columns;

const FORM: &str = "an ASOF JOIN takes equalities between its sides, and one comparison with >=, >, <= or <";

/// A condition with the left side's operand first.
struct Comparison {
    operands: [Expr; 2],
    op: Operator,
}

impl Planner<'_> {
    pub(super) fn as_of(&mut self, mut tables: TableWithJoins) -> Result<LogicalPlan> {
        let last = tables.joins.pop().expect("it ends with the join");
        let JoinOperator::AsOf { match_condition, constraint } = last.join_operator else {
            unreachable!("it is one")
        };
        if has_shared_columns(&mut tables) {
            return plan_err!("the joins before an ASOF JOIN take ON, not USING or NATURAL");
        }
        let left =
            self.0.plan(TableFactor::NestedJoin { table_with_joins: Box::new(tables), alias: None })?;
        let right = self.0.plan(last.relation)?;
        let (both, is_inner) =
            (left.schema().join(right.schema())?, as_text(&match_condition) == Some(INNER_ASOF));
        let is_mark = is_inner || match_condition == ast::Expr::value(Value::Boolean(true));
        let mut conditions =
            if is_mark { Vec::new() } else { vec![self.expression(match_condition, &both)?] };
        let mut shown: Vec<_> = right.schema().columns().into_iter().map(Expr::Column).collect();
        match constraint {
            JoinConstraint::On(on) => conditions.extend(split_conjunction_owned(self.expression(on, &both)?)),
            // The last column is the time.
            JoinConstraint::Using(names) => {
                for (position, name) in names.iter().enumerate() {
                    let name =
                        ast::Expr::Identifier(name.0[0].as_ident().cloned().unwrap_or_else(|| "".into()));
                    let (own, other) = (
                        self.expression(name.clone(), left.schema())?,
                        self.expression(name, right.schema())?,
                    );
                    let is_time = is_mark && position + 1 == names.len();
                    shown.retain(|column| *column != other);
                    conditions.push(binary_expr(
                        own,
                        if is_time { Operator::GtEq } else { Operator::Eq },
                        other,
                    ));
                }
            }
            JoinConstraint::None => {}
            JoinConstraint::Natural => return plan_err!("{FORM}"),
        }
        let comparisons =
            conditions.into_iter().map(|condition| between(condition, left.schema(), right.schema()));
        let (keys, times): (Vec<_>, Vec<_>) = comparisons
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .partition(|one| matches!(one.op, Operator::Eq | Operator::IsNotDistinctFrom));
        let Ok([time]) = <[Comparison; 1]>::try_from(times) else { return plan_err!("{FORM}") };
        nearest(left, right, shown, keys, time, is_inner)
    }
}

fn between(condition: Expr, left: &DFSchema, right: &DFSchema) -> Result<Comparison> {
    use Operator::*;
    let is_of =
        |operand: &Expr, side: &DFSchema| operand.column_refs().iter().all(|column| side.has_column(column));
    match condition {
        Expr::BinaryExpr(BinaryExpr {
            left: a,
            op: op @ (Eq | IsNotDistinctFrom | Lt | LtEq | Gt | GtEq),
            right: b,
        }) => match op.swap() {
            _ if is_of(&a, left) && is_of(&b, right) => Ok(Comparison { operands: [*a, *b], op }),
            Some(op) if is_of(&b, left) && is_of(&a, right) => Ok(Comparison { operands: [*b, *a], op }),
            _ => plan_err!("{FORM}"),
        },
        _ => plan_err!("{FORM}"),
    }
}

/// `shown` are the right side's columns that the result has.
fn nearest(
    left: LogicalPlan,
    right: LogicalPlan,
    shown: Vec<Expr>,
    keys: Vec<Comparison>,
    time: Comparison,
    is_inner: bool,
) -> Result<LogicalPlan> {
    let needs_value = keys.iter().chain([&time]).filter(|one| one.op != Operator::IsNotDistinctFrom);
    let can_match = needs_value.map(|one| one.operands[1].clone().is_not_null()).fold(lit(true), Expr::and);
    let right = LogicalPlanBuilder::from(right).filter(can_match)?.build()?;
    let (both, width) = (left.schema().join(right.schema())?, left.schema().fields().len());
    let output: Vec<_> = left
        .schema()
        .columns()
        .into_iter()
        .chain(shown.iter().filter_map(Expr::try_as_col).cloned())
        .collect();
    let (value, key) = (|at: usize| format!("__value_{at}"), |at: usize| format!("__key_{at}"));

    let padded = |side: usize, rows: LogicalPlan| {
        let mut cells = Vec::new();
        for (at, own) in output.iter().enumerate() {
            let null =
                || ScalarValue::try_from(both.qualified_field_from_column(own)?.1.data_type()).map(lit);
            cells.push(
                if usize::from(at >= width) == side { Expr::Column(own.clone()) } else { null()? }
                    .alias(value(at)),
            );
        }
        cells.extend(keys.iter().enumerate().map(|(at, one)| one.operands[side].clone().alias(key(at))));
        cells.push(time.operands[side].clone().alias("__time"));
        cells.push(lit(ScalarValue::Boolean((side == 1).then_some(true))).alias("__is_right"));
        project(rows, cells).map(Arc::new)
    };
    let all = LogicalPlan::Union(Union::try_new_with_loose_types(vec![padded(0, left)?, padded(1, right)?])?);

    let keys: Vec<_> = (0..keys.len()).map(|at| column(&key(at))).collect();
    let looks_back = matches!(time.op, Operator::Gt | Operator::GtEq);
    let is_strict = matches!(time.op, Operator::Gt | Operator::Lt);
    // A left row without a time comes before every right row, and so meets none.
    let order = vec![column("__time").sort(looks_back, true), column("__is_right").sort(true, is_strict)];
    let group = Expr::from(WindowFunction::new(count_udaf(), vec![column("__is_right")]));
    let group = group
        .partition_by(keys.clone())
        .order_by(order)
        .window_frame(WindowFrame::new(Some(true)))
        .build()?;
    let mut rows = LogicalPlanBuilder::from(all).window([group.alias("__group")])?;

    let groups = [keys, vec![column("__group")]].concat();
    let taken = |at: usize| format!("__taken_{at}");
    let take = |at: usize| {
        let first = first_value(column(&value(at))).partition_by(groups.clone());
        let first = first
            .order_by(vec![column("__is_right").sort(true, false)])
            .window_frame(WindowFrame::new(Some(true)));
        Ok(first.build()?.alias(taken(at)))
    };
    if width < output.len() {
        rows = rows.window((width..output.len()).map(take).collect::<Result<Vec<_>>>()?)?;
    }
    let is_left = column("__is_right").is_null();
    let rows = rows
        .filter(if is_inner { is_left.and(column("__group").gt(lit(0_i64))) } else { is_left })?
        .build()?;
    let cells = output.into_iter().enumerate();
    project(
        rows,
        cells
            .map(|(at, own)| {
                column(&if at < width { value(at) } else { taken(at) })
                    .alias_qualified(own.relation, own.name)
            })
            .collect(),
    )
}
