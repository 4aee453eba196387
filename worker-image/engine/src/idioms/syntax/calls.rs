//! Calls that no macro can take as they are: those with clauses or names in their arguments, and those whose meaning
//! hangs on how an argument is written.

use std::sync::LazyLock;

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{
    AccessExpr, ArrayElemTypeDef, BinaryOperator, CaseWhen, CastKind, DataType, Expr, Function, FunctionArg,
    FunctionArgExpr, FunctionArgumentClause, FunctionArguments, Ident, ObjectName, SelectItem, SetExpr,
    StructField, UnaryOperator, Value,
};
use regex::Regex;

use super::expressions::interval_of;
use super::unsupported::refuse;
use super::{Rewriter, pair_lambdas};
use crate::common::ast::{
    alias, all_from, as_text, binary, call, derived, is_random, last_name, number, plain_arguments, query_of,
    quoted, take, text,
};
use crate::idioms::functions::units::Unit;
use crate::idioms::macros::{name_of, template};
use crate::idioms::overloads::{Meanings, fitted};
use crate::idioms::unknown::is_registered;
use crate::sql;

/// The names that this file gives a meaning.
pub(super) const NAMES: [&str; 4] = ["format", "from_json", "struct_pack", "try"];
const PERCENTILES: [&str; 9] = [
    "approx_percentile",
    "approx_quantile",
    "percentile",
    "percentile_approx",
    "percentile_cont",
    "percentile_disc",
    "quantile",
    "quantile_cont",
    "quantile_disc",
];

/// `{}`, `{1}` or `{:>8,.2f}` as DuckDB has them, or what must be doubled beside them.
static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{|\}\}|%|\{(\d*)(?::([<>]?)(0?\d*)(,?)(\.\d+)?([dfsxXe]?))?\}|[{}]").expect("it is valid")
});

static SPARKS_MAP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\bMAP\s*<([^<>]*)>").expect("it is valid"));

fn unnamed(arg: Expr) -> FunctionArg {
    FunctionArg::Unnamed(arg.into())
}

fn value_of(arg: &mut FunctionArg) -> Option<&mut Expr> {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) = arg { Some(value) } else { None }
}

