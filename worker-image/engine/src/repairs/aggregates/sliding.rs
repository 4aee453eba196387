//! A sliding window subtracts the floats that leave it. That undoes neither a NaN nor an infinity, and a large
//! value has by then absorbed the small ones. After such a value, the window is added up again.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use datafusion::arrow::datatypes::{FieldRef, Float64Type, Schema};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF};
use datafusion::physical_expr::PhysicalExpr;

/// How far the window's magnitude may fall. It costs a sum three of its sixteen digits, and a variance six.
const MAX_FALL: f64 = 1e3;

#[derive(Debug)]
pub(super) struct Recomputing {
    inner: Box<dyn Accumulator>,
    factory: AccumulatorFactory,
    window: VecDeque<f64>,
    /// The sum of the window's absolute values, and the most that it has been since the last start.
    magnitude: f64,
    peak: f64,
    is_stale: bool,
}

/// What it takes to make another accumulator.
#[derive(Debug)]
struct AccumulatorFactory {
    function: Arc<AggregateUDF>,
    schema: Schema,
    exprs: Vec<Arc<dyn PhysicalExpr>>,
    fields: Vec<FieldRef>,
    returned: FieldRef,
}

impl AccumulatorFactory {
    fn accumulator(&self) -> Result<Box<dyn Accumulator>> {
        self.function.create_sliding_accumulator(AccumulatorArgs {
            return_field: Arc::clone(&self.returned),
            schema: &self.schema,
            ignore_nulls: false,
            order_bys: &[],
            is_reversed: false,
            name: self.function.name(),
            is_distinct: false,
            exprs: &self.exprs,
            expr_fields: &self.fields,
        })
    }
}

impl Recomputing {
    pub fn new(function: Arc<AggregateUDF>, args: AccumulatorArgs) -> Result<Self> {
        let factory = AccumulatorFactory {
            function,
            schema: args.schema.clone(),
            exprs: args.exprs.to_vec(),
            fields: args.expr_fields.to_vec(),
            returned: args.return_field,
        };
        let inner = factory.accumulator()?;
        Ok(Self { inner, factory, window: VecDeque::new(), magnitude: 0.0, peak: 0.0, is_stale: false })
    }
}

impl Accumulator for Recomputing {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in values[0].as_primitive::<Float64Type>().iter().flatten() {
            self.window.push_back(value);
            self.magnitude += if value.is_finite() { value.abs() } else { 0.0 };
        }
        self.peak = self.peak.max(self.magnitude);
        self.inner.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let count = values[0].len() - values[0].null_count();
        for value in self.window.drain(..count.min(self.window.len())) {
            self.magnitude -= value.abs();
        }
        self.is_stale |= !self.magnitude.is_finite() || self.magnitude * MAX_FALL < self.peak;
        self.inner.retract_batch(values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        if self.is_stale {
            let values: ArrayRef = Arc::new(Float64Array::from_iter_values(self.window.drain(..)));
            (self.inner, self.magnitude, self.peak, self.is_stale) =
                (self.factory.accumulator()?, 0.0, 0.0, false);
            self.update_batch(&[values])?;
        }
        self.inner.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's accumulator has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window's accumulator has no partial state")
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.inner.size() + self.window.capacity() * size_of::<f64>()
    }
}
