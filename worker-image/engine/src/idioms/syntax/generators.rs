//! Spark's functions that give rows of several columns, in `LATERAL VIEW` or in the select list.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArguments, GroupByExpr, Ident, Join, JoinConstraint, JoinOperator,
    LateralView, Select, SelectItem, SelectItemQualifiedWildcardKind, TableFactor, TableWithJoins, Value,
};

use super::unsupported::refuse;
use crate::common::ast::{alias, call, marker, plain_arguments, position, quoted, take, text};
use crate::idioms::macros::name_of;

/// As the alias of an `UNNEST`'s offset, it puts that column before the items.
pub(in crate::idioms) const OFFSET_FIRST: &str = "offset first";
/// In the same place, it asks for a column for each field of the items.
pub(in crate::idioms) const AS_FIELDS: &str = "fields";
const GENERATED: &str = "generated";

/// `SELECT id, posexplode(tags) AS (n, tag)` becomes a `LATERAL VIEW`.
pub(super) fn move_from_select_list(select: &mut Select, is_registered: impl Fn(&str) -> bool) -> Result<()> {
    let has_star = select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_)));
    let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    for item in &mut select.projection {
        let (expr, names) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, Vec::new()),
            SelectItem::ExprWithAliases { expr, aliases } => (expr, aliases.clone()),
            _ => continue,
        };
        unnest_as_inline(expr);
        let Expr::Function(function) = expr else { continue };
        let name = name_of(function);
        let has_columns = ["inline", "posexplode", "stack"].contains(&name.trim_end_matches("_outer"));
        if names.is_empty() && (!has_columns || is_registered(&name)) {
            continue;
        }
        if has_star || is_grouped {
            return refuse(&format!("{name} beside * or GROUP BY (use LATERAL VIEW)"));
        }
        let table = vec![marker(GENERATED)];
        select.lateral_views.push(LateralView {
            lateral_view: take(expr),
            lateral_view_name: table.clone().into(),
            lateral_col_alias: names,
            outer: false,
        });
        *item = SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(table.into()),
            Default::default(),
        );
    }
    Ok(())
}

/// DuckDB's `unnest(structs, recursive := true)`.
fn unnest_as_inline(expr: &mut Expr) {
    if let Expr::Function(function) = expr
        && let ("unnest", FunctionArguments::List(list)) = (name_of(function).as_str(), &mut function.args)
        && let [_, FunctionArg::Named { name, arg, .. }] = &list.args[..]
        && name.value.eq_ignore_ascii_case("recursive")
        && arg.to_string() == "true"
    {
        list.args.pop();
        function.name = vec![Ident::new("inline")].into();
    }
}

/// `LATERAL VIEW explode(tags) t AS tag`.
pub(super) fn join_lateral_views(select: &mut Select) -> Result<()> {
    for LateralView { lateral_view, lateral_view_name, lateral_col_alias, outer } in
        std::mem::take(&mut select.lateral_views)
    {
        let (name, args) = match &lateral_view {
            Expr::Function(function) if let FunctionArguments::List(list) = &function.args => {
                (name_of(function), plain_arguments(&list.args))
            }
            _ => (lateral_view.to_string(), None),
        };
        let (kind, outer) = name.strip_suffix("_outer").map_or((name.as_str(), outer), |kind| (kind, true));
        let numbered = |prefix: &str, lists: Vec<Expr>| {
            ((0..lists.len()).map(|at| quoted(&format!("{prefix}{at}"))).collect(), lists, None)
        };
        let (defaults, lists, mark) = match (kind, args) {
            ("explode", Some(lists)) => (vec![quoted("col")], lists, None),
            ("posexplode", Some(lists)) => (vec![quoted("pos"), quoted("col")], lists, Some(OFFSET_FIRST)),
            ("inline", Some(lists)) => (Vec::new(), lists, Some(AS_FIELDS)),
            ("stack", Some(args)) => numbered("col", stacked(&args)?),
            ("json_tuple", Some(args)) if args.len() > 1 => {
                let value = |key: &Expr| {
                    let path = call("qc_json_path", vec![key.clone()]);
                    let found = call("qc_json", vec![args[0].clone(), path, text("lax")]);
                    call("make_array", vec![call("qc_json_text", vec![found])])
                };
                numbered("c", args[1..].iter().map(value).collect())
            }
            _ => return refuse(&format!("LATERAL VIEW {name}")),
        };
        let table_name =
            lateral_view_name.0.last().and_then(|part| part.as_ident()).cloned().unwrap_or(quoted(kind));
        let relation = TableFactor::UNNEST {
            alias: Some(alias(
                table_name,
                if lateral_col_alias.is_empty() { defaults } else { lateral_col_alias },
            )),
            array_exprs: lists,
            with_offset: mark.is_some(),
            with_offset_alias: mark.map(marker),
            with_ordinality: false,
        };
        match select.from.last_mut() {
            Some(last) if outer => {
                let join_operator = JoinOperator::Left(JoinConstraint::On(Expr::value(Value::Boolean(true))));
                last.joins.push(Join { relation, global: false, join_operator });
            }
            _ => select.from.push(TableWithJoins { relation, joins: Vec::new() }),
        }
    }
    Ok(())
}

/// A list for each column of `stack(2, 'a', 1, 'b', 2)`.
fn stacked(args: &[Expr]) -> Result<Vec<Expr>> {
    let Some(rows) = args.first().and_then(position).filter(|rows| (1..args.len()).contains(rows)) else {
        return plan_err!("stack takes a number of rows, and then their values");
    };
    let width = (args.len() - 1).div_ceil(rows);
    let cell = |row, column| args.get(1 + row * width + column).cloned().unwrap_or(Expr::value(Value::Null));
    Ok((0..width)
        .map(|column: usize| call("make_array", (0..rows).map(|row: usize| cell(row, column)).collect()))
        .collect())
}