/// `None` unless every argument has a name.
fn by_name(args: &[FunctionArg]) -> Option<Vec<(&Ident, &Expr)>> {
    let named = args.iter().map(|arg| match arg {
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => Some((name, value)),
        _ => None,
    });
    named.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

impl Rewriter<'_> {
    /// Gives a call the form that its macro takes.
    pub(super) fn before_arguments(&mut self, expr: &mut Expr) -> Result<()> {
        sign_first(expr);
        keywords_as_fields(expr);
        // A plugin's function may have a point in its name.
        if !matches!(expr, Expr::Function(function) if is_registered(&function.name.to_string(), self.state))
        {
            unchain(expr);
        }
        let Expr::Function(function) = expr else { return Ok(()) };
        let name = name_of(function);
        let is_ours = !is_registered(&name, self.state);
        let FunctionArguments::List(list) = &mut function.args else { return Ok(()) };
        // The result of an aggregate of text has no limit, so it cannot overflow.
        list.clauses.retain(|clause| !matches!(clause, FunctionArgumentClause::OnOverflow(_)));
        if let Some(FunctionArgumentClause::Separator(separator)) =
            list.clauses.pop_if(|last| matches!(last, FunctionArgumentClause::Separator(_)))
        {
            list.args.push(unnamed(Expr::Value(separator)));
        }
        match (name.as_str(), &function.within_group[..]) {
            ("mode" | "percentile_disc", [key]) if is_ours => {
                list.args.insert(0, unnamed(key.expr.clone()));
                list.args.extend(
                    (key.options.asc == Some(false)).then(|| unnamed(Expr::value(Value::Boolean(true)))),
                );
                function.within_group.clear();
            }
            // DataFusion's ignores its order.
            ("any_value", []) if !list.clauses.is_empty() && list.args.len() == 1 => {
                function.name = vec![Ident::new("first")].into();
                list.args.push(unnamed(Expr::value(Value::Boolean(true))));
            }
            ("string_agg" | "array_agg", [_, ..]) => {
                list.clauses
                    .push(FunctionArgumentClause::OrderBy(std::mem::take(&mut function.within_group)));
            }
            ("try", _)
                if is_ours
                    && let [only] = &mut list.args[..]
                    && let Some(risky) = value_of(only) =>
            {
                null_on_error(risky);
                *expr = Expr::Nested(Box::new(take(risky)));
                return Ok(());
            }
            _ => {}
        }
        // DataFusion takes a row only if it begins with a name or a constant.
        for arg in list.args.iter_mut().filter_map(value_of).filter(|_| name == "count") {
            if let Expr::Tuple(items) = arg
                && !matches!(
                    items.first(),
                    Some(Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_))
                )
            {
                *arg = call("row", std::mem::take(items));
            }
        }
        let position = usize::from(function.within_group.is_empty());
        if PERCENTILES.contains(&name.as_str())
            && let Some(fractions) = list.args.get_mut(position).and_then(value_of).and_then(|arg| items(arg))
        {
            self.budget.spend(function, fractions.len())?;
            let each = |fraction| {
                let mut one = function.clone();
                if let FunctionArguments::List(list) = &mut one.args {
                    list.args[position] = unnamed(fraction);
                }
                Expr::Function(one)
            };
            let all: Vec<_> = fractions.into_iter().map(each).collect();
            let first = all.first().cloned().unwrap_or(Expr::value(Value::Null));
            *expr = template(
                "CASE WHEN one IS NOT NULL THEN items END",
                [("one", first), ("items", call("make_array", all))],
                self.state,
            )?;
        }
        Ok(())
    }

    pub(super) fn special_call(&mut self, function: &mut Function) -> Result<Option<Expr>> {
        let name = name_of(function);
        let is_ours = !is_registered(&name, self.state);
        let args = match &mut function.args {
            FunctionArguments::Subquery(query) if name == "array" => {
                let mut rows =
                    all_from(derived((**query).clone(), Some(alias(quoted("rows"), [quoted("item")]))));
                if let SetExpr::Select(select) = &mut rows {
                    select.projection = vec![SelectItem::UnnamedExpr(call(
                        "array_agg",
                        vec![Expr::Identifier(quoted("item"))],
                    ))];
                }
                return template(
                    "coalesce(items, make_array())",
                    [("items", Expr::Subquery(Box::new(query_of(rows))))],
                    self.state,
                )
                .map(Some);
            }
            FunctionArguments::Subquery(_) => {
                return refuse(&format!("a query without its own brackets as the argument of {name}"));
            }
            FunctionArguments::List(list) => &mut list.args,
            FunctionArguments::None => return Ok(None),
        };
        Ok(match (name.as_str(), by_name(args)) {
            ("struct_pack", Some(fields)) if is_ours => Some(call(
                "named_struct",
                fields.into_iter().flat_map(|(name, value)| [text(&name.value), value.clone()]).collect(),
            )),
            ("struct_pack", None) if is_ours => {
                let field = |arg: &FunctionArg| match arg {
                    FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                        Ok([text(&name.value), value.clone()])
                    }
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(value))
                        if let Some(name) = last_name(value) =>
                    {
                        Ok([text(&name.value), value.clone()])
                    }
                    _ => plan_err!("struct_pack takes columns, or values with names such as a := 1"),
                };
                Some(call("named_struct", args.iter().map(field).collect::<Result<Vec<_>>>()?.concat()))
            }
            ("decode", None)
                if args.len() > 2
                    && let Some(args) = plain_arguments(args) =>
            {
                Some(self.decode(args)?)
            }
            ("strptime" | "try_strptime", None)
                if is_ours
                    && let Some([value, patterns]) = plain_arguments(args).as_deref()
                    && let Some(patterns) = items(patterns).filter(|all| !all.is_empty()) =>
            {
                self.budget.spend(value, patterns.len())?;
                let last = patterns.len() - 1;
                let attempt = |(at, pattern)| {
                    let may_fail = at < last || name == "try_strptime";
                    let parser = if may_fail { "qc_try_parse_time" } else { "qc_parse_time" };
                    call(parser, vec![value.clone(), pattern, text("c")])
                };
                Some(call("coalesce", patterns.into_iter().enumerate().map(attempt).collect()))
            }
            (_, None)
                if let Some([list, Expr::Lambda(lambda)]) = plain_arguments(args).as_deref()
                    && lambda.params.len() == 2
                    && pair_lambdas::takes_index(&name) =>
            {
                self.budget.spend(list, 1)?;
                let is_spark = Meanings::of(self.state).has("spark");
                Some(pair_lambdas::with_index(&name, list, lambda, is_spark, self.state)?)
            }
            ("make_interval", Some(parts)) => {
                let part = |(name, count): (&Ident, &Expr)| match Unit::named(&name.value) {
                    Some(unit) => Ok(interval_of(count.clone(), unit.name())),
                    None => plan_err!("make_interval has no parameter {name}"),
                };
                parts
                    .into_iter()
                    .map(part)
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .reduce(|a, b| binary(a, BinaryOperator::Plus, b))
            }
            (_, None) if is_ours && pair_lambdas::NAMES.contains(&name.as_str()) => {
                Some(pair_lambdas::rewrite(&name, plain_arguments(args).unwrap_or_default())?)
            }
            ("from_json", None) if is_ours => match plain_arguments(args).as_deref() {
                Some([json, schema]) if let Some(schema) = as_text(schema) => {
                    let json = call("qc_json", vec![json.clone(), text("$"), text("lax")]);
                    Some(call("qc_from_json", vec![json, null_of(schema)?]))
                }
                _ => {
                    return plan_err!(
                        "from_json takes (json, schema), with a schema such as 'id INT, tags ARRAY<STRING>'"
                    );
                }
            },
            ("format", None) if is_ours => match plain_arguments(args) {
                Some(args) if !args.is_empty() => Some(self.format(args)?),
                _ => return plan_err!("format takes (pattern, values, …)"),
            },
            _ => None,
        })
    }

    /// Spark's `decode(value, search, result, …, default)`, in which NULL finds NULL.
    fn decode(&mut self, mut args: Vec<Expr>) -> Result<Expr> {
        let value = args.remove(0);
        if is_random(&value) {
            return plan_err!("decode cannot take a random argument; compute that in a CTE");
        }
        self.budget.spend(&value, args.len() / 2)?;
        let else_result = (args.len() % 2 == 1).then(|| args.pop().map(Box::new)).flatten();
        let branch = |pair: &[Expr]| CaseWhen {
            condition: Expr::IsNotDistinctFrom(Box::new(value.clone()), Box::new(pair[0].clone())),
            result: pair[1].clone(),
        };
        let (case_token, end_token) = (AttachedToken::empty(), AttachedToken::empty());
        Ok(Expr::Case {
            case_token,
            end_token,
            operand: None,
            conditions: args.chunks(2).map(branch).collect(),
            else_result,
        })
    }

    /// The pattern says whose `format` it is: DuckDB's has braces, and PostgreSQL's no more than `%s`.
    fn format(&self, mut args: Vec<Expr>) -> Result<Expr> {
        let pattern = as_text(&args[0]).unwrap_or("%d").to_owned();
        let parts: Vec<_> = pattern.split("%s").collect();
        let has_percent = parts.iter().any(|part| part.contains('%'));
        if parts.len() == args.len() && !has_percent && !Meanings::of(self.state).has("trino") {
            let values = args.into_iter().skip(1).map(Some).chain([None]);
            let all =
                parts.into_iter().zip(values).flat_map(|(part, value)| [text(part)].into_iter().chain(value));
            return Ok(call("concat_ws", [text("")].into_iter().chain(all).collect()));
        }
        let has_braces = BRACES.captures_iter(&pattern).any(|found| found.get(1).is_some());
        if has_braces && parts.len() == 1 {
            args[0] = text(as_printf(&pattern)?);
            let known = call("qc_all_known", args.clone());
            let formatted = fitted(call("format_string", args), "format_string", None);
            return template(
                "CASE WHEN known THEN formatted END",
                [("known", known), ("formatted", formatted)],
                self.state,
            );
        }
        Ok(fitted(call("format_string", args), "format_string", None))
    }
}

