//! Functions that can make any amount of data out of a little. Each says how much before it runs.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::compute::{cast, concat};
use datafusion::arrow::datatypes::{DataType, FieldRef, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, resources_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature,
};

use super::{QueryMemory, SLICE_BYTES, used_bytes};

const NANOS_A_DAY: f64 = 86_400e9;
/// A function builds its result in a buffer that doubles, and often copies it once more.
const PEAK_PER_BYTE: usize = 3;

/// The most bytes of a row's result. `None` if the arguments are not as expected.
type Estimate = fn(&Arguments) -> Option<Vec<f64>>;

const GROWING: [(&str, Estimate); 11] = [
    ("array_repeat", |args| Some(each(args.sizes(0)?, args.numbers(1)?, |item, count| (item + 4.0) * count))),
    ("array_resize", |args| {
        let filler = args.sizes(2).unwrap_or_else(|| vec![0.0; args.rows]);
        Some(each(filler, args.numbers(1)?, |filler, count| (filler + 16.0) * count))
    }),
    ("array_to_string", |args| {
        Some(each(args.sizes(0)?, args.sizes(1)?, |list, glue| list * (3.0 + glue / 4.0)))
    }),
    ("generate_series", series),
    ("lpad", padded),
    ("range", series),
    ("regexp_replace", |args| {
        Some(each(args.sizes(0)?, args.sizes(2)?, |text, new| (text + 1.0) * (new + 1.0)))
    }),
    ("repeat", |args| Some(each(args.sizes(0)?, args.numbers(1)?, |text, count| text * count))),
    ("replace", replaced),
    ("rpad", padded),
    ("space", |args| args.numbers(0)),
];

fn each(left: Vec<f64>, right: Vec<f64>, combine: fn(f64, f64) -> f64) -> Vec<f64> {
    left.into_iter().zip(right).map(|(left, right)| combine(left, right)).collect()
}

fn padded(args: &Arguments) -> Option<Vec<f64>> {
    let filler = args.sizes(2).unwrap_or_else(|| vec![1.0; args.rows]);
    Some(each(args.numbers(1)?, filler, |length, filler| length * filler.min(4.0)))
}

fn replaced(args: &Arguments) -> Option<Vec<f64>> {
    let factors = each(args.sizes(2)?, args.sizes(1)?, |new, old| 1.0 + new / old.max(1.0));
    Some(each(args.sizes(0)?, factors, |text, factor| text * factor))
}

fn series(args: &Arguments) -> Option<Vec<f64>> {
    let spans = match args.numbers(1) {
        Some(ends) => each(args.numbers(0)?, ends, |start, end| end - start),
        None => args.numbers(0)?,
    };
    let steps = args.numbers(2).unwrap_or_else(|| vec![1.0; args.rows]);
    Some(each(spans, steps, |span, step| if step == 0.0 { 0.0 } else { (span / step + 1.0) * 8.0 }))
}

struct Arguments<'a> {
    values: &'a [ColumnarValue],
    rows: usize,
}

impl Arguments<'_> {
    fn map(&self, position: usize, of: fn(&ArrayRef) -> Option<Vec<f64>>) -> Option<Vec<f64>> {
        match self.values.get(position)? {
            ColumnarValue::Array(array) => of(array),
            ColumnarValue::Scalar(value) => Some(vec![of(&value.to_array().ok()?)?[0]; self.rows]),
        }
    }

    /// Times and intervals are in nanoseconds. NULL is NaN, and so is all that is computed from it.
    fn numbers(&self, position: usize) -> Option<Vec<f64>> {
        self.map(position, |array| {
            let unit = match array.data_type() {
                DataType::Interval(_) => {
                    let intervals = array.as_primitive_opt::<IntervalMonthDayNanoType>()?.iter();
                    let nanos = intervals.map(|step| {
                        step.map_or(f64::NAN, |step| {
                            let days = f64::from(step.months) * 28.0 + f64::from(step.days);
                            days * NANOS_A_DAY + step.nanoseconds as f64
                        })
                    });
                    return Some(nanos.collect());
                }
                DataType::Date32 => NANOS_A_DAY,
                DataType::Timestamp(TimeUnit::Second, _) => 1e9,
                DataType::Date64 | DataType::Timestamp(TimeUnit::Millisecond, _) => 1e6,
                DataType::Timestamp(TimeUnit::Microsecond, _) => 1e3,
                _ => 1.0,
            };
            Some(
                floats(&cast(array, &DataType::Int64).ok()?)?
                    .into_iter()
                    .map(|number| number * unit)
                    .collect(),
            )
        })
    }

    fn sizes(&self, position: usize) -> Option<Vec<f64>> {
        self.map(position, |array| match array.data_type() {
            kind if kind.is_string() => {
                Some(floats(&length(array).ok()?)?.into_iter().map(|size| size.max(0.0)).collect())
            }
            kind if kind.is_primitive() => Some(vec![kind.primitive_width()? as f64; array.len()]),
            _ => Some((0..array.len()).map(|row| used_bytes(&array.slice(row, 1)) as f64).collect()),
        })
    }
}

