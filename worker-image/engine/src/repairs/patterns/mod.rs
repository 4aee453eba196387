//! `to_char` and `date_format`. DataFusion knows only chrono's `%` patterns, and returns any other as its text.

mod fields;
mod java;
mod parsing;
mod postgres;

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Result, exec_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::functions::datetime::to_char;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use self::fields::{Piece, Time};
pub(crate) use self::parsing::{java_as_chrono, postgres_as_chrono};
use super::functions::zones::{Clock, ticks};
use super::functions::{bad_value, on_arrays};

pub(super) fn install(state: &mut SessionState) -> Result<()> {
    state.register_udf(formatter("to_char", Language::Postgres))?;
    state.register_udf(formatter("date_format", Language::Java)).map(drop)
}

/// In Spark, `to_char` is another name for `date_format`.
pub(crate) fn spark_to_char() -> Arc<ScalarUDF> {
    formatter("to_char", Language::Java)
}

fn formatter(name: &'static str, language: Language) -> Arc<ScalarUDF> {
    let signature = Signature::user_defined(Volatility::Immutable);
    Arc::new(Formatter { name, language, signature, original: to_char() }.into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Language {
    Postgres,
    Java,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Formatter {
    name: &'static str,
    /// Of a pattern without `%`.
    language: Language,
    signature: Signature,
    original: Arc<ScalarUDF>,
}

impl ScalarUDFImpl for Formatter {
    fn name(&self) -> &str {
        self.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        Ok(self.original.schema_name(args)?.replacen(self.original.name(), self.name, 1))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let is_text = |kind: &DataType| {
            kind.is_string()
                || kind.is_null()
                || matches!(kind, DataType::Dictionary(_, values) if values.is_string())
        };
        match types {
            [value, pattern] if is_text(pattern) && is_text(value) => {
                Ok(vec![DataType::Timestamp(TimeUnit::Nanosecond, None), DataType::Utf8])
            }
            [value, pattern]
                if is_text(pattern) && value.is_temporal() && !matches!(value, DataType::Interval(_)) =>
            {
                Ok(vec![value.clone(), DataType::Utf8])
            }
            _ => exec_err!("{} takes a date, a time or a timestamp, and a pattern", self.name),
        }
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let patterns = match &call.args[1] {
            ColumnarValue::Scalar(pattern) => pattern.to_array()?,
            ColumnarValue::Array(patterns) => Arc::clone(patterns),
        };
        let is_duration = matches!(call.args[0].data_type(), DataType::Duration(_));
        let is_original = |pattern: &str| {
            pattern.contains('%')
                || (is_duration && ["pretty", "iso8601"].contains(&pattern.to_lowercase().as_str()))
        };
        if patterns.as_string::<i32>().iter().flatten().all(is_original) {
            return self.original.inner().invoke_with_args(call);
        }
        on_arrays(&call.args, |arrays| self.format(&arrays[0], arrays[1].as_string()))
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.original.documentation()
    }
}

impl Formatter {
    fn format(&self, values: &ArrayRef, patterns: &StringArray) -> Result<ArrayRef> {
        let (values, has_date) = match values.data_type() {
            DataType::Timestamp(..) => (Arc::clone(values), true),
            DataType::Date32 | DataType::Date64 => {
                (cast(values, &DataType::Timestamp(TimeUnit::Second, None))?, true)
            }
            DataType::Time32(_) | DataType::Time64(_) => {
                let nanos = ticks(&cast(values, &DataType::Time64(TimeUnit::Nanosecond))?)?;
                (cast(&nanos, &DataType::Timestamp(TimeUnit::Nanosecond, None))?, false)
            }
            _ => {
                return Err(bad_value("the pattern for a difference of timestamps is 'pretty' or 'ISO8601'"));
            }
        };
        let clock = Clock::of(values.data_type())?;
        let mut last: Option<(&str, Vec<Piece>)> = None;
        let mut format = |(instant, pattern): (Option<i64>, Option<_>)| {
            let (Some(instant), Some(pattern)) = (instant, pattern) else { return Ok(None) };
            if last.as_ref().is_none_or(|(known, _)| *known != pattern) {
                last = Some((pattern, self.parse(pattern, has_date)?));
            }
            let (wall, offset) = clock
                .wall(instant)
                .zip(clock.offset_at(instant))
                .ok_or_else(|| bad_value("timestamp out of range"))?;
            Ok(last.as_ref().map(|(_, pieces)| fields::write(pieces, &Time { wall, offset })))
        };
        Ok(Arc::new(ticks(&values)?.iter().zip(patterns).map(&mut format).collect::<Result<StringArray>>()?))
    }

    fn parse(&self, pattern: &str, has_date: bool) -> Result<Vec<Piece>> {
        let pieces = match self.language {
            _ if pattern.contains('%') => Err("a column of patterns cannot mix % with others".to_owned()),
            Language::Postgres => postgres::parse(pattern),
            Language::Java => java::parse(pattern),
        };
        let pieces =
            pieces.map_err(|why| bad_value(format!("in the pattern {pattern:?} of {}, {why}", self.name)))?;
        if !has_date && pieces.iter().any(Piece::needs_date) {
            return Err(bad_value(format!(
                "the pattern {pattern:?} needs a date, which a time does not have"
            )));
        }
        Ok(pieces)
    }
}
