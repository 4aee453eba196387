//! From a statement to its logical plan, once its tables are loaded.

use datafusion::common::{DataFusionError, Result, SchemaError};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;

use crate::common::error::ErrorKind;
use crate::names::{Lookup, may_hide_ambiguity};
use crate::{idioms, repairs};

pub(super) async fn plan(mut statement: Statement, state: &SessionState) -> Result<LogicalPlan> {
    idioms::rewrite_statement(&mut statement, state)?;
    Ok(match plan_with(Lookup::Exact, statement.clone(), state).await {
        Ok(plan) if may_hide_ambiguity(&plan)? => match plan_with(Lookup::Lenient, statement, state).await {
            Err(error) if is_ambiguity(&error) => return Err(error),
            _ => plan,
        },
        Ok(plan) => plan,
        Err(error)
            if matches!(
                ErrorKind::of(&error),
                ErrorKind::NotFound | ErrorKind::Invalid | ErrorKind::BadValue
            ) =>
        {
            plan_with(Lookup::Lenient, statement, state).await?
        }
        Err(error) => return Err(error),
    })
}

async fn plan_with(lookup: Lookup, mut statement: Statement, state: &SessionState) -> Result<LogicalPlan> {
    repairs::repair_statement(&mut statement, state, lookup)?;
    state.statement_to_plan(statement).await
}

fn is_ambiguity(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::SchemaError(cause, _) if matches!(**cause, SchemaError::AmbiguousReference { .. }))
}
