//! Values that Arrow compares by their bits, in a form that it compares as SQL does. Arrow puts a NaN with a
//! sign before all numbers, and 36 hours before one day.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Decimal128Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Float32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    IntervalUnit,
};
use datafusion::common::Result;

use super::cast::NANOS_PER_DAY;
use super::zones::{nanos_per_tick, ticks};
use super::{Function, on_arrays};

const NANOSECONDS: DataType = DataType::Decimal128(38, 0);
const DAYS_PER_MONTH: i128 = 30;

pub(in crate::repairs) static COMPARABLE: Function = Function {
    name: "qc_comparable",
    returns: |types, _| match types {
        [float @ (DataType::Float32 | DataType::Float64)] => Some((*float).clone()),
        [DataType::Interval(_) | DataType::Duration(_)] => Some(NANOSECONDS),
        _ => None,
    },
    invoke: |call| on_arrays(&call.args, |arrays| comparable(&arrays[0])),
    preimage: None,
};

pub(crate) fn comparable(values: &ArrayRef) -> Result<ArrayRef> {
    let lengths: Decimal128Array = match values.data_type() {
        // Adding zero takes the sign off a zero.
        DataType::Float32 => {
            let plain = |value: f32| if value.is_nan() { f32::NAN } else { value + 0.0 };
            return Ok(Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float32Type>(plain)));
        }
        DataType::Float64 => {
            let plain = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
            return Ok(Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(plain)));
        }
        DataType::Duration(unit) => {
            ticks(values)?.unary(|ticks| i128::from(ticks) * i128::from(nanos_per_tick(*unit)))
        }
        DataType::Interval(_) => {
            let intervals = cast(values, &DataType::Interval(IntervalUnit::MonthDayNano))?;
            intervals.as_primitive::<IntervalMonthDayNanoType>().unary::<_, Decimal128Type>(length)
        }
        _ => return Ok(Arc::clone(values)),
    };
    Ok(Arc::new(lengths.with_data_type(NANOSECONDS)))
}

/// In nanoseconds, with PostgreSQL's month of 30 days.
pub(in crate::repairs) fn length(interval: IntervalMonthDayNano) -> i128 {
    let days = i128::from(interval.months) * DAYS_PER_MONTH + i128::from(interval.days);
    days * i128::from(NANOS_PER_DAY) + i128::from(interval.nanoseconds)
}
