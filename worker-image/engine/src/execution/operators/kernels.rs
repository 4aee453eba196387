//! Quicker kernels for two kinds of expression, with DataFusion's results.
//!
//! - Arrow checks each product and sum of decimals in 128 bits. Operands that fit in 64 need no check.
//! - `AND` copies out the rows that pass its left side, which takes longer than a comparison of all rows.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Datum, Decimal128Array, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::{boolean, numeric};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Schema};
use datafusion::arrow::error::ArrowError;
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, CaseExpr, CastExpr, LikeExpr};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};

use super::stand_in::stand_in;
use super::{Plan, Reader};
use crate::optimizer::cannot_fail;

type Expr = Arc<dyn PhysicalExpr>;
type Arithmetic = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

/// In a condition that is tested on rows that have already failed another.
const MAX_PARTS: usize = 12;

/// For a filter or a projection.
pub(super) fn prepare(node: Plan, reader: Reader) -> Result<Plan> {
    let Some(faster) = with_kernels(&node)? else { return Ok(node) };
    stand_in(Arc::clone(&node), (prepare, reader), move |part| match part.is_on(|qc| qc.expression_kernels) {
        true => part.execute_instead(&faster),
        false => part.execute(&node),
    })
}

/// A copy of a node, if any of its expressions has a kernel.
pub(super) fn with_kernels(node: &Plan) -> Result<Option<Plan>> {
    let input = node.children()[0];
    let mut rewriter = Rewriter { schema: &input.schema(), has_changed: false };
    if let Some(filter) = node.downcast_ref::<FilterExec>() {
        let predicate = rewriter.rewrite(filter.predicate())?;
        if rewriter.has_changed {
            return Ok(Some(Arc::new(FilterExecBuilder::from(filter).with_predicate(predicate).build()?)));
        }
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let column = |old: &ProjectionExpr| Ok(ProjectionExpr::new(rewriter.rewrite(&old.expr)?, &old.alias));
        let columns = projection.expr().iter().map(column).collect::<Result<Vec<_>>>()?;
        if rewriter.has_changed {
            let copy: Plan = Arc::new(ProjectionExec::try_new(columns, Arc::clone(input))?);
            return Ok(Some(copy).filter(|copy| copy.schema() == node.schema()));
        }
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let calls = aggregate.aggr_expr().iter().map(|call| rewriter.call(call));
        let calls = calls.collect::<Result<Vec<_>>>()?;
        if rewriter.has_changed {
            return Ok(Some(Arc::new(aggregate.with_new_aggr_exprs(calls))));
        }
    }
    Ok(None)
}

struct Rewriter<'a> {
    schema: &'a Schema,
    has_changed: bool,
}

impl Rewriter<'_> {
    fn call(&mut self, call: &Arc<AggregateFunctionExpr>) -> Result<Arc<AggregateFunctionExpr>> {
        // A copy would lose these.
        if call.is_reversed() || !call.order_bys().is_empty() {
            return Ok(Arc::clone(call));
        }
        let arguments =
            call.expressions().iter().map(|argument| self.rewrite(argument)).collect::<Result<_>>()?;
        Ok(call.with_new_expressions(arguments, Vec::new()).map_or_else(|| Arc::clone(call), Arc::new))
    }

    #[recursive::recursive]
    fn rewrite(&mut self, expr: &Expr) -> Result<Expr> {
        if !expr.is::<BinaryExpr>() && !expr.is::<CastExpr>() && !expr.is::<CaseExpr>() {
            return Ok(Arc::clone(expr));
        }
        let operands = expr.children().into_iter().map(|operand| self.rewrite(operand));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        if let Some(binary) = expr.downcast_ref().filter(|binary| has_kernel(binary, self.schema)) {
            self.has_changed = true;
            return Ok(Kernel::over(*binary.op(), &operands));
        }
        match operands.iter().zip(expr.children()).all(|(new, old)| Arc::ptr_eq(new, old)) {
            true => Ok(Arc::clone(expr)),
            false => Arc::clone(expr).with_new_children(operands),
        }
    }
}

/// It looks only at the right side, since the left one may be a chain of thousands.
fn has_kernel(binary: &BinaryExpr, schema: &Schema) -> bool {
    let (right, mut parts_left) = (binary.right(), MAX_PARTS);
    match binary.op() {
        Operator::And => is_cheap(right, &mut parts_left) && cannot_fail(right, schema),
        op => arithmetic(*op).is_some() && matches!(right.data_type(schema), Ok(DataType::Decimal128(..))),
    }
}

fn is_cheap(condition: &Expr, parts_left: &mut usize) -> bool {
    *parts_left -= 1;
    !condition.is::<LikeExpr>()
        && condition.children().into_iter().all(|part| *parts_left > 0 && is_cheap(part, parts_left))
}

