//! Each statement loads just the tables and views that it refers to, so a broken table harms only
//! its readers. To a user, one that they may not read does not exist.
//!
//! DataFusion's `AsyncCatalogProviderList` does not do: it cannot list tables, or show a view more than its reader.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::catalog::{CatalogProvider, MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, plan_err};
use datafusion::datasource::ViewTable;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::future::{BoxFuture, FutureExt};
use querycluster_config::{
    Caller, ClusterConfig, DEFAULT_CATALOG, DEFAULT_SCHEMA, Grants, Session, Table, TableName, did_you_mean,
};

use super::paths::{PathTable, take_paths};
use super::{
    Catalog, Definition, INFORMATION_SCHEMA, SYSTEM_SCHEMA, SystemTables, planning, system, table_name,
};
use crate::common::error::{ErrorKind, position_of};
use crate::common::library_text::is_table_not_found;
use crate::extensions::Extensions;
use crate::sql::TextUses;
use crate::tables::files;
use crate::tables::files::{FileSpec, TableCaches};
use crate::tables::row_filter::{FilterContext, FilteredTable, conceal};
use crate::{idioms, repairs, sql};

const MAX_VIEW_DEPTH: usize = 64;

/// Everything needed to load a statement's tables.
pub(crate) struct Loader<'a> {
    pub catalog: &'a Catalog,
    pub caches: &'a TableCaches,
    pub extensions: &'a Extensions,
    pub state: &'a SessionState,
    pub session: &'a Session,
    pub config: &'a ClusterConfig,
    pub caller: &'a Caller,
    /// Absent for the admin.
    pub grants: Option<&'a Grants>,
    pub policy: FilterContext<'a>,
    pub system: Option<&'a dyn SystemTables>,
    /// The columns that the session's own statements use as text.
    pub text_uses: &'a TextUses,
    /// Gains the location of each declared table that is opened.
    pub opened_locations: &'a Mutex<BTreeSet<String>>,
}

/// Who wrote a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Caller,
    /// A declared view may read what its readers may not.
    Cluster,
}