fn floats(numbers: &ArrayRef) -> Option<Vec<f64>> {
    let floats = cast(numbers, &DataType::Float64).ok()?;
    Some(floats.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(f64::NAN)).collect())
}

/// Puts the guard around each such function that has none yet.
pub(crate) fn guard_functions(state: &mut SessionState) -> Result<()> {
    let memory = QueryMemory::of(state.config());
    for (name, estimate) in GROWING {
        if let Some(function) = state.scalar_functions().get(name).filter(|function| !can_grow(function)) {
            let guarded = Guarded { function: Arc::clone(function), estimate, memory: Arc::clone(&memory) };
            state.register_udf(Arc::new(guarded.into()))?;
        }
    }
    Ok(())
}

pub(super) fn can_grow(function: &ScalarUDF) -> bool {
    function.inner().is::<Guarded>()
}

pub(crate) fn unguarded(function: &Arc<ScalarUDF>) -> &Arc<ScalarUDF> {
    function.inner().downcast_ref::<Guarded>().map_or(function, |guarded| &guarded.function)
}

thread_local! {
    /// Set while the caller could pass fewer rows: to how many parts it should cut them, once that is known.
    static PARTS: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The inner error is into how many parts to cut the rows, since a function would make too much of them all.
pub(crate) fn in_smaller_slices<T>(evaluate: impl FnOnce() -> Result<T>) -> Result<Result<T, usize>> {
    struct Reset;
    impl Drop for Reset {
        fn drop(&mut self) {
            PARTS.set(None);
        }
    }
    let _even_on_a_panic = Reset;
    PARTS.set(Some(1));
    let result = evaluate();
    match PARTS.get() {
        Some(parts @ 2..) => Ok(Err(parts)),
        _ => result.map(Ok),
    }
}

#[derive(Debug)]
struct Guarded {
    function: Arc<ScalarUDF>,
    estimate: Estimate,
    memory: Arc<QueryMemory>,
}

impl Guarded {
    /// An estimate may be far too high, so the rows go in slices, and what each has really made is counted.
    fn invoke_in_slices(&self, args: &ScalarFunctionArgs, sizes: &[usize]) -> Result<ArrayRef> {
        let (mut memory, mut made) = (self.memory.buffer("the result of a function"), 0_usize);
        let (mut slices, mut first) = (Vec::new(), 0);
        while first < sizes.len() {
            let (mut rows, mut bytes) = (1, sizes[first]);
            while let Some(next) =
                sizes.get(first + rows).filter(|next| bytes.saturating_add(**next) <= SLICE_BYTES)
            {
                (rows, bytes) = (rows + 1, bytes + next);
            }
            // The slices are copied once more, into one array.
            let room = memory.try_keep_room(bytes.saturating_mul(PEAK_PER_BYTE).saturating_add(made));
            room.map_err(|error| error.context(format!("in {}", self.name())))?;
            let slice = |value: &ColumnarValue| match value {
                ColumnarValue::Array(array) => ColumnarValue::Array(array.slice(first, rows)),
                scalar => scalar.clone(),
            };
            let args = ScalarFunctionArgs {
                args: args.args.iter().map(slice).collect(),
                number_rows: rows,
                ..args.clone()
            };
            let result = self.function.invoke_with_args(args)?.into_array(rows)?;
            (made, first) = (made + used_bytes(&result), first + rows);
            slices.push(result);
        }
        match &slices[..] {
            [only] => Ok(Arc::clone(only)),
            _ => Ok(concat(&Vec::from_iter(slices.iter().map(AsRef::as_ref)))?),
        }
    }
}

impl ScalarUDFImpl for Guarded {
    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let sizes = (self.estimate)(&Arguments { values: &args.args, rows: args.number_rows });
        // The cast makes 0 of NaN and of what is negative.
        let sizes: Vec<_> = sizes.into_iter().flatten().map(|size| size as usize).collect();
        let total = sizes.iter().fold(0_usize, |total, size| total.saturating_add(*size));
        if total <= SLICE_BYTES {
            return self.function.invoke_with_args(args);
        }
        if PARTS.get().is_some() {
            PARTS.set(Some(total.div_ceil(SLICE_BYTES / 2)));
            return resources_err!("{} needs fewer rows at a time", self.name());
        }
        self.invoke_in_slices(&args, &sizes).map(ColumnarValue::Array)
    }

    fn name(&self) -> &str {
        self.function.name()
    }

    fn aliases(&self) -> &[String] {
        self.function.aliases()
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        self.function.schema_name(args)
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(args)
    }

    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.function.simplify(args, context)
    }

    fn with_updated_config(&self, options: &ConfigOptions) -> Option<ScalarUDF> {
        let function = Arc::new(self.function.inner().with_updated_config(options)?);
        Some(Self { function, estimate: self.estimate, memory: Arc::clone(&self.memory) }.into())
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.function.documentation()
    }
}

impl PartialEq for Guarded {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl Eq for Guarded {}

impl Hash for Guarded {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.hash(state);
    }
}
