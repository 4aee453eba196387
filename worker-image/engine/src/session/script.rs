//! A request's statements, each classified once.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use crate::catalog::SYSTEM_SCHEMA;
use crate::memory::{Buffer, QueryMemory};
use crate::sql;

const LONG_SQL_BYTES: usize = 8 << 10;

/// What a statement leaves behind for later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    /// Nothing new. Besides queries, this covers changing or dropping what the session itself has defined.
    Read,
    /// A change that outlasts the session: `COPY`, `CALL`, or a change to a catalog.
    Write,
    /// A table, a view or a prepared statement, which ends with the session.
    Definition,
    /// `SET`, `RESET` or `USE`.
    Setting,
}

/// Which queue admits a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    Queries,
    /// One query over nothing but the `system` tables.
    SystemTables,
    /// One `CALL`, which waits for nothing.
    Call,
}

/// One statement or more.
pub struct Script(pub(super) Vec<Step>);

#[derive(Clone)]
pub(super) struct Step {
    pub kind: StatementKind,
    pub statement: Statement,
    /// The text of its query, if it is a `CREATE VIEW`.
    pub view_query: Option<String>,
    /// Present if its script is long.
    pub planning_memory: Option<Arc<Buffer>>,
}

impl Script {
    pub(super) fn parse(sql: &str, state: &SessionState) -> Result<Self> {
        let mut planning_memory = None;
        if sql.len() > LONG_SQL_BYTES {
            let mut memory = QueryMemory::of(state.config()).buffer("planning so long a statement");
            memory.try_resize(sql::planning_bytes(sql, state)?)?;
            planning_memory = Some(Arc::new(memory));
        }
        let statements = sql::parse(sql, state)?;
        let has_views = statements.iter().any(is_plain_view);
        let mut queries = if has_views { sql::view_queries(sql, state)? } else { Vec::new() }.into_iter();
        let step = |statement| Step {
            kind: StatementKind::of(&statement),
            view_query: if is_plain_view(&statement) { queries.next() } else { None },
            statement,
            planning_memory: planning_memory.clone(),
        };
        Ok(Self(statements.into_iter().map(step).collect()))
    }

    /// As their text shows them. One that turns out to name a table of a catalog writes too.
    pub fn kinds(&self) -> impl DoubleEndedIterator<Item = StatementKind> {
        self.0.iter().map(|step| step.kind)
    }

    pub fn queue(&self) -> QueueKind {
        match &self.0[..] {
            [Step { statement: Statement::Statement(only), .. }] => match &**only {
                ast::Statement::Call(_) => QueueKind::Call,
                ast::Statement::Query(query) if reads_only_system_tables(query) => QueueKind::SystemTables,
                _ => QueueKind::Queries,
            },
            _ => QueueKind::Queries,
        }
    }
}

impl StatementKind {
    fn of(statement: &Statement) -> Self {
        use ast::Statement::{Call, CreateTable, CreateView, Prepare, Query, Set, Use};
        match statement {
            Statement::CopyTo(_) => Self::Write,
            Statement::CreateExternalTable(_) => Self::Definition,
            Statement::Reset(_) => Self::Setting,
            Statement::Explain(_) => Self::Read,
            Statement::Statement(statement) => match &**statement {
                Call(_) => Self::Write,
                CreateTable(_) | CreateView(_) | Prepare { .. } => Self::Definition,
                Query(query) if query.body.as_select().is_some_and(|select| select.into.is_some()) => {
                    Self::Definition
                }
                Set(_) | Use(_) => Self::Setting,
                _ => Self::Read,
            },
        }
    }
}

fn is_plain_view(statement: &Statement) -> bool {
    let Statement::Statement(statement) = statement else { return false };
    matches!(&**statement, ast::Statement::CreateView(view)
        if !(view.temporary || view.materialized || view.secure || view.params.is_some()))
}

fn reads_only_system_tables(query: &ast::Query) -> bool {
    let mut reads_one = false;
    let visited = ast::visit_relations(query, |name| {
        reads_one = true;
        let schema = name.0.iter().rev().nth(1).and_then(|part| part.as_ident());
        match schema.is_some_and(|schema| schema.value.eq_ignore_ascii_case(SYSTEM_SCHEMA)) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    });
    reads_one && visited.is_continue()
}

#[cfg(test)]
mod tests {
    use datafusion::prelude::SessionContext;

    use super::StatementKind::*;
    use super::*;

    #[test]
    fn each_statement_has_one_kind_and_each_script_one_queue() {
        for (sql, kinds, queue) in [
            ("SELECT 1", &[Read][..], QueueKind::Queries),
            ("SHOW ALL; EXPLAIN COPY t TO 'x.csv'; DROP TABLE t", &[Read, Read, Read], QueueKind::Queries),
            ("COPY t TO 'x.csv'", &[Write], QueueKind::Queries),
            ("CALL system.cancel_query('x')", &[Write], QueueKind::Call),
            (
                "CREATE VIEW v AS SELECT 1; SELECT 1 INTO t; PREPARE p AS SELECT 1",
                &[Definition; 3],
                QueueKind::Queries,
            ),
            ("SET a.b = 1; RESET a.b; SET TIME ZONE 'UTC'", &[Setting; 3], QueueKind::Queries),
            ("SELECT * FROM system.queries, main.SYSTEM.workers", &[Read], QueueKind::SystemTables),
            ("SELECT * FROM system.queries, t", &[Read], QueueKind::Queries),
            ("SELECT * FROM system.queries; SELECT 1", &[Read, Read], QueueKind::Queries),
        ] {
            let script = Script::parse(sql, &SessionContext::new().state()).unwrap();
            assert_eq!((&script.kinds().collect::<Vec<_>>()[..], script.queue()), (kinds, queue), "{sql}");
        }
    }
}
