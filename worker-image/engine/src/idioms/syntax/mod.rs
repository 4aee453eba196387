//! Rewrites a statement's syntax tree, and names what cannot be rewritten.

mod calls;
mod clauses;
mod expressions;
mod generators;
mod pair_lambdas;
mod row_subqueries;
mod tables;
mod times;
mod unsupported;

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Expr, Query, Select, SelectItem, TableFactor, VisitMut, VisitorMut};

pub(super) use self::generators::{AS_FIELDS, OFFSET_FIRST};
use super::macros::{self, Budget};
use super::unknown::is_registered;
use crate::common::ast::{any_expression, quoted, take};
use crate::common::visit::{into_flow, into_result, visit_statement};

pub(crate) fn rewrite_statement(statement: &mut Statement, state: &SessionState) -> Result<()> {
    into_result(visit_statement(statement, &mut Rewriter { state, budget: Budget::new(state) }))
}

pub(crate) fn rewrite_expression(expr: &mut Expr, state: &SessionState) -> Result<()> {
    into_result(expr.visit(&mut Rewriter { state, budget: Budget::new(state) }))
}

struct Rewriter<'a> {
    state: &'a SessionState,
    budget: Budget,
}

impl Rewriter<'_> {
    /// A column is named after what was written, not after what that is rewritten to.
    fn keep_name(&self, item: &mut SelectItem) {
        let is_special = |name: String| {
            calls::NAMES.iter().chain(&pair_lambdas::NAMES).any(|own| *own == name)
                && !is_registered(&name, self.state)
        };
        let is_rewritten = |part: &Expr| matches!(part, Expr::Function(call) if macros::is_macro(call, self.state) || is_special(macros::name_of(call)));
        if let SelectItem::UnnamedExpr(expr) = item
            && any_expression(expr, is_rewritten)
        {
            *item = SelectItem::ExprWithAlias { alias: quoted(&expr.to_string()), expr: take(expr) };
        }
    }
}

impl VisitorMut for Rewriter<'_> {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<DataFusionError> {
        clauses::minus_as_except(&mut query.body);
        clauses::sort_all_rows(query);
        into_flow(self.limit(query))
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        into_flow(generators::move_from_select_list(select, |name| is_registered(name, self.state)))?;
        select.projection.iter_mut().for_each(|item| self.keep_name(item));
        into_flow(generators::join_lateral_views(select))?;
        into_flow(select.selection.iter_mut().try_for_each(|condition| self.rows_in_filter(condition)))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        into_flow(select.from.iter_mut().try_for_each(tables::joins))?;
        into_flow(unsupported::in_select(select))
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<DataFusionError> {
        into_flow(self.table(table).and_then(|()| unsupported::in_table(table)))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        into_flow(self.before_arguments(expr))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        into_flow(self.expression(expr).and_then(|()| unsupported::in_expression(expr)))
    }
}
