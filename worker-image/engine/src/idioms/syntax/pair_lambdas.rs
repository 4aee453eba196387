//! Functions whose lambda has two parameters. Each becomes one over a list of pairs.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{Expr, Ident, visit_expressions_mut};

use crate::common::ast::{self, call, field_of, marker};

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
    let pair = marker(&lambda.params[0].name.value);
    let parts = if is_zip { ["1", "2"] } else { ["key", "value"] };
    let parts = parts.map(|part| field_of(Expr::Identifier(pair.clone()), part));
    let position =
        |name: &Ident| lambda.params.iter().position(|own| own.name.value.eq_ignore_ascii_case(&name.value));
    let mut body = (*lambda.body).clone();
    let is_redefined = visit_expressions_mut(&mut body, |part| {
        match part {
            Expr::Lambda(inner) if inner.params.iter().any(|own| position(&own.name).is_some()) => {
                return ControlFlow::Break(());
            }
            Expr::Identifier(name) if let Some(at) = position(name) => *part = parts[at].clone(),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    if is_redefined.is_break() {
        return plan_err!("a lambda within that of {name} needs other names for its parameters");
    }
    let [key, value] = parts;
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
