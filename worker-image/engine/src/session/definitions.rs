//! `CREATE` and `DROP` in `main`. What they make lasts as long as the session.

use std::sync::Arc;

use datafusion::common::{Result, TableReference, not_impl_err, plan_err};
use datafusion::logical_expr::{CreateMemoryTable, DdlStatement};
use datafusion::sql::parser::Statement;
use querycluster_config::TableName;

use super::SqlSession;
use super::statement::Mode;
use crate::catalog::{Definition, table_name};
use crate::execution::Purpose;
use crate::tables::files::FileSpec;
use crate::tables::temporary::TemporaryTable;

impl SqlSession {
    pub(super) async fn define(
        &mut self,
        ddl: DdlStatement,
        statement: Statement,
        mode: &mut Mode<'_>,
    ) -> Result<()> {
        let (name, definition) = match ddl {
            DdlStatement::CreateExternalTable(create) => {
                let Some(name) = self.free_name(&create.name, create.or_replace, create.if_not_exists)?
                else {
                    return Ok(());
                };
                (name, Definition::Files(FileSpec::created(&create)?))
            }
            DdlStatement::CreateView(create) => {
                let Some(name) = self.free_name(&create.name, create.or_replace, false)? else {
                    return Ok(());
                };
                let current = &self.loader().state.config_options().catalog;
                let defaults = [current.default_catalog.clone(), current.default_schema.clone()];
                (name, Definition::View(Box::new(statement), defaults))
            }
            DdlStatement::CreateMemoryTable(create) => {
                // Its client would count on an error for a repeated key.
                if self.postgres.is_some() && !create.constraints.is_empty() {
                    return not_impl_err!("PRIMARY KEY and UNIQUE are not supported");
                }
                let Some(name) = self.free_name(&create.name, create.or_replace, create.if_not_exists)?
                else {
                    return Ok(());
                };
                (name, self.fill(create, mode).await?)
            }
            DdlStatement::DropTable(drop) => return self.undefine(&drop.name, drop.if_exists),
            DdlStatement::DropView(drop) => return self.undefine(&drop.name, drop.if_exists),
            // Schemas are implicit: one exists as soon as a table names it.
            DdlStatement::CreateCatalogSchema(create) => {
                return self
                    .own_name(&TableReference::parse_str(&format!("{}.t", create.schema_name)))
                    .map(drop);
            }
            other => return plan_err!("{} is not supported", other.name()),
        };
        self.catalog.define(name.clone(), definition)?;
        let checked = self.loader().check(&name).await.map(drop);
        checked.or_else(|error| self.catalog.remove(&name).and(Err(error)))
    }

    fn own_name(&self, name: &TableReference) -> Result<TableName> {
        let name = table_name(name, &self.merged.state);
        self.loader().check_catalog(&name.catalog)?;
        match name.is_in_main() {
            true => Ok(name),
            false => plan_err!(
                "this statement cannot change the catalog {:?}; use CREATE TABLE, or name main.public.{}, which lasts for the request",
                name.catalog,
                name.table
            ),
        }
    }

    /// `None` if there is nothing to do.
    fn free_name(
        &self,
        name: &TableReference,
        or_replace: bool,
        if_not_exists: bool,
    ) -> Result<Option<TableName>> {
        let name = self.own_name(name)?;
        match self.catalog.contains(&name) && !or_replace {
            true if if_not_exists => Ok(None),
            true => plan_err!("{name} already exists"),
            false => Ok(Some(name)),
        }
    }

    fn undefine(&mut self, name: &TableReference, if_exists: bool) -> Result<()> {
        let name = self.own_name(name)?;
        if !if_exists && !self.catalog.contains(&name) {
            return plan_err!("{name} does not exist");
        }
        self.catalog.remove(&name)
    }

    async fn fill(&self, create: CreateMemoryTable, mode: &mut Mode<'_>) -> Result<Definition> {
        let plan = mode.bind(Arc::unwrap_or_clone(create.input))?;
        // A request that ends here never runs, and a guardrail's refusal is the more useful one.
        if let Mode::Describe { parameters: Some(_), .. } = mode {
            self.checked(plan.clone(), Purpose::Table).await?;
        }
        let (rows, state) = (self.query(plan, Purpose::Table, mode).await?.rows, &self.merged.state);
        let table = TemporaryTable::new(rows.schema(), create.column_defaults, state)?;
        table.append(rows, &state.task_ctx()).await?;
        Ok(Definition::Memory(Arc::new(table)))
    }
}
