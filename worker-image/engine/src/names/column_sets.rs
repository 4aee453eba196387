//! Which columns DuckDB's `COLUMNS(…)` stands for.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    WildcardAdditionalOptions,
};
use regex::Regex;

use crate::common::ast::unquoted;

/// The argument, if the expression is a call of `COLUMNS`.
pub(crate) fn column_set(expr: &Expr) -> Option<&FunctionArgExpr> {
    let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr else {
        return None;
    };
    match &list.args[..] {
        [FunctionArg::Unnamed(set)] if name.to_string().eq_ignore_ascii_case("columns") => Some(set),
        _ => None,
    }
}

/// The positions among `names` of the set's columns.
pub(crate) fn members(set: &FunctionArgExpr, names: &[&str]) -> Result<Vec<usize>> {
    let find = |wanted: &str| {
        let exact = names.iter().position(|name| *name == wanted);
        let found = exact.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(wanted)));
        found.map_or_else(|| plan_err!("in COLUMNS, there is no column {wanted:?}"), Ok)
    };
    let all = 0..names.len();
    let found: Vec<_> = match set {
        FunctionArgExpr::Wildcard => all.collect(),
        FunctionArgExpr::WildcardWithOptions(WildcardAdditionalOptions {
            opt_exclude: Some(excluded),
            opt_except: None,
            opt_ilike: None,
            opt_rename: None,
            opt_replace: None,
            ..
        }) => {
            let excluded = match excluded {
                ExcludeSelectItem::Single(name) => std::slice::from_ref(name),
                ExcludeSelectItem::Multiple(names) => names,
            };
            let excluded = excluded.iter().filter_map(|name| name.0.last()?.as_ident());
            let excluded = excluded.map(|name| find(&name.value)).collect::<Result<Vec<_>>>()?;
            all.filter(|at| !excluded.contains(at)).collect()
        }
        FunctionArgExpr::Expr(Expr::Array(list)) => {
            let listed = list.elem.iter().map(|name| find(&unquoted(name))).collect::<Result<Vec<_>>>()?;
            all.filter(|at| listed.contains(at)).collect()
        }
        FunctionArgExpr::Expr(pattern @ Expr::Value(_)) => {
            let pattern = Regex::new(&unquoted(pattern)).or_else(|why| plan_err!("in COLUMNS, {why}"))?;
            all.filter(|at| pattern.is_match(names[*at])).collect()
        }
        _ => return plan_err!("COLUMNS takes *, * EXCLUDE (…), a regular expression or a list of names"),
    };
    if found.is_empty() { plan_err!("no column matches COLUMNS({set})") } else { Ok(found) }
}