impl Loader<'_> {
    /// Plans the statement over its tables as they are now.
    pub async fn plan(&self, statement: Statement) -> Result<LogicalPlan> {
        self.unload()?;
        self.plan_within(self.state, Author::Caller, statement, &[]).await
    }

    /// Loads one table or view, to see that it works.
    pub async fn check(&self, name: &TableName) -> Result<()> {
        self.unload()?;
        self.load(name, &[]).await
    }

    /// Every table and view, in name order.
    pub async fn all(&self) -> Result<Vec<(TableName, Arc<dyn TableProvider>)>> {
        self.unload()?;
        self.load_all(&[]).await?;
        let mut tables = Vec::new();
        for name in self.names().collect::<BTreeSet<_>>() {
            tables.extend(self.schema(&name).table(&name.table).await?.map(|table| (name, table)));
        }
        Ok(tables)
    }

    fn unload(&self) -> Result<()> {
        let catalog = self.loaded();
        let defined = self.catalog.definitions.keys().map(|name| name.schema.clone());
        let schemas: BTreeSet<_> =
            defined.chain(catalog.schema_names()).chain([SYSTEM_SCHEMA.to_owned()]).collect();
        for schema in schemas {
            catalog.register_schema(&schema, Arc::new(MemorySchemaProvider::new()))?;
        }
        Ok(())
    }

    /// Deregisters the tables that only declared views may read. The views' plans keep their references.
    fn unload_forbidden(&self) -> Result<()> {
        if self.grants.is_none() {
            return Ok(());
        }
        let mut shown: BTreeSet<_> = self.names().map(|name| name.schema).collect();
        shown.insert(DEFAULT_SCHEMA.to_owned());
        for name in self.catalog.definitions.keys().filter(|name| !self.may_read(name)) {
            match self.loaded().schema(&name.schema) {
                Some(schema) if shown.contains(&name.schema) => drop(schema.deregister_table(&name.table)?),
                _ => drop(self.loaded().deregister_schema(&name.schema, true)?),
            }
        }
        Ok(())
    }

    /// `within` are the views that are being expanded, outermost first.
    fn plan_within<'a>(
        &'a self,
        state: &'a SessionState,
        author: Author,
        mut statement: Statement,
        within: &'a [TableName],
    ) -> BoxFuture<'a, Result<LogicalPlan>> {
        async move {
            let (mut missing, mut views) = (Vec::new(), Vec::new());
            // Even finding the references of a vast statement is slow.
            sql::check_expansion(&statement, &views)?;
            for reference in state.resolve_table_references(&statement)? {
                let name = table_name(&reference, state)?;
                if name.schema == INFORMATION_SCHEMA {
                    self.load_all(within).await?;
                } else if self.exists(&name) && (author == Author::Cluster || self.may_read(&name)) {
                    self.load(&name, within).await?;
                    let table = self.schema(&name).table(&name.table).await?;
                    if let Some(view) = table.as_ref().and_then(|table| table.get_logical_plan()) {
                        views.push((name.table, sql::count_references(&view)?));
                    }
                } else {
                    missing.push(name);
                }
            }
            if author == Author::Caller {
                self.unload_forbidden()?;
            }
            sql::check_expansion(&statement, &views)?;
            let paths = if missing.is_empty() { Vec::new() } else { take_paths(&mut statement, &missing)? };
            let planned = self.with_paths(&paths, author, planning::plan(statement, state)).await;
            planned.map_err(|error| {
                let error = idioms::name_extension(error, state, self.policy.requested.spec, self.extensions);
                // A declared view's text is not the caller's.
                let position = position_of(&error).filter(|_| author == Author::Caller);
                position.into_iter().fold(self.with_nearest_table(error, &missing), DataFusionError::context)
            })
        }
        .boxed()
    }

    /// The tables are there only while `plan` runs, so a declared view's paths are never its reader's.
    async fn with_paths(
        &self,
        tables: &[PathTable],
        author: Author,
        plan: impl Future<Output = Result<LogicalPlan>>,
    ) -> Result<LogicalPlan> {
        let (grants, is_text) =
            (self.policy.requested.spec.paths.as_ref().filter(|_| author == Author::Caller), self.is_text());
        let mut opened = Vec::new();
        for PathTable { path, format, options, columns, .. } in tables {
            let spec = FileSpec::at_path(path, *format, options, columns, self.state)?;
            opened.push(
                files::open(&spec, &self.config.storage, grants.cloned(), self.state, self.caches, &is_text)
                    .await?,
            );
        }
        let schema = self.schema(&TableName { schema: DEFAULT_SCHEMA.to_owned(), table: String::new() });
        for (table, files) in tables.iter().zip(opened) {
            schema.register_table(table.name.clone(), Arc::new(files))?;
        }
        let planned = plan.await;
        tables.iter().try_for_each(|table| schema.deregister_table(&table.name).map(drop))?;
        planned
    }

    fn with_nearest_table(&self, error: DataFusionError, missing: &[TableName]) -> DataFusionError {
        let is_meant = |name: &&TableName| {
            is_table_not_found(&error, &format!("{DEFAULT_CATALOG}.{}.{}", name.schema, name.table))
        };
        let Some(name) = missing.iter().find(is_meant) else { return error };
        let nearest = did_you_mean(&name.to_string(), self.names().map(|name| name.to_string()));
        ErrorKind::NotFound.error(format!("table '{name}' not found{nearest}")).into()
    }

    fn exists(&self, name: &TableName) -> bool {
        self.catalog.contains(name)
            || (name.schema == SYSTEM_SCHEMA && system::names(self.system).any(|table| table == name.table))
    }

    fn may_read(&self, name: &TableName) -> bool {
        !self.catalog.is_declared(name) || self.grants.is_none_or(|grants| grants.has_table(name))
    }

    /// Those that the caller may read.
    fn names(&self) -> impl Iterator<Item = TableName> {
        let system = system::names(self.system);
        let system =
            system.map(|table| TableName { schema: SYSTEM_SCHEMA.to_owned(), table: table.to_owned() });
        self.catalog.definitions.keys().filter(|name| self.may_read(name)).cloned().chain(system)
    }

    async fn load_all(&self, within: &[TableName]) -> Result<()> {
        let names: Vec<_> = self.names().filter(|name| !within.contains(name)).collect();
        for name in names {
            // A table that cannot be read still exists, and says what is wrong when it is read.
            if let Err(error) = self.load(&name, within).await {
                self.schema(&name).register_table(name.table.clone(), files::unreadable(error))?;
            }
        }
        Ok(())
    }

    async fn load(&self, name: &TableName, within: &[TableName]) -> Result<()> {
        if self.schema(name).table_exist(&name.table) {
            return Ok(());
        }
        if within.contains(name) {
            return plan_err!("the view {name} depends on itself");
        }
        if within.len() > MAX_VIEW_DEPTH {
            return plan_err!("views are nested more than {MAX_VIEW_DEPTH} deep");
        }
        let within = [within, std::slice::from_ref(name)].concat();
        let provider = match self.catalog.definitions.get(name) {
            None => system::table(&name.table, self).await,
            Some(definition) => self.provider(definition, &within).await,
        };
        // For a long chain of views, name only the first and the last.
        let names_this_view = within.len() <= 3 || !matches!(provider, Err(DataFusionError::Context(..)));
        let provider = provider.map_err(|error| {
            if names_this_view { error.context(format!("cannot read {name}")) } else { error }
        })?;
        self.schema(name).deregister_table(&name.table)?;
        self.schema(name).register_table(name.table.clone(), provider).map(drop)
    }

    async fn provider(
        &self,
        definition: &Definition,
        within: &[TableName],
    ) -> Result<Arc<dyn TableProvider>> {
        match definition {
            Definition::DeclaredTable(table) => self.open_declared(table).await,
            Definition::Files(spec) => {
                let is_text = self.is_text();
                let table = files::open(
                    spec,
                    &self.config.storage,
                    self.policy.requested.spec.paths.clone(),
                    self.state,
                    self.caches,
                    &is_text,
                );
                Ok(Arc::new(table.await?))
            }
            Definition::Memory(table) => Ok(Arc::clone(table)),
            Definition::DeclaredView(sql) => {
                // A declared view means the same whatever the reader's dialect and default schema.
                let mut state = self.state.clone();
                let options = state.config_mut().options_mut();
                options.sql_parser = Default::default();
                repairs::fix_settings(options);
                options.catalog.default_schema = DEFAULT_SCHEMA.to_owned();
                let plan = match <[Statement; 1]>::try_from(sql::parse(sql, &state)?) {
                    Ok([statement]) if is_query(&statement) => {
                        self.plan_within(&state, Author::Cluster, statement, within).await?
                    }
                    _ => return plan_err!("a view is one SELECT statement"),
                };
                self.view(plan, sql.clone())
            }
            Definition::View(statement) => {
                let Statement::Statement(create) = statement.as_ref() else { unreachable!("a CREATE VIEW") };
                match self.plan_within(self.state, Author::Caller, statement.as_ref().clone(), within).await?
                {
                    LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
                        self.view(Arc::unwrap_or_clone(view.input), create.to_string())
                    }
                    _ => unreachable!("a CREATE VIEW"),
                }
            }
        }
    }

    fn view(&self, plan: LogicalPlan, sql: String) -> Result<Arc<dyn TableProvider>> {
        if !plan.get_parameter_names()?.is_empty() {
            return plan_err!("a view cannot have parameters");
        }
        plan.apply_with_subqueries(|node| match node {
            LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) => plan_err!("a view is one SELECT statement"),
            _ => Ok(TreeNodeRecursion::Continue),
        })?;
        // Coercion fixes the types of a UNION's columns, which readers of the view rely on.
        let coerced =
            self.state.analyzer().execute_and_check(plan, self.state.config_options(), |_, _| {})?;
        Ok(Arc::new(ViewTable::new(coerced, Some(sql))))
    }

    async fn open_declared(&self, table: &Table) -> Result<Arc<dyn TableProvider>> {
        self.opened_locations.lock().expect("no panic while locked").insert(table.location.clone());
        // The columns of a row filter keep their type however a query uses them, so the filter keeps its meaning.
        let in_filter = table.row_filter.as_deref().map(sql::names_in).unwrap_or_default();
        let by_query = self.is_text();
        let is_text = |column: &str| in_filter.contains(&column.to_lowercase()) || by_query(column);
        let open = async |state: &SessionState| {
            files::open(
                &FileSpec::declared(table, state)?,
                &self.config.storage,
                None,
                state,
                self.caches,
                &is_text,
            )
            .await
        };
        let Some(filter) = &table.row_filter else { return Ok(Arc::new(open(self.state).await?)) };
        let (name, conceals_errors) = (table.name.clone(), !self.policy.is_admin);
        // A request's options could make the reader see other columns.
        let files = open(self.policy.inherited.state).await;
        let files = files.map_err(|error| if conceals_errors { conceal(error, &name) } else { error })?;
        let condition = self
            .policy
            .condition(filter, files.schema())
            .map_err(|error| error.context("in its rowFilter"))?;
        Ok(Arc::new(FilteredTable {
            condition: condition.map_err(|error| Arc::new(error.context(format!("{name} has a rowFilter")))),
            name,
            partition_columns: files.partition_columns(),
            files: Arc::new(files),
            conceals_errors,
        }))
    }

    /// Declared views use columns too. Few tables ask, so those are parsed only then.
    fn is_text(&self) -> impl Fn(&str) -> bool + Sync {
        let all = OnceLock::new();
        let collect_uses = || {
            let (mut uses, mut unread) = (self.text_uses.clone(), Vec::from_iter(&self.catalog.definitions));
            while let Some(position) = unread.iter().position(|(name, _)| uses.reads(&name.table)) {
                // What cannot be parsed fails when it is loaded.
                if let Definition::DeclaredView(text) = unread.swap_remove(position).1 {
                    let mut parsed = sql::parse(text, self.policy.inherited.state);
                    parsed.iter_mut().flatten().for_each(|statement| uses.add_statement(statement));
                }
            }
            uses
        };
        move |column| all.get_or_init(collect_uses).includes(column)
    }

    fn loaded(&self) -> Arc<dyn CatalogProvider> {
        self.state.catalog_list().catalog(DEFAULT_CATALOG).expect("the default catalog is fixed")
    }

    fn schema(&self, name: &TableName) -> Arc<dyn SchemaProvider> {
        self.loaded().schema(&name.schema).unwrap_or_else(|| {
            let schema = Arc::new(MemorySchemaProvider::new());
            self.loaded().register_schema(&name.schema, schema.clone()).expect("it is kept in memory");
            schema
        })
    }
}

fn is_query(statement: &Statement) -> bool {
    matches!(statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)))
}
