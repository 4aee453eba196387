//! `date_trunc` for any year. DataFusion's works in nanoseconds, whatever its argument's unit.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Int64Array};
use datafusion::arrow::compute::kernels::arity::binary;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{max, nullif};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions::datetime::date_trunc;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};

use super::cast::{Overflow, convert};
use super::zones::{Clock, ticks, timestamps};
use super::{Function, on_arrays};

/// After 400 years, the calendar repeats with its weekdays.
const SECONDS_PER_CYCLE: i64 = 146_097 * 86_400;
/// 1800-01-01, since a cycle from there lies within the range of nanoseconds.
const CYCLE_START: i64 = -5_364_662_400;

pub(in crate::repairs) static DATE_TRUNC: Function = Function {
    name: "qc_date_trunc",
    returns: |types, _| match types {
        [_, kind @ DataType::Timestamp(..)] => Some((*kind).clone()),
        _ => None,
    },
    invoke,
    preimage: None,
};

fn invoke(call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    // Always as an array: a constant before 1970 would be rounded up.
    let truncate = |times: ArrayRef| {
        let (rows, args) = (times.len(), vec![call.args[0].clone(), ColumnarValue::Array(times)]);
        date_trunc().inner().invoke_with_args(ScalarFunctionArgs { args, ..call.clone() })?.into_array(rows)
    };
    on_arrays(&call.args[1..], |arrays| {
        let times = &arrays[0];
        if let DataType::Timestamp(_, Some(_)) = times.data_type() {
            let clock = Clock::of(times.data_type())?;
            if max(&ticks(times)?).is_some_and(|latest| clock.is_past_known_years(latest)) {
                return by_year(times, &clock, truncate);
            }
        }
        truncate(Arc::clone(times)).or_else(|_| in_another_cycle(times, truncate))
    })
}

/// Only the late times are truncated in local time, where the hour that a clock change repeats is ambiguous.
fn by_year(
    times: &ArrayRef,
    clock: &Clock,
    truncate: impl Fn(ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let is_late = BooleanArray::from_unary(&ticks(times)?, |instant| clock.is_past_known_years(instant));
    let early = nullif(times, &is_late)?;
    let early = truncate(Arc::clone(&early)).or_else(|_| in_another_cycle(&early, &truncate))?;
    Ok(zip(&is_late, &in_another_cycle(times, &truncate)?, &early)?)
}

fn in_another_cycle(times: &ArrayRef, truncate: impl Fn(ArrayRef) -> Result<ArrayRef>) -> Result<ArrayRef> {
    let DataType::Timestamp(unit, _) = times.data_type() else { unreachable!("the signature says so") };
    let zoneless = DataType::Timestamp(*unit, None);
    let per_second = Clock::of(&zoneless)?.ticks_per_second();
    let wall = ticks(&convert(times, &zoneless, Overflow::Fail)?)?;
    let shifts: Int64Array = wall.unary(|ticks| {
        let cycles = (ticks / per_second).saturating_sub(CYCLE_START).div_euclid(SECONDS_PER_CYCLE);
        cycles.saturating_mul(SECONDS_PER_CYCLE).saturating_mul(per_second)
    });
    let truncated = truncate(timestamps(binary(&wall, &shifts, i64::saturating_sub)?, &zoneless)?)?;
    let wall = timestamps(binary(&ticks(&truncated)?, &shifts, i64::saturating_add)?, &zoneless)?;
    convert(&wall, times.data_type(), Overflow::Fail)
}
