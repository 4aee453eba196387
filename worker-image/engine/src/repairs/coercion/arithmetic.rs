//! Arithmetic on integers, decimals, dates and timestamps.

use std::mem::take;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, binary_expr, cast, lit};

use super::Coercer;
use super::INTERVAL;
use super::casts::values_of;
use super::common_type::Use;
use super::zones::zone_of;
use crate::repairs::expressions::{any_part, value_of};
use crate::repairs::functions::arithmetic::{ADD, DIVIDE, MULTIPLY, NEGATE, SUBTRACT};
use crate::repairs::functions::cast::NANOS_PER_DAY;
use crate::repairs::functions::opaque::NULLABLE;
use crate::repairs::functions::zones::is_utc;

impl Coercer<'_> {
    /// `row_number()` and its like are unsigned, so beside a signed integer both would become decimals, and `/`
    /// would no longer truncate. A table's unsigned column may be too large for a signed type.
    pub(super) fn cast_counts_to_signed(
        &self,
        left: &mut Expr,
        op: Operator,
        right: &mut Expr,
    ) -> Result<()> {
        let kinds = (self.type_of(left)?, self.type_of(right)?);
        let (unsigned, signed) = match kinds {
            (DataType::UInt64, other) if other.is_signed_integer() => (left, right),
            (other, DataType::UInt64) if other.is_signed_integer() => (right, left),
            _ => return Ok(()),
        };
        let is_stored = |part: &Expr| match part {
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
                self.unsigned_columns.contains(&column.name)
            }
            Expr::Cast(cast) => *cast.field.data_type() == DataType::UInt64,
            other => matches!(other, Expr::Literal(ScalarValue::UInt64(_), _)),
        };
        if op != Operator::Modulo && !any_part(unsigned, is_stored) {
            *unsigned = cast(take(unsigned), DataType::Int64);
        } else if matches!(op, Operator::Divide | Operator::Modulo)
            && let Some(Ok(value)) = value_of(signed).map(|value| value.cast_to(&DataType::UInt64))
        {
            *signed = lit(value);
        }
        Ok(())
    }

    /// A date or a timestamp, plus or minus `span`.
    pub(super) fn shift(&self, mut time: Expr, op: Operator, mut span: Expr) -> Result<Expr> {
        let (kind, span_kind) = (self.type_of(&time)?, self.type_of(&span)?);
        if kind == DataType::Date32 && span_kind.is_integer() {
            let days = [cast(time, DataType::Int32), self.cast(span, &DataType::Int32)?];
            return Ok(cast(if op == Operator::Plus { &ADD } else { &SUBTRACT }.call(days.into()), kind));
        }
        if !matches!(span_kind, DataType::Interval(_) | DataType::Duration(_)) {
            self.unify(&mut [&mut time, &mut span], Use::Subtracted)?;
            return Ok(binary_expr(time, op, span));
        }
        span = self.cast(span, &INTERVAL)?;
        let is_whole = |nanos_per_unit: i64| match value_of(&span) {
            Some(ScalarValue::IntervalMonthDayNano(span)) => {
                span.is_none_or(|span| span.nanoseconds % nanos_per_unit == 0)
            }
            _ => false,
        };
        let is_too_coarse = match &kind {
            DataType::Timestamp(TimeUnit::Second, _) => !is_whole(1_000_000_000),
            DataType::Timestamp(TimeUnit::Millisecond, _) => !is_whole(1_000_000),
            DataType::Timestamp(..) => false,
            _ => !is_whole(NANOS_PER_DAY),
        };
        if is_too_coarse {
            time = self.cast(time, &DataType::Timestamp(TimeUnit::Microsecond, zone_of(&kind).cloned()))?;
        }
        let time = self.in_session_zone(time)?;
        if zone_of(&self.type_of(&time)?).is_none_or(|zone| is_utc(zone)) {
            return Ok(binary_expr(time, op, span));
        }
        Ok(ADD.call(vec![time, if op == Operator::Minus { NEGATE.call(vec![span]) } else { span }]))
    }

    pub(super) fn checked(&self, binary: BinaryExpr) -> Result<Expr> {
        let kinds = [self.type_of(&binary.right)?, self.type_of(&binary.left)?];
        let is_integer = kinds.iter().all(|kind| kind.is_integer());
        let function = match binary.op {
            Operator::Divide if kinds.iter().all(|kind| matches!(kind, DataType::Decimal128(..))) => {
                return Ok(DIVIDE.call(vec![*binary.left, *binary.right]));
            }
            // The optimizer makes the remainder by 1 zero, of any value that cannot be NULL.
            Operator::Modulo if kinds[1].is_decimal() && !NULLABLE.is_called_by(&binary.left) => {
                return Ok(NULLABLE.call(vec![*binary.left]) % *binary.right);
            }
            // A filter's estimate takes it for a duration, and fails on comparing that with a number.
            Operator::Minus if kinds == [DataType::Date32, DataType::Date32] => {
                let days = |date: Expr| cast(cast(date, DataType::Int32), DataType::Int64);
                return Ok(SUBTRACT.call(vec![days(*binary.left), days(*binary.right)]));
            }
            Operator::Plus if is_integer => &ADD,
            Operator::Minus if is_integer => &SUBTRACT,
            Operator::Multiply if is_integer => &MULTIPLY,
            _ => return Ok(Expr::BinaryExpr(binary)),
        };
        if kinds[0] == DataType::Int64
            && self.fits_32_bits(&binary.left)?
            && self.fits_32_bits(&binary.right)?
        {
            return Ok(Expr::BinaryExpr(binary));
        }
        Ok(function.call(match *binary.left {
            Expr::ScalarFunction(chain) if chain.name() == function.name => {
                [chain.args, vec![*binary.right]].concat()
            }
            left => vec![left, *binary.right],
        }))
    }

    fn fits_32_bits(&self, expr: &Expr) -> Result<bool> {
        Ok(match expr {
            Expr::Literal(ScalarValue::Int64(Some(value)), _) => i32::try_from(*value).is_ok(),
            Expr::Cast(cast) => matches!(
                values_of(&self.type_of(&cast.expr)?),
                DataType::Int8 | DataType::Int16 | DataType::Int32
            ),
            _ => false,
        })
    }
}
