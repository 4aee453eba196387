//! The SQL that people bring from Trino, Spark, PostgreSQL and DuckDB. It is rewritten into what DataFusion plans
//! before the repairs run, so that they hold for it too, and workers need to know little of it.

mod functions;
mod macros;
mod overloads;
mod relations;
mod syntax;
mod types;
mod unknown;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};

pub(crate) use self::macros::may_aggregate;
use self::overloads::Meanings;
pub(crate) use self::relations::pivot_values;
pub(crate) use self::syntax::{rewrite_expression, rewrite_statement};
pub(crate) use self::unknown::name_extension;

/// Goes after the repairs' planners.
pub(crate) fn add_planners(builder: &mut SessionStateBuilder) {
    builder.relation_planners().get_or_insert_default().push(Arc::new(relations::Relations));
    let inner = builder.type_planner().take();
    *builder.type_planner() = Some(Arc::new(types::TypeNames(inner)));
}

/// Goes before the functions of the session's `extensions`, which may shadow these.
pub(crate) fn add_functions(state: &mut SessionState, extensions: &[String]) -> Result<()> {
    functions::install(state)?;
    crate::memory::guard_functions(state)?;
    let meanings = Arc::new(Meanings::new(state, extensions));
    state.config_mut().set_extension(Arc::clone(&meanings));
    state.register_expr_planner(meanings)
}
