//! Statistics of a list of numbers.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;

use super::{Function, cast, texts};

/// The second argument names the statistic.
pub(super) static ALL: &[&Function] =
    &[&Function { name: "qc_statistic", arity: Some(2), returns: |_| Some(DataType::Float64), invoke }];

fn invoke(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (lists, names) = (cast(&args[0], &DataType::new_list(DataType::Float64, true))?, texts(&args[1])?);
    let row = |(list, name): (Option<ArrayRef>, Option<&str>)| {
        let mut numbers: Vec<_> = list?.as_primitive::<Float64Type>().iter().flatten().collect();
        numbers.sort_by(f64::total_cmp);
        statistic(name?, &numbers)
    };
    Ok(Arc::new(lists.as_list::<i32>().iter().zip(&names).map(row).collect::<Float64Array>()))
}

/// `None` if the numbers are too few for it, or all the same.
fn statistic(name: &str, sorted: &[f64]) -> Option<f64> {
    let (n, varies) = (sorted.len() as f64, sorted.first()? != sorted.last()?);
    let mean = sorted.iter().sum::<f64>() / n;
    let moment = |power| sorted.iter().map(|number| (number - mean).powi(power)).sum::<f64>() / n;
    let (skewness, kurtosis) = (|| moment(3) / moment(2).powf(1.5), || moment(4) / moment(2).powi(2) - 3.0);
    match name {
        "median" => Some(median(sorted)),
        "mad" => {
            let mut distances: Vec<_> = sorted.iter().map(|number| (number - median(sorted)).abs()).collect();
            distances.sort_by(f64::total_cmp);
            Some(median(&distances))
        }
        "skewness_pop" => varies.then(skewness),
        "kurtosis_pop" => varies.then(kurtosis),
        "skewness" => (varies && n > 2.0).then(|| skewness() * (n * (n - 1.0)).sqrt() / (n - 2.0)),
        "kurtosis" => {
            (varies && n > 3.0).then(|| ((n + 1.0) * kurtosis() + 6.0) * (n - 1.0) / ((n - 2.0) * (n - 3.0)))
        }
        // Here the numbers are counts.
        "entropy" => Some(sorted.iter().map(|count| count / (mean * n) * (mean * n / count).log2()).sum()),
        _ => None,
    }
}

fn median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}
