//! The names that SQL uses as text. A column of such a name keeps its file's spelling, even if it holds dates.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, JoinConstraint,
    JoinOperator, ObjectName, Query, Select, SelectItem, SetExpr, TableFactor, Value, VisitorMut,
    visit_expressions,
};

use super::expression;
use crate::common::visit::visit_statement;

/// They return one of their arguments' values.
const PASS_THROUGH_FUNCTIONS: [&str; 20] = [
    "any_value",
    "arg_max",
    "arg_min",
    "array_agg",
    "coalesce",
    "first_value",
    "greatest",
    "ifnull",
    "lag",
    "last_value",
    "lead",
    "least",
    "max",
    "max_by",
    "min",
    "min_by",
    "mode",
    "nth_value",
    "nullif",
    "nvl",
];
const DATE_FUNCTIONS: &[&str] = &[
    "add_months",
    "age",
    "approx_distinct",
    "arrow_typeof",
    "count",
    "date",
    "date_add",
    "date_bin",
    "date_diff",
    "date_format",
    "date_part",
    "date_sub",
    "date_trunc",
    "dateadd",
    "datediff",
    "datepart",
    "datesub",
    "datetrunc",
    "day",
    "day_of_month",
    "day_of_week",
    "day_of_year",
    "dayname",
    "dayofmonth",
    "dayofweek",
    "dayofyear",
    "dow",
    "doy",
    "epoch",
    "epoch_ms",
    "format_datetime",
    "generate_series",
    "grouping",
    "hour",
    "isodow",
    "isoyear",
    "last_day",
    "last_day_of_month",
    "minute",
    "month",
    "monthname",
    "months_between",
    "quarter",
    "range",
    "second",
    "sequence",
    "strftime",
    "time_bucket",
    "timestampadd",
    "timestampdiff",
    "to_char",
    "to_iso8601",
    "to_local_time",
    "typeof",
    "week",
    "week_of_year",
    "weekday",
    "weekofyear",
    "year",
    "year_of_week",
];

/// All in lower case.
#[derive(Clone, Default)]
pub(crate) struct TextUses {
    names: BTreeSet<String>,
    /// Each alias, with a name whose values it passes on.
    aliases: BTreeSet<(String, String)>,
    tables: BTreeSet<String>,
    /// Whether values flow where names cannot be followed, as through a column list. They may be used as text there.
    has_untracked_uses: bool,
    /// Those that are compared with what may be text.
    maybe_text: BTreeSet<String>,
    /// The names that are added to or subtracted from, which rules out text.
    in_arithmetic: BTreeSet<String>,
}

impl TextUses {
    pub fn add_statement(&mut self, statement: &mut Statement) {
        if let Statement::CopyTo(CopyToStatement { source: CopyToSource::Relation(table), .. }) = statement {
            self.tables.insert(last_part(table));
        }
        let ControlFlow::Continue(()) = visit_statement(statement, self);
    }

    /// A list of tables, or a check of them, reads all.
    pub fn reads(&self, table: &str) -> bool {
        self.tables.is_empty()
            || self.tables.contains("information_schema")
            || self.tables.contains(&table.to_lowercase())
    }

    pub fn includes(&self, column: &str) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![column.to_lowercase()]);
        while let Some(name) = pending.pop() {
            if self.names.contains(&name) {
                return true;
            }
            let aliases = self.aliases.iter().filter(|(alias, source)| *source == name && seen.insert(alias));
            pending.extend(aliases.map(|(alias, _)| alias.clone()));
        }
        let own = column.to_lowercase();
        seen.insert(&own);
        let any_in = |names: &BTreeSet<String>| seen.iter().any(|name| names.contains(*name));
        (self.has_untracked_uses || any_in(&self.maybe_text)) && !any_in(&self.in_arithmetic)
    }
}

impl VisitorMut for TextUses {
    type Break = Infallible;

    fn pre_visit_relation(&mut self, table: &mut ObjectName) -> ControlFlow<Infallible> {
        self.tables.extend(table.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase())));
        ControlFlow::Continue(())
    }

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<Infallible> {
        self.has_untracked_uses |= match statement {
            ast::Statement::CreateView(view) => !view.columns.is_empty(),
            ast::Statement::CreateTable(table) => table.query.is_some() && !table.columns.is_empty(),
            other => matches!(other, ast::Statement::Insert(_)),
        };
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        let renames =
            query.with.iter().flat_map(|with| &with.cte_tables).any(|table| !table.alias.columns.is_empty());
        self.has_untracked_uses |= renames || matches!(*query.body, SetExpr::SetOperation { .. });
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } = table
        {
            self.has_untracked_uses |= !alias.columns.is_empty();
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        let is_on = |join: &ast::Join| {
            use JoinOperator::*;
            let (Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
            | FullOuter(on)) = &join.join_operator
            else {
                return true;
            };
            !matches!(on, JoinConstraint::Using(_) | JoinConstraint::Natural)
        };
        self.has_untracked_uses |= !select.from.iter().flat_map(|table| &table.joins).all(is_on);
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { expr, alias } = item {
                self.aliases
                    .extend(sources(expr).into_iter().map(|source| (alias.value.to_lowercase(), source)));
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        match &*expr {
            Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus, right } => {
                self.in_arithmetic.extend([left, right].into_iter().flat_map(|operand| sources(operand)));
            }
            // The other side may be a column of text.
            Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::NotEq, right }
            | Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right) => {
                self.maybe_text.extend(
                    [left, right]
                        .map(|side| sources(side))
                        .into_iter()
                        .filter(|_| !sources(left).is_empty() && !sources(right).is_empty())
                        .flatten(),
                );
            }
            Expr::InSubquery { expr, subquery, .. } => self
                .maybe_text
                .extend(sources(expr).into_iter().chain(selected(subquery).into_iter().flat_map(sources))),
            _ => {}
        }
        let merged: BTreeSet<_> = passed(expr).into_iter().flat_map(sources).collect();
        if merged.len() > 1 {
            self.maybe_text.extend(merged);
        }
        self.names.extend(text_operands(expr).into_iter().flat_map(sources));
        ControlFlow::Continue(())
    }
}

