//! Functions whose lambda has two parameters. Each becomes one over a list of pairs.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Expr, Ident, LambdaFunction, visit_expressions_mut};

use crate::common::ast::{self, call, field_of, marker};
use crate::idioms::macros::template;

pub(super) const NAMES: [&str; 4] = ["map_filter", "transform_keys", "transform_values", "zip_with"];

pub(super) fn rewrite(name: &str, mut args: Vec<Expr>) -> Result<Expr> {
    let is_zip = name == "zip_with";
    let lambda = match args.pop() {
        Some(Expr::Lambda(lambda)) if lambda.params.len() == 2 && args.len() == 1 + usize::from(is_zip) => {
            lambda
        }
        _ => {
            return plan_err!(
                "{name} takes {}, and a lambda of two parameters",
                if is_zip { "two lists" } else { "a map" }
            );
        }
    };
    let (pair, [key, value], body) =
        over_pair(name, &lambda, if is_zip { ["1", "2"] } else { ["key", "value"] })?;
    let (function, body) = match name {
        "map_filter" => ("array_filter", body),
        "transform_keys" => ("array_transform", call("row", vec![body, value])),
        "transform_values" => ("array_transform", call("row", vec![key, body])),
        _ => ("array_transform", body),
    };
    let each = ast::lambda(pair, body);
    let pairs = call(function, vec![call(if is_zip { "arrays_zip" } else { "map_entries" }, args), each]);
    Ok(if is_zip { pairs } else { call("map_from_entries", vec![pairs]) })
}

pub(super) fn takes_index(name: &str) -> bool {
    ["apply", "filter", "transform"].contains(&name.trim_start_matches("array_").trim_start_matches("list_"))
}

/// `transform(list, (item, index) -> …)`. Spark counts from 0 and DuckDB from 1, and both have `filter`.
pub(super) fn with_index(
    name: &str,
    list: &Expr,
    lambda: &LambdaFunction,
    is_spark: bool,
    state: &SessionState,
) -> Result<Expr> {
    let numbers = match name {
        "filter" if !is_spark => {
            return plan_err!(
                "the index in the lambda of filter starts at 0 in Spark and at 1 in DuckDB; use the extension spark, or list_filter"
            );
        }
        "filter" | "transform" => "range(0, CAST(array_length(items) AS BIGINT))",
        _ => "generate_series(1, CAST(array_length(items) AS BIGINT))",
    };
    let pairs = template(&format!("arrays_zip(items, {numbers})"), [("items", list.clone())], state)?;
    let (pair, [item, _], body) = over_pair(name, lambda, ["1", "2"])?;
    Ok(match name.ends_with("filter") {
        true => {
            let kept = call("array_filter", vec![pairs, ast::lambda(pair.clone(), body)]);
            call("array_transform", vec![kept, ast::lambda(pair, item)])
        }
        false => call("array_transform", vec![pairs, ast::lambda(pair, body)]),
    })
}

/// One parameter for both, its two `fields`, and the lambda's body in terms of them.
fn over_pair(name: &str, lambda: &LambdaFunction, fields: [&str; 2]) -> Result<(Ident, [Expr; 2], Expr)> {
    let pair = marker(&lambda.params[0].name.value);
    let parts = fields.map(|part| field_of(Expr::Identifier(pair.clone()), part));
    let position =
        |name: &Ident| lambda.params.iter().position(|own| own.name.value.eq_ignore_ascii_case(&name.value));
    let mut body = (*lambda.body).clone();
    let is_redefined = visit_expressions_mut(&mut body, |part| {
        match part {
            Expr::Lambda(inner) if inner.params.iter().any(|own| position(&own.name).is_some()) => {
                return ControlFlow::Break(());
            }
            Expr::Identifier(name) if let Some(at) = position(name) => *part = parts[at].clone(),
            Expr::CompoundIdentifier(names) if let Some(at) = position(&names[0]) => {
                *part = names[1..].iter().fold(parts[at].clone(), |whole, name| field_of(whole, &name.value));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    });
    if is_redefined.is_break() {
        return plan_err!("a lambda within that of {name} needs other names for its parameters");
    }
    Ok((pair, parts, body))
}
