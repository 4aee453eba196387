//! Arithmetic that fails where DataFusion's wraps round, and goes on where a clock change stops DataFusion's.

use std::sync::Arc;

use chrono::{Months, TimeDelta};
use datafusion::arrow::array::{ArrayRef, AsArray, Datum, Decimal128Array, Int64Array};
use datafusion::arrow::compute::kernels::arity::try_binary;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, DataType, Decimal128Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    IntervalUnit, i256,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::Result;
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::{ColumnarValue, Operator, ReturnFieldArgs, ScalarFunctionArgs};
use datafusion::physical_expr_common::datum::apply;

use super::zones::{Clock, ticks, timestamps};
use super::{Function, on_arrays};

pub(in crate::repairs) static ADD: Function =
    Function { name: "qc_add", returns, invoke: add, preimage: None };
pub(in crate::repairs) static SUBTRACT: Function =
    Function { name: "qc_subtract", returns, invoke: |call| fold(call, numeric::sub), preimage: None };
pub(in crate::repairs) static MULTIPLY: Function =
    Function { name: "qc_multiply", returns, invoke: |call| fold(call, numeric::mul), preimage: None };
/// For decimals, whose last digit Arrow does not round.
pub(in crate::repairs) static DIVIDE: Function = Function {
    name: "qc_divide",
    returns: |types, _| match types {
        [left @ DataType::Decimal128(..), right @ DataType::Decimal128(..)] => {
            BinaryTypeCoercer::new(left, &Operator::Divide, right).get_result_type().ok()
        }
        _ => None,
    },
    invoke: divide,
    preimage: None,
};
pub(in crate::repairs) static NEGATE: Function = Function {
    name: "qc_negate",
    returns,
    invoke: |call| on_arrays(&call.args, |arrays| Ok(numeric::neg(&arrays[0])?)),
    preimage: None,
};

fn returns(types: &[&DataType], _: &ReturnFieldArgs) -> Option<DataType> {
    let fits = match types {
        [DataType::Timestamp(..), DataType::Interval(_)] | [DataType::Interval(_)] => true,
        _ => types.iter().all(|kind| kind.is_integer() && *kind == types[0]),
    };
    types.first().filter(|_| fits).copied().cloned()
}

type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

/// A chain such as `a + b + c` is one call, since a plan's encoding has a limit on depth.
fn fold(call: ScalarFunctionArgs, kernel: Kernel) -> Result<ColumnarValue> {
    call.args[1..].iter().try_fold(call.args[0].clone(), |left, right| apply(&left, right, kernel))
}

fn add(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let types: Vec<_> = call.args.iter().map(ColumnarValue::data_type).collect();
    let [kind @ DataType::Timestamp(_, Some(_)), DataType::Interval(IntervalUnit::MonthDayNano)] = &types[..]
    else {
        return fold(call, numeric::add);
    };
    let clock = Clock::of(kind)?;
    on_arrays(&call.args, |arrays| {
        let intervals = arrays[1].as_primitive::<IntervalMonthDayNanoType>();
        let sums: Int64Array = try_binary(&ticks(&arrays[0])?, intervals, |instant, interval| {
            shift(&clock, instant, interval)
                .ok_or_else(|| ArrowError::ComputeError("timestamp out of range".to_owned()))
        })?;
        timestamps(sums, kind)
    })
}

fn divide(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let DataType::Decimal128(_, scale) = call.return_type() else { unreachable!("the signature says so") };
    on_arrays(&call.args, |arrays| {
        let [left, right] = [&arrays[0], &arrays[1]].map(|array| array.as_primitive::<Decimal128Type>());
        let digits = i32::from(*scale) - i32::from(left.scale()) + i32::from(right.scale());
        let factor = i256::from_i128(10).pow_checked(digits.unsigned_abs())?;
        let quotients: Decimal128Array = try_binary(left, right, |dividend, divisor| {
            let rounded =
                match factor.to_i128().and_then(|factor| dividend.checked_mul(factor)?.checked_mul(2)) {
                    Some(doubled) => doubled.div_checked(divisor).map(|twice| Some(twice / 2 + twice % 2))?,
                    None => {
                        let doubled =
                            i256::from_i128(dividend).mul_checked(factor)?.mul_checked(i256::from_i128(2))?;
                        doubled
                            .div_checked(i256::from_i128(divisor))?
                            .to_i128()
                            .map(|twice| twice / 2 + twice % 2)
                    }
                };
            rounded.ok_or_else(|| ArrowError::ArithmeticOverflow("a quotient has too many digits".to_owned()))
        })?;
        Ok(Arc::new(quotients.with_data_type(call.return_type().clone())))
    })
}

/// Months and days are added in local time, and the rest to the instant.
fn shift(clock: &Clock, mut instant: i64, interval: IntervalMonthDayNano) -> Option<i64> {
    let IntervalMonthDayNano { months, days, nanoseconds } = interval;
    if months != 0 {
        let (wall, count) = (clock.wall(instant)?, Months::new(months.unsigned_abs()));
        let wall = if months > 0 { wall.checked_add_months(count) } else { wall.checked_sub_months(count) };
        instant = clock.instant(wall?)?;
    }
    if days != 0 {
        instant =
            clock.instant(clock.wall(instant)?.checked_add_signed(TimeDelta::try_days(days.into())?)?)?;
    }
    instant.checked_add(nanoseconds / clock.nanos_per_tick())
}
