//! `VERSION AS OF`, `TIMESTAMP AS OF` and `DESCRIBE HISTORY`.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::TimestampMicrosecondType;
use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::physical_plan::collect;
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{
    self, CastKind, DataType, Expr, SelectItem, SetExpr, TableFactor, TableVersion, TimezoneInfo, VisitorMut,
    visit_relations,
};
use querycluster_config::{DEFAULT_CATALOG, DEFAULT_SCHEMA, TableName};

use super::{planning, table_name};
use crate::common::ast::{HISTORY_MARKER, alias, query_of, quoted, select_all};
use crate::common::visit::{into_flow, into_result, visit_statement};
use crate::tables::lake::Version;
use crate::tables::opening::Reading;

pub(super) struct VersionedTable {
    /// In the default schema, for as long as its statement is being planned.
    pub own_name: String,
    pub table: TableName,
    pub version: TableVersion,
}

/// Gives each version of a table a name of its own. That of a path is left for `take_paths`.
pub(super) fn take_versions(statement: &mut Statement, state: &SessionState) -> Result<Vec<VersionedTable>> {
    let mut finder = Finder { state, found: Vec::new() };
    into_result(visit_statement(statement, &mut finder))?;
    Ok(finder.found)
}

struct Finder<'a> {
    state: &'a SessionState,
    found: Vec<VersionedTable>,
}

impl VisitorMut for Finder<'_> {
    type Break = DataFusionError;

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<DataFusionError> {
        into_flow(self.replace(table))
    }
}

impl Finder<'_> {
    fn replace(&mut self, table: &mut TableFactor) -> Result<()> {
        let TableFactor::Table { name, args: None, alias: given, version: version @ Some(_), .. } = table
        else {
            return Ok(());
        };
        let normalizes = self.state.config_options().sql_parser.enable_ident_normalization;
        let table = table_name(&object_name_to_table_reference(name.clone(), normalizes)?, self.state);
        let own_name = format!("{table} (version {})", self.found.len() + 1);
        given.get_or_insert_with(|| alias(quoted(&table.table), []));
        *name = Vec::from([DEFAULT_CATALOG, DEFAULT_SCHEMA, &own_name].map(quoted)).into();
        self.found.extend(version.take().map(|version| VersionedTable { own_name, table, version }));
        Ok(())
    }
}

pub(super) async fn reading(version: Option<&TableVersion>, state: &SessionState) -> Result<Reading> {
    Ok(Reading::Rows(match version {
        None => Version::Latest,
        Some(TableVersion::TimestampAsOf(Expr::Identifier(word))) if word.value == HISTORY_MARKER => {
            return Ok(Reading::History);
        }
        Some(TableVersion::VersionAsOf(number)) => Version::Number(
            number
                .to_string()
                .parse()
                .or_else(|_| plan_err!("a version is a whole number, unlike {number}"))?,
        ),
        Some(TableVersion::TimestampAsOf(time) | TableVersion::ForSystemTimeAsOf(time)) => {
            Version::AsOf(milliseconds(time, state).await?)
        }
        Some(_) => return plan_err!("write VERSION AS OF or TIMESTAMP AS OF"),
    }))
}

/// A time without a zone is in the session's.
async fn milliseconds(time: &Expr, state: &SessionState) -> Result<i64> {
    let refuse = || plan_datafusion_err!("TIMESTAMP AS OF takes a constant time, unlike {time}");
    if visit_relations(time, |_| ControlFlow::Break(())).is_break() {
        return Err(refuse());
    }
    let (expr, data_type) =
        (Box::new(time.clone()), DataType::Timestamp(Some(6), TimezoneInfo::WithTimeZone));
    let instant = Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None };
    let select = ast::Select { projection: vec![SelectItem::UnnamedExpr(instant)], ..select_all() };
    let query = ast::Statement::Query(Box::new(query_of(SetExpr::Select(Box::new(select)))));
    let plan = planning::plan(Statement::Statement(Box::new(query)), state).await?;
    if !plan.get_parameter_names()?.is_empty() {
        return Err(refuse());
    }
    let rows = collect(state.create_physical_plan(&plan).await?, Arc::new(state.into())).await?;
    let first = rows
        .first()
        .and_then(|batch| batch.column(0).as_primitive_opt::<TimestampMicrosecondType>()?.iter().next()?);
    Ok(first.ok_or_else(refuse)?.div_euclid(1000))
}
