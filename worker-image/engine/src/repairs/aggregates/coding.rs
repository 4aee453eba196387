//! Accumulating values in another type, in which DataFusion gets them right. Its sums wrap round, its average
//! of decimals is cut short, its grouped `min` and `max` lose NaN and the infinities, and it orders intervals by their fields.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Decimal128Array, Decimal256Array};
use datafusion::arrow::compute::{cast, cast_with_options};
use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL128_MAX_SCALE, DataType, Decimal128Type, Decimal256Type, FieldRef,
    Float64Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, UInt64Type, i256,
};
use datafusion::common::format::DEFAULT_CAST_OPTIONS;
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use crate::repairs::functions::bad_value;
use crate::repairs::functions::comparable::length;

const WIDE: DataType = DataType::Decimal128(38, 0);
const INTERVAL_KEY: DataType = DataType::Decimal256(76, 0);
/// It takes 2^39 values of this many bits to overflow.
const HARMLESS_BITS: u32 = 88;
const HARMLESS_PRECISION: u8 = 26;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Coding {
    /// Integers as 128 bits.
    Widened,
    /// As they are, while the sum of their magnitudes fits their type.
    Bounded,
    /// As `Bounded`, with another digit in the result, by which it is rounded.
    Rounded,
    /// Floats as integers in the same order.
    FloatKey,
    /// Intervals as their length, followed by their months and days.
    IntervalKey,
}

impl Coding {
    pub fn of(function: &str, input: &DataType) -> Option<Self> {
        match (function, input) {
            ("sum", DataType::Int64 | DataType::UInt64) => Some(Self::Widened),
            ("sum", DataType::Decimal128(precision, _)) if *precision > HARMLESS_PRECISION => {
                Some(Self::Bounded)
            }
            ("avg", DataType::Decimal128(..)) => Some(Self::Rounded),
            ("min" | "max", DataType::Float32 | DataType::Float64) => Some(Self::FloatKey),
            ("min" | "max", DataType::Interval(IntervalUnit::MonthDayNano)) => Some(Self::IntervalKey),
            _ => None,
        }
    }

    pub fn field(self, field: &FieldRef) -> FieldRef {
        let coded = match self {
            Self::Widened => WIDE,
            Self::Bounded | Self::Rounded => field.data_type().clone(),
            Self::FloatKey => DataType::Int64,
            Self::IntervalKey => INTERVAL_KEY,
        };
        Arc::new(field.as_ref().clone().with_data_type(coded))
    }

    pub fn result_field(self, field: &FieldRef) -> FieldRef {
        match (self, field.data_type()) {
            (Self::Rounded, DataType::Decimal128(precision, scale)) if *scale < DECIMAL128_MAX_SCALE => {
                let finer = DataType::Decimal128(DECIMAL128_MAX_PRECISION.min(precision + 1), scale + 1);
                Arc::new(field.as_ref().clone().with_data_type(finer))
            }
            _ => self.field(field),
        }
    }

    fn encode(self, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::Widened => {
                let wide: Decimal128Array = match values.as_primitive_opt::<Int64Type>() {
                    Some(signed) => signed.unary(i128::from),
                    None => values.as_primitive::<UInt64Type>().unary(i128::from),
                };
                Arc::new(wide.with_data_type(WIDE))
            }
            Self::Bounded | Self::Rounded => Arc::clone(values),
            Self::FloatKey => {
                let key = |value: f64| flip(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64);
                Arc::new(
                    cast(values, &DataType::Float64)?
                        .as_primitive::<Float64Type>()
                        .unary::<_, Int64Type>(key),
                )
            }
            Self::IntervalKey => {
                let keys: Decimal256Array =
                    values.as_primitive::<IntervalMonthDayNanoType>().unary(|interval| {
                        let fields =
                            (u128::from(interval.months as u32) << 32) | u128::from(interval.days as u32);
                        i256::from_parts(fields, length(interval))
                    });
                Arc::new(keys.with_data_type(INTERVAL_KEY))
            }
        })
    }

    fn decode(self, results: ArrayRef, to: &DataType) -> Result<ArrayRef> {
        Ok(match self {
            Self::Widened | Self::Rounded => {
                cast_with_options(&results, to, &DEFAULT_CAST_OPTIONS).map_err(|_| overflow(to))?
            }
            Self::Bounded => {
                if let Some(decimals) = results.as_primitive_opt::<Decimal128Type>() {
                    decimals.validate_decimal_precision(decimals.precision()).map_err(|_| overflow(to))?;
                }
                results
            }
            Self::FloatKey => {
                let value = |key| f64::from_bits(flip(key) as u64);
                cast(&results.as_primitive::<Int64Type>().unary::<_, Float64Type>(value), to)?
            }
            Self::IntervalKey => Arc::new(
                results.as_primitive::<Decimal256Type>().unary::<_, IntervalMonthDayNanoType>(|key| {
                    let (fields, total) = key.to_parts();
                    let whole_days = IntervalMonthDayNano::new((fields >> 32) as i32, fields as i32, 0);
                    IntervalMonthDayNano {
                        nanoseconds: total.wrapping_sub(length(whole_days)) as i64,
                        ..whole_days
                    }
                }),
            ),
        })
    }
}