fn arithmetic(op: Operator) -> Option<Arithmetic> {
    match op {
        Operator::Plus => Some(numeric::add),
        Operator::Minus => Some(numeric::sub),
        Operator::Multiply => Some(numeric::mul),
        _ => None,
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Kernel(BinaryExpr);

impl Kernel {
    fn over(op: Operator, operands: &[Expr]) -> Expr {
        Arc::new(Self(BinaryExpr::new(Arc::clone(&operands[0]), op, Arc::clone(&operands[1]))))
    }
}

impl PhysicalExpr for Kernel {
    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let values = |operand: &Expr| operand.evaluate(batch)?.into_array(batch.num_rows());
        let (left, op) = (values(self.0.left())?, *self.0.op());
        if let Some(checked) = arithmetic(op) {
            let right = values(self.0.right())?;
            let result = in_64_bits(op, &left, &right).map_or_else(|| checked(&left, &right), Ok)?;
            return Ok(ColumnarValue::Array(result));
        }
        let Some(passed) = left.as_boolean_opt() else { return self.0.evaluate(batch) };
        if passed.false_count() == passed.len() {
            return Ok(ColumnarValue::Array(left));
        }
        match values(self.0.right())?.as_boolean_opt() {
            Some(right) => Ok(ColumnarValue::Array(Arc::new(boolean::and_kleene(passed, right)?))),
            None => self.0.evaluate(batch),
        }
    }

    fn data_type(&self, schema: &Schema) -> Result<DataType> {
        self.0.data_type(schema)
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        self.0.nullable(schema)
    }

    fn children(&self) -> Vec<&Expr> {
        self.0.children()
    }

    fn with_new_children(self: Arc<Self>, operands: Vec<Expr>) -> Result<Expr> {
        Ok(Self::over(*self.0.op(), &operands))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt_sql(f)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", self.0)
    }
}

/// `None` unless the operands are decimals that fit.
fn in_64_bits(op: Operator, left: &ArrayRef, right: &ArrayRef) -> Option<ArrayRef> {
    let (left, right) =
        (left.as_primitive_opt::<Decimal128Type>()?, right.as_primitive_opt::<Decimal128Type>()?);
    let kind = arithmetic(op)?(&left.slice(0, 0), &right.slice(0, 0)).ok()?.data_type().clone();
    let DataType::Decimal128(_, scale) = kind else { return None };
    let values = if op == Operator::Multiply {
        each_pair(left, right, |a, b| a * b)
    } else {
        let factor = |own: i8| 10_i64.checked_pow(scale.checked_sub(own)?.try_into().ok()?);
        let sign = if op == Operator::Minus { -1 } else { 1 };
        let (of_left, of_right) = (factor(left.scale())?, sign * factor(right.scale())?);
        each_pair(left, right, |a, b| a * i128::from(of_left) + b * i128::from(of_right))
    };
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    Some(Arc::new(Decimal128Array::new(values?.into(), nulls).with_data_type(kind)))
}

fn each_pair(
    left: &Decimal128Array,
    right: &Decimal128Array,
    compute: impl Fn(i128, i128) -> i128,
) -> Option<Vec<i128>> {
    let (narrowed, mut lost_bits) = (|value: &i128| i128::from(*value as i64), 0);
    let pairs = left.values().iter().zip(right.values().iter());
    let results = Vec::from_iter(pairs.map(|(a, b)| {
        lost_bits |= (a ^ narrowed(a)) | (b ^ narrowed(b));
        compute(narrowed(a), narrowed(b))
    }));
    (lost_bits == 0).then_some(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_in_64_bits_are_arrows_or_are_left_to_it() {
        let (least, most) = (i128::from(i64::MIN), i128::from(i64::MAX));
        let array = |value: i128, scale: i8| -> ArrayRef {
            let values = Decimal128Array::from(vec![Some(value), None, Some(-3)]);
            Arc::new(values.with_precision_and_scale(38, scale).unwrap())
        };
        for op in [Operator::Plus, Operator::Minus, Operator::Multiply] {
            for (a, b) in [(0, 7), (least, least), (most, least), (most + 1, 1), (1, least - 1), (1 << 64, 1)]
            {
                for scales in [(2, 2), (0, 18), (18, 0), (-2, 3), (19, 0)] {
                    let (left, right) = (array(a, scales.0), array(b, scales.1));
                    let fits = [a, b].iter().all(|value| (least..=most).contains(value))
                        && (op == Operator::Multiply || scales.0 < 19);
                    let expected = fits.then(|| arithmetic(op).unwrap()(&left, &right).unwrap());
                    assert_eq!(in_64_bits(op, &left, &right), expected, "{a} {op} {b} {scales:?}");
                }
            }
        }
    }
}
