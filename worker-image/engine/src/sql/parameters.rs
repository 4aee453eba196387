//! Parameters are bound as values. They never become SQL text.

use std::collections::{BTreeMap, HashMap};

use chrono::Utc;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use datafusion::common::metadata::ScalarAndMetadata;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{ParamValues, Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, TryCast};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use querycluster_config::did_you_mean;

use crate::repairs::{self, Overflow, output_schema};

/// Values by name, without the `$`. Positional ones are named `1`, `2`, ….
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters(pub BTreeMap<String, ScalarValue>);

impl Parameters {
    pub fn positional(values: impl IntoIterator<Item = ScalarValue>) -> Self {
        Self((1..).map(|position: usize| position.to_string()).zip(values).collect())
    }

    fn get(&self, name: &str) -> Result<&ScalarValue> {
        self.0.get(name).ok_or_else(|| {
            let named = self.0.keys().filter(|name| name.parse::<usize>().is_err());
            plan_datafusion_err!("the parameter ${name} has no value{}", did_you_mean(name, named))
        })
    }

    pub(crate) fn bind(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut values = HashMap::new();
        for (name, expected) in expected_types(&plan)? {
            let value = convert(self.get(&name)?, expected.as_ref()).or_else(|error| {
                plan_err!("the parameter ${name} does not fit: {}", crate::common::error::message(&error))
            })?;
            values.insert(name, ScalarAndMetadata::from(value));
        }
        if values.is_empty() { Ok(plan) } else { plan.replace_params_with_values(&ParamValues::Map(values)) }
    }

    /// Replaces each `${name}` in a URL. A value stays within one path segment.
    pub(crate) fn fill_path(&self, url: &str) -> Result<String> {
        let mut pieces = url.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let Some((name, rest)) = piece.split_once('}') else {
                return plan_err!("{url:?} has a '${{' without its '}}'");
            };
            let value = self.get(name)?;
            let text = value.to_string();
            if value.is_null() || text.trim_matches('.').is_empty() || text.contains(['/', '\\']) {
                return plan_err!("the parameter {name} is {text:?}, which cannot be part of a file name");
            }
            filled.extend(utf8_percent_encode(&text, NON_ALPHANUMERIC));
            filled.push_str(rest);
        }
        Ok(filled)
    }
}

/// Text is parsed as the expected type. Any other value keeps its own type if it would not survive
/// the cast: `id > ?` with 1.5 must not become `id > 1`.
fn convert(value: &ScalarValue, expected: Option<&DataType>) -> Result<ScalarValue> {
    let Some(expected) = expected else { return Ok(value.clone()) };
    if let DataType::Timestamp(_, zone) = expected {
        // As a literal would be, it is then read in the session's zone, and may lie in any year.
        let time = value.try_as_str().flatten().and_then(|text| string_to_datetime(&Utc, text).ok());
        let is_zoneless = matches!(value.data_type(), DataType::Timestamp(_, None) | DataType::Date32);
        let is_far = time.is_some_and(|time| time.timestamp_nanos_opt().is_none());
        if is_far
            || (zone.is_some() && (is_zoneless || time.is_some()))
            || (zone.is_none() && matches!(value.data_type(), DataType::Timestamp(_, Some(_))))
        {
            return Ok(value.clone());
        }
    }
    if *expected == DataType::Date32 && value.try_as_str().is_some() {
        // As `CAST` does, this keeps the day that a time with an offset names. Arrow would take UTC's.
        return ScalarValue::try_from_array(
            &repairs::convert(&value.to_array()?, expected, Overflow::Fail)?,
            0,
        );
    }
    if value.is_null() || value.try_as_str().is_some() {
        return value.cast_to(expected);
    }
    let survives = |cast: &ScalarValue| cast.cast_to(&value.data_type()).is_ok_and(|back| back == *value);
    Ok(value.cast_to(expected).ok().filter(survives).unwrap_or_else(|| value.clone()))
}

