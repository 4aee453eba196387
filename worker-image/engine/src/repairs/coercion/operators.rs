//! One expression: its operands are prepared, DataFusion coerces them, and the result is repaired.

use std::mem::take;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRewriter};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::binary::comparison_coercion;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Like, LogicalPlan, Operator, binary_expr, lit};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::Coercer;
use super::common_type::Use;
use super::in_lists::keep_lists_apart;
use crate::repairs::expressions::value_of;
use crate::repairs::functions::arithmetic::NEGATE;
use crate::repairs::functions::opaque::{NULLABLE, OPAQUE};
use crate::repairs::functions::similar_to::SIMILAR_TO_REGEX;

impl Coercer<'_> {
    pub(super) fn expression(&self, expr: Expr) -> Result<Expr> {
        expr.transform_up(|part| self.part(part).map(Transformed::yes)).data()
    }

    pub(super) fn part(&self, mut expr: Expr) -> Result<Expr> {
        match &mut expr {
            Expr::Between(test) => {
                self.compare_as_dates(&mut [&mut test.expr, &mut test.low, &mut test.high], true)?
            }
            Expr::InList(test) => self.compare_as_dates(
                &mut [&mut *test.expr].into_iter().chain(&mut test.list).collect::<Vec<_>>(),
                false,
            )?,
            Expr::AggregateFunction(call) => self.extreme_by_date(call)?,
            _ => {}
        }
        let prepared = match expr {
            // It is NULL if it has no row, even where its column never is.
            Expr::ScalarSubquery(ref scalar) if !has_one_row(&scalar.subquery) => {
                return Ok(NULLABLE.call(vec![expr]));
            }
            Expr::Column(_)
            | Expr::Literal(..)
            | Expr::Alias(_)
            | Expr::ScalarSubquery(_)
            | Expr::Exists(_) => {
                return Ok(expr);
            }
            Expr::OuterReferenceColumn(planned, column) => {
                let field = self
                    .outer
                    .iter()
                    .rev()
                    .find_map(|schema| schema.maybe_index_of_column(&column).map(|at| schema.field(at)));
                return Ok(Expr::OuterReferenceColumn(field.cloned().unwrap_or(planned), column));
            }
            Expr::Cast(_) | Expr::TryCast(_) => return self.repair_cast(expr),
            // Typing a long chain at each link would take quadratic time. DataFusion's own rule follows.
            Expr::BinaryExpr(binary) if binary.op.is_logic_operator() => return Ok(keep_lists_apart(binary)),
            Expr::BinaryExpr(binary) => self.binary(binary)?,
            Expr::SimilarTo(like) => similar_to(like),
            Expr::ScalarFunction(call) => return self.function(call),
            Expr::Between(between) if self.mixes_times([&*between.expr, &between.low, &between.high])? => {
                let low = self.part(between.expr.as_ref().clone().gt_eq(*between.low))?;
                let within = low.and(self.part(between.expr.lt_eq(*between.high))?);
                return Ok(if between.negated { !within } else { within });
            }
            Expr::InList(test) => return self.in_list(test),
            Expr::Case(case) => self.case(case)?,
            other => self.with_operands_prepared(other)?,
        };
        self.finish(self.by_datafusion(prepared)?)
    }

    pub(super) fn by_datafusion(&self, expr: Expr) -> Result<Expr> {
        let coerced = TypeCoercionRewriter::new(self.schema).f_up(expr)?.data;
        coerced.map_children(|operand| self.repair_cast(operand).map(Transformed::yes)).data()
    }

    fn with_operands_prepared(&self, mut expr: Expr) -> Result<Expr> {
        match &mut expr {
            Expr::Between(between) => {
                self.compare(&mut [&mut between.expr, &mut between.low, &mut between.high])?
            }
            Expr::InSubquery(test) => self.compare_with_rows(&mut test.expr, &mut test.subquery.subquery)?,
            Expr::SetComparison(test) => {
                self.compare_with_rows(&mut test.expr, &mut test.subquery.subquery)?
            }
            Expr::AggregateFunction(call) => {
                let (counts, params) = (call.func.name() == "count", &mut call.params);
                // With DISTINCT, the keys must stay the same as the argument.
                let keys = params.order_by.iter_mut().map(|key| &mut key.expr);
                if params.distinct || matches!(call.func.name(), "min" | "max") {
                    for operand in params.args.iter_mut().chain(keys) {
                        match counts {
                            true => self.make_comparable(operand)?,
                            false => *operand = self.plain(take(operand))?,
                        }
                    }
                } else if !call.func.supports_within_group_clause() {
                    keys.into_iter().try_for_each(|key| self.make_sortable(key))?;
                }
            }
            Expr::WindowFunction(window) => {
                self.window_keys(window)?;
                if matches!(window.fun.name(), "min" | "max") {
                    window.params.args.iter_mut().try_for_each(|arg| self.read_dates(arg))?;
                }
                if let ("lag" | "lead", [value, _, default]) =
                    (window.fun.name(), &mut window.params.args[..])
                {
                    self.fit_default(value, default)?;
                }
            }
            _ => {}
        }
        Ok(expr)
    }

    /// DataFusion casts the default of `lag` to the value's type, whatever that loses.
    fn fit_default(&self, value: &mut Expr, default: &mut Expr) -> Result<()> {
        if matches!(self.type_of(value)?, DataType::Timestamp(..)) {
            return self.unify(&mut [value, default], Use::Merged);
        }
        let (kind, other) = (self.type_of(value)?, self.type_of(default)?);
        let survives = |given: ScalarValue| {
            given.cast_to(&kind).and_then(|cast| cast.cast_to(&other)).is_ok_and(|back| back == given)
        };
        if kind.is_numeric()
            && other.is_numeric()
            && !value_of(default).is_some_and(survives)
            && let Some(common) = comparison_coercion(&kind, &other)
        {
            *value = self.cast(take(value), &common)?;
        }
        Ok(())
    }

    /// Such operands are compared in pairs, since each pair has its own best unit.
    pub(super) fn mixes_times<'e>(&self, operands: impl IntoIterator<Item = &'e Expr>) -> Result<bool> {
        let types = operands.into_iter().map(|operand| self.type_of(operand)).collect::<Result<Vec<_>>>()?;
        Ok(types.iter().any(|kind| matches!(kind, DataType::Timestamp(..)))
            && types.iter().any(|kind| *kind != types[0]))
    }

    fn case(&self, mut case: Case) -> Result<Expr> {
        if let Some(operand) = &mut case.expr {
            let tested = case.when_then_expr.iter_mut().map(|(value, _)| &mut **value);
            let mut operands: Vec<_> = [&mut **operand].into_iter().chain(tested).collect();
            self.compare_as_dates(&mut operands, false)?;
            self.compare(&mut operands)?;
        }
        let results = case.when_then_expr.iter_mut().map(|(_, result)| result).chain(&mut case.else_expr);
        self.unify(&mut results.map(|result| &mut **result).collect::<Vec<_>>(), Use::Merged)?;
        Ok(Expr::Case(case))
    }

    fn binary(&self, BinaryExpr { left, op, right }: BinaryExpr) -> Result<Expr> {
        use Operator::*;
        let (mut left, mut right) = (*left, *right);
        if op.is_numerical_operators() {
            self.cast_counts_to_signed(&mut left, op, &mut right)?;
        }
        match op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                self.compare_as_dates(&mut [&mut left, &mut right], matches!(op, Lt | LtEq | Gt | GtEq))?;
                self.compare(&mut [&mut left, &mut right])?;
            }
            Plus | Minus => {
                let is_time = |kind: &DataType| matches!(kind, DataType::Timestamp(..) | DataType::Date32);
                match (is_time(&self.type_of(&left)?), is_time(&self.type_of(&right)?)) {
                    (true, false) => return self.shift(left, op, right),
                    (false, true) if op == Plus => return self.shift(right, op, left),
                    (true, true) => self.unify(&mut [&mut left, &mut right], Use::Subtracted)?,
                    _ => {}
                }
            }
            // DataFusion would cut the number, where PostgreSQL and DuckDB mean a power.
            BitwiseXor
                if [self.type_of(&left)?, self.type_of(&right)?]
                    .iter()
                    .any(|kind| kind.is_numeric() && !kind.is_integer()) =>
            {
                return datafusion::common::plan_err!(
                    "^ is the exclusive or of whole numbers; for a power, write ** or power(a, b)"
                );
            }
            // The optimizer would make it 0 for NULL.
            BitwiseXor if left == right => right = OPAQUE.call(vec![right]),
            RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch => keep_as_regex(&mut right),
            _ => {}
        }
        Ok(binary_expr(left, op, right))
    }

    /// The operands now have their final types.
    pub(super) fn finish(&self, expr: Expr) -> Result<Expr> {
        Ok(match expr {
            Expr::Negative(operand) if self.type_of(&operand)?.is_integer() => NEGATE.call(vec![*operand]),
            Expr::BinaryExpr(binary) if binary.op.is_numerical_operators() => self.checked(binary)?,
            Expr::ScalarFunction(call) => self.finish_call(call)?,
            other => other,
        })
    }
}

/// The optimizer turns a simple pattern into a `LIKE` without escaping it, and `.*` into a test for NULL.
fn keep_as_regex(pattern: &mut Expr) {
    const NEVER_OR: &str = "$.^|";
    if let Some(ScalarValue::Utf8(Some(text)) | ScalarValue::Utf8View(Some(text))) = value_of(pattern)
        && (text == ".*" || text.contains(['_', '%']) || text.contains(r"\\"))
        && !text.starts_with(NEVER_OR)
    {
        *pattern = lit(format!("{NEVER_OR}{text}"));
    }
}

fn has_one_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => has_one_row(&projection.input),
        other => matches!(other, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty()),
    }
}

fn similar_to(like: Like) -> Expr {
    let regex = SIMILAR_TO_REGEX.call(vec![*like.pattern, lit(like.escape_char.unwrap_or('\\').to_string())]);
    binary_expr(*like.expr, if like.negated { Operator::RegexNotMatch } else { Operator::RegexMatch }, regex)
}
