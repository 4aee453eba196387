//! `CALL system.cancel_query('id')`.

use datafusion::common::{Result, plan_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::statement::Mode;
use super::{SqlSession, StatementResult};
use crate::common::error::ErrorKind;

pub(super) fn of(statement: &Statement) -> Option<&ast::Function> {
    let Statement::Statement(statement) = statement else { return None };
    if let ast::Statement::Call(call) = statement.as_ref() { Some(call) } else { None }
}

impl SqlSession {
    pub(super) async fn call(&self, call: &ast::Function, mode: &Mode<'_>) -> Result<StatementResult> {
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
            let why = format!("you have no waiting or running query with the id {id:?}; see system.queries");
            return Err(ErrorKind::NotFound.error(why).into());
        }
        Ok(StatementResult::nothing())
    }
}

fn only_text(arguments: &FunctionArguments) -> Option<String> {
    let FunctionArguments::List(list) = arguments else { return None };
    match &list.args[..] {
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(text)))] => text.clone().into_string(),
        _ => None,
    }
}