fn expected_types(plan: &LogicalPlan) -> Result<HashMap<String, Option<DataType>>> {
    let mut types: HashMap<String, Option<DataType>> = HashMap::new();
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|expr| {
                if let Expr::Placeholder(placeholder) = expr {
                    let inferred = match node {
                        LogicalPlan::Limit(_) => Some(DataType::Int64),
                        _ => placeholder.field.as_ref().map(|field| field.data_type().clone()),
                    };
                    // A parameter that is used as two types is left to coercion at each place.
                    let entry = types.entry(placeholder.id[1..].to_owned());
                    entry
                        .and_modify(|known| drop(known.take_if(|known| inferred.as_ref() != Some(known))))
                        .or_insert(inferred);
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    Ok(types)
}

/// The `$n` parameters of the plans, in order. One whose type is open is offered as text.
pub(crate) fn positional_fields(plans: &[LogicalPlan], state: &SessionState) -> Result<Vec<Field>> {
    let mut types = BTreeMap::new();
    for plan in plans {
        let coerced = coerced_types(plan, state)?;
        for (name, expected) in expected_types(plan)? {
            let expected = expected.or_else(|| coerced.get(&name).cloned());
            let position: u16 = name.parse().or_else(|_| {
                plan_err!("the parameter ${name} has no value; Flight SQL binds ? or $1, $2, … by position")
            })?;
            types.insert(position, expected);
        }
    }
    let count = types.keys().next_back().copied().unwrap_or_default();
    let field = |position| {
        let offered = match types.remove(&position).flatten() {
            // JDBC writes milliseconds, whatever unit it is offered. Any client may send another.
            Some(DataType::Timestamp(_, zone)) => DataType::Timestamp(TimeUnit::Millisecond, zone),
            other => other.unwrap_or(DataType::Utf8),
        };
        Field::new(format!("${position}"), offered, true)
    };
    Ok(output_schema(&Schema::new((1..=count).map(field).collect::<Vec<_>>()))
        .fields()
        .iter()
        .map(|field| Field::clone(field))
        .collect())
}

/// What DataFusion would cast each untyped parameter to. JDBC can bind only a value of the type that it is offered.
fn coerced_types(plan: &LogicalPlan, state: &SessionState) -> Result<HashMap<String, DataType>> {
    let mut types = HashMap::new();
    // It may need the parameters' values, and then they stay untyped.
    let Ok(plan) = TypeCoercion::new().analyze(plan.clone(), state.config_options()) else {
        return Ok(types);
    };
    let mut note = |expr: &Expr| {
        if let Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) = expr
            && let Expr::Placeholder(placeholder) = &**expr
            && !field.data_type().is_null()
        {
            types.entry(placeholder.id[1..].to_owned()).or_insert_with(|| field.data_type().clone());
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut note)))?;
    Ok(types)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn fill(url: &str, value: &str) -> Result<String> {
        Parameters([("p".to_owned(), value.into())].into()).fill_path(url)
    }

    #[test]
    fn a_value_stays_within_its_path_segment() {
        assert_eq!(fill("s3://b/${p}/x", "a b?#%2F${p}").unwrap(), "s3://b/a%20b%3F%23%252F%24%7Bp%7D/x");
        for value in ["", ".", "..", "a/b", "..\\x"] {
            assert!(fill("s3://b/${p}/", value).is_err(), "{value}");
        }
        assert!(fill("s3://b/${q}/", "x").is_err());
        assert!(fill("s3://b/${p/", "x").is_err());
    }

    #[test]
    fn any_value_is_refused_or_names_exactly_one_child_of_its_directory() {
        let config =
            Config { failure_persistence: None, rng_seed: RngSeed::Fixed(6), ..Config::with_cases(3000) };
        let pieces =
            &[".", "..", "/", "\\", "%", "2e", "2F", "?", "#", "${p}", "\n", "\0", " ", "é", "a", "*"];
        let named = Cell::new(0);
        proptest!(config, |(pieces in vec(select(&pieces[..]), 0..5))| {
            let value = pieces.concat();
            // As a template, the same text must not panic.
            drop(fill(&value, "x"));
            let Ok(filled) = fill("s3://b/out/${p}/", &value) else { return Ok(()) };
            let url = querycluster_config::parse_location(&filled).unwrap();
            if let Ok(path) = object_store::path::Path::from_url_path(url.path()) {
                prop_assert_eq!(path.to_string(), format!("out/{value}"));
                prop_assert_eq!(path.parts().count(), 2);
                named.set(named.get() + 1);
            }
        });
        assert!(named.get() > 500);
    }

    #[test]
    fn a_cast_never_changes_a_value() {
        let to_integer = |value: ScalarValue| convert(&value, Some(&DataType::Int64)).unwrap();
        assert_eq!(to_integer(2.0.into()), ScalarValue::Int64(Some(2)));
        assert_eq!(to_integer("2".into()), ScalarValue::Int64(Some(2)));
        assert_eq!(to_integer(1.5.into()), ScalarValue::Float64(Some(1.5)));
        let day = convert(&"1970-01-02T00:30:00+01:00".into(), Some(&DataType::Date32));
        assert_eq!(day.unwrap(), ScalarValue::Date32(Some(1)));
    }
}