/// The columns that an expression names, in lower case.
pub(crate) fn names_in(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions(&expression(text).ok(), |part| {
        names.extend(sources(part));
        ControlFlow::Continue(())
    });
    names
}

fn last_part(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map(|part| part.value.to_lowercase()).unwrap_or_default()
}

fn arguments(args: &FunctionArguments) -> Vec<&Expr> {
    let FunctionArguments::List(list) = args else { return Vec::new() };
    let args = list.args.iter().map(
        |(FunctionArg::Unnamed(arg)
         | FunctionArg::Named { arg, .. }
         | FunctionArg::ExprNamed { arg, .. })| arg,
    );
    args.filter_map(|arg| if let FunctionArgExpr::Expr(expr) = arg { Some(expr) } else { None }).collect()
}

fn selected(query: &Query) -> Vec<&Expr> {
    let items = query.body.as_select().into_iter().flat_map(|select| &select.projection);
    items
        .filter_map(|item| {
            if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
                Some(expr)
            } else {
                None
            }
        })
        .collect()
}

/// The operands whose value may be the expression's own.
fn passed(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Nested(inner) => vec![inner],
        Expr::Subquery(query) => selected(query),
        Expr::Case { conditions, else_result, .. } => {
            conditions.iter().map(|when| &when.result).chain(else_result.as_deref()).collect()
        }
        Expr::Function(call) if PASS_THROUGH_FUNCTIONS.contains(&last_part(&call.name).as_str()) => {
            arguments(&call.args)
        }
        _ => Vec::new(),
    }
}

/// The columns whose values the expression passes on.
fn sources(expr: &Expr) -> Vec<String> {
    match expr {
        Expr::Identifier(name) => vec![name.value.to_lowercase()],
        Expr::CompoundIdentifier(parts) => {
            parts.last().map(|name| name.value.to_lowercase()).into_iter().collect()
        }
        other => passed(other).into_iter().flat_map(sources).collect(),
    }
}

fn text_operands(expr: &Expr) -> Vec<&Expr> {
    use BinaryOperator::*;
    let alike: Vec<&Expr> = match expr {
        Expr::Like { expr, .. }
        | Expr::ILike { expr, .. }
        | Expr::SimilarTo { expr, .. }
        | Expr::Substring { expr, .. }
        | Expr::Trim { expr, .. }
        | Expr::Overlay { expr, .. }
        | Expr::Cast { expr, .. } => return vec![expr],
        Expr::AnyOp { left, .. } | Expr::AllOp { left, .. } => return vec![left],
        Expr::Array(array) => return array.elem.iter().collect(),
        Expr::Tuple(items) => return items.iter().collect(),
        Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => vec![left, right],
        Expr::Case { operand: Some(operand), conditions, .. } => {
            conditions.iter().map(|when| &when.condition).chain([&**operand]).chain(passed(expr)).collect()
        }
        Expr::Position { expr, r#in } => return vec![expr, r#in],
        Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right } => vec![left, right],
        Expr::BinaryOp { op: Plus | Minus | And | Or, .. } => return Vec::new(),
        Expr::BinaryOp { left, right, .. } => return vec![left, right],
        Expr::Between { expr, low, high, .. } => vec![expr, low, high],
        Expr::InList { expr, list, .. } => list.iter().chain([&**expr]).collect(),
        Expr::Function(call)
            if ![&PASS_THROUGH_FUNCTIONS[..], DATE_FUNCTIONS]
                .concat()
                .contains(&last_part(&call.name).as_str()) =>
        {
            return arguments(&call.args);
        }
        other => passed(other),
    };
    // Beside text that is no ISO date, or a parameter that may be such text.
    let is_other_text = |operand: &&Expr| match operand {
        Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) => {
                !matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..])
            }
            other => matches!(other, Value::Placeholder(_)),
        },
        _ => false,
    };
    if alike.iter().any(is_other_text) { alike } else { Vec::new() }
}
