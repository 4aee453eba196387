//! The functions that macros are written in, and those that only Spark has.

mod dates;
mod from_json;
pub(super) mod intervals;
mod json;
mod json_path;
mod lists;
mod number_patterns;
mod parsing;
mod reduce;
mod similarity;
mod spelling;
mod statistics;
mod text;
mod to_json;
mod type_names;
pub(super) mod units;

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, StringViewArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, internal_err, plan_err};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateDefaults};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

pub(super) use self::json_path::pointer_step;
use super::macros;
use crate::repairs::on_arrays;

static OURS: [&[&Function]; 13] = [
    dates::ALL,
    intervals::ALL,
    from_json::ALL,
    json::ALL,
    number_patterns::ALL,
    lists::ALL,
    parsing::ALL,
    similarity::ALL,
    spelling::ALL,
    statistics::ALL,
    text::ALL,
    to_json::ALL,
    type_names::ALL,
];

static SPARKS: LazyLock<HashMap<String, Arc<ScalarUDF>>> = LazyLock::new(|| {
    let all = datafusion_spark::all_default_scalar_functions();
    all.into_iter().map(|function| (function.name().to_owned(), function)).collect()
});

static BUILT_IN: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let names = |name: &str, aliases: &[String]| [&[name.to_owned()], aliases].concat();
    let (scalar, aggregate) = (
        SessionStateDefaults::default_scalar_functions(),
        SessionStateDefaults::default_aggregate_functions(),
    );
    let scalar = scalar.iter().flat_map(|function| names(function.name(), function.aliases()));
    scalar.chain(aggregate.iter().flat_map(|function| names(function.name(), function.aliases()))).collect()
});

/// Made once, since every session registers them.
static IN_EVERY_SESSION: LazyLock<Vec<Arc<ScalarUDF>>> = LazyLock::new(|| {
    let is_taken = |name: &str| is_built_in(name) || macros::names().any(|own| own == name);
    let only_sparks = SPARKS.values().filter(|function| {
        !is_taken(function.name()) && !function.aliases().iter().any(|alias| is_taken(alias))
    });
    OURS.iter()
        .copied()
        .flatten()
        .map(|function| Arc::new(function.udf()))
        .chain(only_sparks.cloned())
        .collect()
});

pub(super) fn is_built_in(name: &str) -> bool {
    BUILT_IN.contains(name)
}

pub(super) fn is_sparks(function: &Arc<ScalarUDF>) -> bool {
    SPARKS.get(function.name()) == Some(crate::memory::unguarded(function))
}

pub(super) fn install(state: &mut SessionState) -> Result<()> {
    for function in IN_EVERY_SESSION.iter() {
        // A program that embeds the engine may have taken the name.
        if !state.scalar_functions().contains_key(function.name()) {
            state.register_udf(Arc::clone(function))?;
        }
    }
    state.register_higher_order_function(reduce::reduce()).map(drop)
}

/// It casts its arguments itself.
#[derive(Debug)]
pub(super) struct Function {
    name: &'static str,
    /// `None` for any number of arguments but none.
    arity: Option<usize>,
    /// `None` if the arguments do not fit.
    returns: fn(&ReturnFieldArgs) -> Option<DataType>,
    /// It is given the type to return too.
    invoke: fn(&[ArrayRef], &DataType) -> Result<ArrayRef>,
}

impl Function {
    pub fn udf(&'static self) -> ScalarUDF {
        let signature = match self.arity {
            Some(count) => Signature::any(count, Volatility::Immutable),
            None => Signature::variadic_any(Volatility::Immutable),
        };
        Udf(self, signature).into()
    }
}

#[derive(Debug)]
struct Udf(&'static Function, Signature);

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.0.name
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its constant arguments", self.name())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let Some(kind) = (self.0.returns)(&call) else {
            let types: Vec<_> = call.arg_fields.iter().map(|field| field.data_type().to_string()).collect();
            return plan_err!(
                "{} does not take ({})",
                self.name().trim_start_matches("qc_"),
                types.join(", ")
            );
        };
        Ok(Arc::new(Field::new(self.name(), kind, true)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        on_arrays(&call.args, |arrays| (self.0.invoke)(arrays, call.return_type()))
    }
}

/// A value that does not fit is an error.
fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..Default::default() })?)
}

fn texts(values: &ArrayRef) -> Result<StringViewArray> {
    Ok(cast(values, &DataType::Utf8View)?.as_string_view().clone())
}

fn integers(values: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(values, &DataType::Int64)?.as_primitive().clone())
}

fn list_of_text(_: &ReturnFieldArgs) -> Option<DataType> {
    Some(DataType::new_list(DataType::Utf8, true))
}

/// What was made of the last key. An argument such as a pattern is nearly always the same in every row.
struct Last<'a, T>(Option<(&'a str, T)>);

impl<'a, T> Last<'a, T> {
    fn get(&mut self, key: &'a str, make: impl FnOnce(&str) -> Result<T>) -> Result<&T> {
        let known = match self.0.take().filter(|(known, _)| *known == key) {
            Some(known) => known,
            None => (key, make(key)?),
        };
        Ok(&self.0.insert(known).1)
    }
}
