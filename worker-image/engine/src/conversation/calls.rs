//! Looking after a busy cluster: `CALL system.cancel_query('id')`, and which requests skip its queue.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::statement::Mode;
use super::{Conversation, Outcome};
use crate::catalog::SYSTEM_SCHEMA;
use crate::sql;

/// Where a request waits for its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Queries,
    /// One query over nothing but the `system` tables.
    SystemTables,
    /// One `CALL`, which waits for nothing.
    Call,
}

pub(super) fn of(statement: &Statement) -> Option<&ast::Function> {
    let Statement::Statement(statement) = statement else { return None };
    if let ast::Statement::Call(call) = statement.as_ref() { Some(call) } else { None }
}

impl Conversation {
    pub fn lane(&self, sql: &str) -> Result<Lane> {
        Ok(match &sql::parse(sql, &self.built.state)?[..] {
            [only] if of(only).is_some() => Lane::Call,
            [Statement::Statement(only)] if reads_only_system_tables(only) => Lane::SystemTables,
            _ => Lane::Queries,
        })
    }

    pub(super) async fn call(&self, call: &ast::Function, mode: &Mode<'_>) -> Result<Outcome> {
        let is_known = call.name.to_string().eq_ignore_ascii_case("system.cancel_query");
        let Some(id) = only_text(&call.args).filter(|_| is_known) else {
            return plan_err!("the only procedure is CALL system.cancel_query('QUERY_ID')");
        };
        let was_found = match &self.services.system {
            _ if !mode.runs() => true,
            Some(system) => system.cancel_query(&id, &self.caller).await?,
            None => false,
        };
        if !was_found {
            return plan_err!("you have no waiting or running query with the id {id:?}; see system.queries");
        }
        Ok(Outcome::nothing())
    }
}

fn only_text(arguments: &FunctionArguments) -> Option<String> {
    let FunctionArguments::List(list) = arguments else { return None };
    match &list.args[..] {
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(text)))] => text.clone().into_string(),
        _ => None,
    }
}

fn reads_only_system_tables(statement: &ast::Statement) -> bool {
    let mut reads_one = false;
    let visited = ast::visit_relations(statement, |name| {
        reads_one = true;
        let schema = name.0.iter().rev().nth(1).and_then(|part| part.as_ident());
        match schema.is_some_and(|schema| schema.value.eq_ignore_ascii_case(SYSTEM_SCHEMA)) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    });
    matches!(statement, ast::Statement::Query(_)) && reads_one && visited.is_continue()
}