/// Negative floats are in reverse order as integers. It is its own inverse.
fn flip(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn overflow(kind: &DataType) -> DataFusionError {
    bad_value(format!("a sum overflows {kind}; cast its argument to a wider type or to DOUBLE"))
}

#[derive(Debug)]
pub(super) struct Coded<Inner> {
    inner: Inner,
    coding: Coding,
    returned: DataType,
    magnitudes: u128,
}

impl<Inner> Coded<Inner> {
    pub fn new(inner: Inner, coding: Coding, returned: DataType) -> Self {
        Self { inner, coding, returned, magnitudes: 0 }
    }

    fn encode(&mut self, values: &[ArrayRef]) -> Result<[ArrayRef; 1]> {
        self.bound(values)?;
        Ok([self.coding.encode(&values[0])?])
    }

    fn bound(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        for values in arrays.iter().filter(|_| matches!(self.coding, Coding::Bounded | Coding::Rounded)) {
            let (added, most) = if let Some(lists) = values.as_list_opt::<i32>() {
                return self.bound(&[Arc::clone(lists.values())]);
            } else if let Some(decimals) = values.as_primitive_opt::<Decimal128Type>() {
                let high_bits = |all: i64, value: &i128| all | ((value >> 64) as i64 ^ (value >> 127) as i64);
                if decimals.precision() <= HARMLESS_PRECISION
                    || decimals.values().iter().fold(0, high_bits) >> (HARMLESS_BITS - 64) == 0
                {
                    continue;
                }
                (
                    decimals.iter().flatten().map(i128::unsigned_abs).fold(0, u128::saturating_add),
                    i128::MAX as u128,
                )
            } else if let Some(integers) = values.as_primitive_opt::<Int64Type>() {
                (
                    integers.iter().flatten().map(|value| u128::from(value.unsigned_abs())).sum(),
                    i64::MAX as u128,
                )
            } else {
                continue;
            };
            self.magnitudes = self.magnitudes.saturating_add(added);
            if self.magnitudes > most {
                return Err(overflow(&self.returned));
            }
        }
        Ok(())
    }
}

impl Accumulator for Coded<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let values = self.encode(values)?;
        self.inner.update_batch(&values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.retract_batch(&[self.coding.encode(&values[0])?])
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.bound(states)?;
        self.inner.merge_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        match (self.inner.evaluate()?, &self.returned) {
            // A window asks for each row, so the usual case makes no array.
            (ScalarValue::Decimal128(Some(sum), ..), DataType::Int64) => {
                Ok(i64::try_from(sum).map_err(|_| overflow(&self.returned))?.into())
            }
            (coded, returned) => {
                ScalarValue::try_from_array(&self.coding.decode(coded.to_array()?, returned)?, 0)
            }
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.inner.size()
    }
}

impl GroupsAccumulator for Coded<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total_groups: usize,
    ) -> Result<()> {
        let values = self.encode(values)?;
        self.inner.update_batch(&values, groups, filter, total_groups)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total_groups: usize) -> Result<()> {
        self.bound(states)?;
        self.inner.merge_batch(states, groups, total_groups)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        self.inner.convert_to_state(&[self.coding.encode(&values[0])?], filter)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.inner.state(emit_to)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        self.coding.decode(self.inner.evaluate(emit_to)?, &self.returned)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}