/// Of a list that is written out.
fn items(list: &Expr) -> Option<Vec<Expr>> {
    match list {
        Expr::Array(list) => Some(list.elem.clone()),
        Expr::Function(call)
            if let ("array", FunctionArguments::List(list)) = (name_of(call).as_str(), &call.args) =>
        {
            plain_arguments(&list.args)
        }
        _ => None,
    }
}

/// In DuckDB, `-2 ** 2` is 4.
fn sign_first(expr: &mut Expr) {
    if let Expr::UnaryOp { op: op @ UnaryOperator::Minus, expr: operand } = expr
        && let Expr::BinaryOp { left, op: BinaryOperator::PGExp, .. } = &mut **operand
    {
        **left = Expr::UnaryOp { op: *op, expr: Box::new(take(left)) };
        *expr = take(operand);
    }
}

/// The parser takes the `user` of `f(x).user` for a call without brackets.
fn keywords_as_fields(expr: &mut Expr) {
    let Expr::CompoundFieldAccess { access_chain, .. } = expr else { return };
    for access in access_chain {
        if let AccessExpr::Dot(Expr::Function(Function { name, args: FunctionArguments::None, .. })) = access
        {
            *access = AccessExpr::Dot(Expr::Identifier(Ident::new(name.to_string())));
        }
    }
}

