//! The seconds of an interval. DataFusion's year is twelve months of 30 days, and PostgreSQL's 365.25 days.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{
    DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
};

use super::comparable::length;
use super::{Function, on_arrays};

/// The 5.25 days.
const FURTHER_SECONDS_PER_YEAR: f64 = 453_600.0;

pub(in crate::repairs) static EPOCH: Function = Function {
    name: "qc_epoch",
    returns: |types, _| {
        matches!(types, [DataType::Interval(IntervalUnit::MonthDayNano)]).then_some(DataType::Float64)
    },
    invoke: |call| {
        on_arrays(&call.args, |arrays| {
            Ok(Arc::new(
                arrays[0].as_primitive::<IntervalMonthDayNanoType>().unary::<_, Float64Type>(seconds),
            ))
        })
    },
    preimage: None,
};

fn seconds(interval: IntervalMonthDayNano) -> f64 {
    let (whole, nanos) = (length(interval) / 1_000_000_000, length(interval) % 1_000_000_000);
    whole as f64 + f64::from(interval.months / 12) * FURTHER_SECONDS_PER_YEAR + nanos as f64 / 1e9
}
