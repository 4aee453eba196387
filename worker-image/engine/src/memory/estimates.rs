//! The functions that can make any amount of data out of a little, and how much each makes of its arguments.

use std::sync::LazyLock;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::logical_expr::ColumnarValue;
use regex::Regex;

use super::batches::row_bytes;

const NANOS_A_DAY: f64 = 86_400e9;

/// The most bytes of a row's result. `None` if the arguments are not as expected.
pub(super) type Estimate = fn(&Arguments) -> Option<Vec<f64>>;

pub(super) const GROWING: &[(&str, Estimate)] = &[
    ("array_repeat", |args| Some(each(args.sizes(0)?, args.numbers(1)?, |item, count| (item + 4.0) * count))),
    ("array_replace_all", with_items_replaced),
    ("array_replace_n", with_items_replaced),
    ("array_resize", |args| {
        let filler = args.sizes(2).unwrap_or_else(|| vec![0.0; args.rows]);
        Some(each(filler, args.numbers(1)?, |filler, count| (filler + 16.0) * count))
    }),
    ("array_to_string", |args| {
        let for_nulls = args.sizes(2).unwrap_or_else(|| vec![0.0; args.rows]);
        let added = each(args.sizes(1)?, for_nulls, |glue, for_null| glue + for_null);
        Some(each(args.sizes(0)?, added, |list, added| list * (3.0 + added / 4.0)))
    }),
    ("format_string", formatted),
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

/// Each placeholder is padded to its width and precision, and may be any of the arguments.
fn formatted(args: &Arguments) -> Option<Vec<f64>> {
    static WIDTHS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%(?:\d+\$)?[-#+ ,(<]*(\d*)\.?(\d*)").expect("it is valid"));
    let padding = args.texts(0, |format| {
        let widths = WIDTHS.captures_iter(format).flat_map(|found| found.extract::<2>().1);
        format.len() as f64 + widths.filter_map(|width| width.parse::<f64>().ok()).sum::<f64>()
    })?;
    let values = (1..args.values.len()).filter_map(|position| args.sizes(position));
    let largest = values.fold(vec![0.0; args.rows], |largest, sizes| each(largest, sizes, f64::max));
    let filled = each(args.texts(0, |format| format.matches('%').count() as f64)?, largest, |count, size| {
        count * size
    });
    Some(each(padding, filled, |padding, filled| padding + filled))
}

fn replaced(args: &Arguments) -> Option<Vec<f64>> {
    let factors = each(args.sizes(2)?, args.sizes(1)?, |new, old| 1.0 + new / old.max(1.0));
    Some(each(args.sizes(0)?, factors, |text, factor| text * factor))
}

/// An item takes at least four bytes, unless it is a number.
fn with_items_replaced(args: &Arguments) -> Option<Vec<f64>> {
    Some(each(args.sizes(0)?, args.sizes(2)?, |list, new| list * (1.0 + new / 4.0)))
}

fn series(args: &Arguments) -> Option<Vec<f64>> {
    let spans = match args.numbers(1) {
        Some(ends) => each(args.numbers(0)?, ends, |start, end| end - start),
        None => args.numbers(0)?,
    };
    let steps = args.numbers(2).unwrap_or_else(|| vec![1.0; args.rows]);
    Some(each(spans, steps, |span, step| if step == 0.0 { 0.0 } else { (span / step + 1.0) * 8.0 }))
}

pub(super) struct Arguments<'a> {
    pub values: &'a [ColumnarValue],
    pub rows: usize,
}

impl Arguments<'_> {
    fn map(&self, position: usize, of: impl Fn(&ArrayRef) -> Option<Vec<f64>>) -> Option<Vec<f64>> {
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

    fn texts(&self, position: usize, of: fn(&str) -> f64) -> Option<Vec<f64>> {
        self.map(position, |array| {
            let texts = cast(array, &DataType::Utf8View).ok()?;
            Some(texts.as_string_view().iter().map(|text| text.map_or(0.0, of)).collect())
        })
    }

    fn sizes(&self, position: usize) -> Option<Vec<f64>> {
        self.map(position, |array| match array.data_type() {
            kind if kind.is_string() => {
                Some(floats(&length(array).ok()?)?.into_iter().map(|size| size.max(0.0)).collect())
            }
            kind if kind.is_primitive() => Some(vec![kind.primitive_width()? as f64; array.len()]),
            _ => Some(row_bytes(array).into_iter().map(|bytes| bytes as f64).collect()),
        })
    }
}

fn floats(numbers: &ArrayRef) -> Option<Vec<f64>> {
    let floats = cast(numbers, &DataType::Float64).ok()?;
    Some(floats.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(f64::NAN)).collect())
}
