//! Syntax that the parser accepts and DataFusion's planner ignores or misreads. It is rewritten to what the
//! planner gets right, or else refused.

mod bare_from;
mod expressions;
mod far_timestamps;
mod ignored;
mod long_chains;
mod queries;
mod windows;

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::IdentNormalizer;
use datafusion::sql::sqlparser::ast::{self, Expr, Query, Select, TableFactor, VisitMut, VisitorMut};

use super::unique_keys;
use crate::common::visit::{into_flow, into_result, visit_statement};
use crate::names::{self, Lookup};

/// The repairs that need a whole script, or go before anything else looks at it.
pub(crate) fn repair_parsed(script: &mut [Statement]) {
    script.iter_mut().for_each(bare_from::select_all);
    far_timestamps::allow_far_timestamps(script);
}

pub(crate) fn repair_statement(
    statement: &mut Statement,
    state: &SessionState,
    lookup: Lookup,
) -> Result<()> {
    into_result(visit_statement(statement, &mut Repairs { lookup, ..Repairs::new(state) }))
}

pub(crate) fn repair_expression(expr: &mut Expr, state: &SessionState) -> Result<()> {
    into_result(expr.visit(&mut Repairs::new(state)))
}

fn has_several_keys(select: &Select) -> bool {
    !matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.len() < 2)
}

struct Repairs<'a> {
    state: &'a SessionState,
    names: IdentNormalizer,
    lookup: Lookup,
}

impl<'a> Repairs<'a> {
    fn new(state: &'a SessionState) -> Self {
        Self {
            state,
            lookup: Lookup::Exact,
            names: IdentNormalizer::new(state.config_options().sql_parser.enable_ident_normalization),
        }
    }
}

impl VisitorMut for Repairs<'_> {
    type Break = DataFusionError;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<DataFusionError> {
        queries::keep_types_of_inner_values(statement);
        into_flow(ignored::in_statement(statement))
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<DataFusionError> {
        into_flow(ignored::in_query(query, &self.names))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<DataFusionError> {
        queries::unwrap_positions(query);
        queries::qualify_sort_keys(query, &self.names);
        queries::hide_recursive_casts(query);
        into_flow(windows::inline_in_order_by(query, &self.names))?;
        if query.body.as_select().is_some_and(has_several_keys) {
            into_flow(windows::state_default_frames(&mut query.order_by))?;
        }
        into_flow(names::mark(query, self.lookup))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        let repaired = ignored::in_select(select).and_then(|()| queries::repair_select(select, &self.names));
        into_flow(repaired.and_then(|()| windows::inline(select, &self.names)))?;
        unique_keys::mark_if_grouped_by_cast(select);
        into_flow(if has_several_keys(select) { windows::state_default_frames(select) } else { Ok(()) })
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<DataFusionError> {
        into_flow(ignored::in_table(table))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        long_chains::balance(expr);
        into_flow(expressions::compare_rows_by_column(expr))?;
        into_flow(ignored::in_expression(expr, self.state, &self.names))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        into_flow(expressions::repair(expr))
    }
}