/// DuckDB's `name.trim().lower()` is `lower(trim(name))`.
fn unchain(expr: &mut Expr) {
    let (subject, mut function) = match expr {
        Expr::CompoundFieldAccess { root, access_chain }
            if let Some(AccessExpr::Dot(Expr::Function(last))) = access_chain.last() =>
        {
            let (root, rest) = (root.clone(), access_chain[..access_chain.len() - 1].to_vec());
            (
                if rest.is_empty() { *root } else { Expr::CompoundFieldAccess { root, access_chain: rest } },
                last.clone(),
            )
        }
        Expr::Function(function)
            if let [column @ .., last] = &function.name.0[..]
                && !column.is_empty() =>
        {
            let mut parts: Vec<_> = column.iter().filter_map(|part| part.as_ident().cloned()).collect();
            let subject = if parts.len() == 1 {
                Expr::Identifier(parts.remove(0))
            } else {
                Expr::CompoundIdentifier(parts)
            };
            (subject, Function { name: ObjectName(vec![last.clone()]), ..function.clone() })
        }
        _ => return,
    };
    if let FunctionArguments::List(list) = &mut function.args {
        list.args.insert(0, unnamed(subject));
        *expr = Expr::Function(function);
    }
}

/// A NULL of the type that Spark writes as `a INT, b STRING`, or as `ARRAY<STRUCT<a: INT>>`.
fn null_of(schema: &str) -> Result<Expr> {
    let schema = SPARKS_MAP.replace_all(schema, "MAP($1)").replace(':', " ");
    let parse = |kind: &str| sql::expression(&format!("CAST(NULL AS {kind})")).map(|parsed| parsed.expr);
    match parse(&schema).or_else(|_| parse(&format!("STRUCT<{schema} >"))) {
        Ok(Expr::Cast { data_type, kind, array, format, .. }) => Ok(Expr::Cast {
            data_type: with_quoted_fields(data_type),
            expr: Box::new(Expr::value(Value::Null)),
            kind,
            array,
            format,
        }),
        _ => plan_err!("{schema:?} is not a schema such as 'id INT, tags ARRAY<STRING>'"),
    }
}

/// A key of JSON is found only in its own case.
#[recursive::recursive]
fn with_quoted_fields(kind: DataType) -> DataType {
    match kind {
        DataType::Array(ArrayElemTypeDef::AngleBracket(item)) => {
            DataType::Array(ArrayElemTypeDef::AngleBracket(Box::new(with_quoted_fields(*item))))
        }
        DataType::Struct(fields, brackets) => {
            let field = |field: StructField| StructField {
                field_name: field.field_name.map(|name| quoted(&name.value)),
                field_type: with_quoted_fields(field.field_type),
                ..field
            };
            DataType::Struct(fields.into_iter().map(field).collect(), brackets)
        }
        other => other,
    }
}

fn as_printf(pattern: &str) -> Result<String> {
    let (mut translated, mut start) = (String::new(), 0);
    for found in BRACES.captures_iter(pattern) {
        let (whole, part) = (found.get_match(), |group| found.get(group).map_or("", |part| part.as_str()));
        translated += &pattern[start..whole.start()];
        start = whole.end();
        translated += &match (whole.as_str(), part(1).parse::<usize>()) {
            ("{{", _) => "{".to_owned(),
            ("}}", _) => "}".to_owned(),
            ("%", _) => "%%".to_owned(),
            ("{" | "}", _) => {
                return plan_err!(
                    "in the pattern {pattern:?}, a field must be like {{}}, {{0}} or {{:>8,.2f}}"
                );
            }
            (_, position) => {
                let position = position.map(|position| format!("{}$", position + 1)).unwrap_or_default();
                let is_number = !part(4).is_empty() || part(3).starts_with('0');
                let kind = if !part(6).is_empty() {
                    part(6)
                } else if is_number {
                    "d"
                } else {
                    "s"
                };
                format!(
                    "%{position}{}{}{}{}{kind}",
                    if part(2) == "<" { "-" } else { "" },
                    part(4),
                    part(3),
                    part(5)
                )
            }
        };
    }
    Ok(translated + &pattern[start..])
}

/// Trino's `try`, for casts, divisions and parsing. It goes only through what a NULL makes NULL; any other error stays.
#[recursive::recursive]
fn null_on_error(expr: &mut Expr) {
    use BinaryOperator::*;
    match expr {
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => null_on_error(inner),
        Expr::Cast { kind, expr: operand, .. } => {
            *kind = CastKind::TryCast;
            null_on_error(operand);
        }
        Expr::BinaryOp { left, op: op @ (Plus | Minus | Multiply | Divide | Modulo), right } => {
            null_on_error(left);
            null_on_error(right);
            if matches!(op, Divide | Modulo) {
                **right = call("nullif", vec![take(right), number(0)]);
            }
        }
        Expr::Function(function) => {
            let (name, last) = match name_of(function).as_str() {
                "date_parse" => ("qc_try_parse_time", vec![text("mysql")]),
                "json_parse" => ("qc_json", vec![text("$"), text("lax")]),
                _ => return,
            };
            if let FunctionArguments::List(list) = &mut function.args {
                function.name = vec![Ident::new(name)].into();
                list.args.extend(last.into_iter().map(unnamed));
            }
        }
        _ => {}
    }
}
