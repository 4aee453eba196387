//! The tables and views that a conversation can name. Each statement loads just those that it
//! refers to, so a broken table harms only its readers.

mod files;
mod layout;
mod schema;
mod system;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::future::{BoxFuture, FutureExt};
use querycluster_config::{ClusterConfig, DEFAULT_CATALOG, Session, Storage, Table, TableName, did_you_mean};

pub(crate) use self::files::FileSpec;
pub(crate) use self::layout::{FileKind, extension_of, format_named};
pub(crate) use self::schema::SchemaCache;
pub use self::system::SystemTables;
use crate::{Engine, sql};

const INFORMATION_SCHEMA: &str = "information_schema";
const SYSTEM_SCHEMA: &str = "system";

#[derive(Clone)]
pub(crate) enum Definition {
    DeclaredTable(Table),
    DeclaredView(String),
    Files(FileSpec),
    /// A `CREATE VIEW` statement.
    View(Box<Statement>),
    Memory(Arc<dyn TableProvider>),
}

pub(crate) struct Catalog {
    definitions: BTreeMap<TableName, Definition>,
}

/// What loading a table draws on.
pub(crate) struct Loader<'a> {
    pub catalog: &'a Catalog,
    pub engine: &'a Engine,
    pub state: &'a SessionState,
    pub session: &'a Session,
    pub storage: &'a [Storage],
    pub system: Option<&'a dyn SystemTables>,
}

impl Catalog {
    pub fn declared(config: &ClusterConfig) -> Result<Self> {
        let tables =
            config.tables.iter().map(|table| (&table.name, Definition::DeclaredTable(table.clone())));
        let views = config.views.iter().map(|view| (&view.name, Definition::DeclaredView(view.sql.clone())));
        let entry = |(name, definition): (&String, _)| match TableName::parse(name) {
            Ok(name) => Ok((name, definition)),
            Err(why) => plan_err!("{why}"),
        };
        Ok(Self { definitions: tables.chain(views).map(entry).collect::<Result<_>>()? })
    }

    pub fn contains(&self, name: &TableName) -> bool {
        self.definitions.contains_key(name)
    }

    pub fn define(&mut self, name: TableName, definition: Definition) -> Result<()> {
        self.remove(&name)?;
        self.definitions.insert(name, definition);
        Ok(())
    }

    pub fn remove(&mut self, name: &TableName) -> Result<()> {
        let declared = matches!(
            self.definitions.get(name),
            Some(Definition::DeclaredTable(_) | Definition::DeclaredView(_))
        );
        if declared || [INFORMATION_SCHEMA, SYSTEM_SCHEMA].contains(&name.schema.as_str()) {
            return plan_err!("{name} belongs to the cluster; SQL cannot create, replace or drop it");
        }
        self.definitions.remove(name);
        Ok(())
    }
}

pub(crate) fn table_name(reference: &TableReference, state: &SessionState) -> Result<TableName> {
    let default_schema = &state.config_options().catalog.default_schema;
    let resolved = reference.clone().resolve(DEFAULT_CATALOG, default_schema);
    if &*resolved.catalog != DEFAULT_CATALOG {
        return plan_err!("unknown catalog {:?}; the only one is {DEFAULT_CATALOG:?}", resolved.catalog);
    }
    Ok(TableName { schema: resolved.schema.to_string(), table: resolved.table.to_string() })
}

impl Loader<'_> {
    /// Plans the statement over its tables as they are now.
    pub async fn plan(&self, statement: Statement) -> Result<LogicalPlan> {
        self.unload()?;
        self.plan_within(self.state, statement, &[]).await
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
        let catalog =
            self.state.catalog_list().catalog(DEFAULT_CATALOG).expect("the default catalog is fixed");
        let defined = self.catalog.definitions.keys().map(|name| name.schema.clone());
        let schemas: BTreeSet<_> =
            defined.chain(catalog.schema_names()).chain([SYSTEM_SCHEMA.to_owned()]).collect();
        for schema in schemas {
            catalog.register_schema(&schema, Arc::new(MemorySchemaProvider::new()))?;
        }
        Ok(())
    }

    /// `within` are the views that are being expanded, outermost first.
    fn plan_within<'a>(
        &'a self,
        state: &'a SessionState,
        statement: Statement,
        within: &'a [TableName],
    ) -> BoxFuture<'a, Result<LogicalPlan>> {
        async move {
            let mut missing = Vec::new();
            for reference in state.resolve_table_references(&statement)? {
                let name = table_name(&reference, state)?;
                if name.schema == INFORMATION_SCHEMA {
                    self.load_all(within).await?;
                } else if self.names().any(|known| known == name) {
                    self.load(&name, within).await?;
                } else {
                    missing.push(name);
                }
            }
            state.statement_to_plan(statement).await.map_err(|error| {
                let is_meant = |name: &&TableName| {
                    let full_name =
                        format!("table '{DEFAULT_CATALOG}.{}.{}' not found", name.schema, name.table);
                    error.message().contains(&full_name)
                };
                let Some(name) = missing.iter().find(is_meant) else { return error };
                let nearest = did_you_mean(&name.to_string(), self.names().map(|name| name.to_string()));
                plan_datafusion_err!("table '{name}' not found{nearest}")
            })
        }
        .boxed()
    }

    fn names(&self) -> impl Iterator<Item = TableName> {
        let system = system::names(self.system);
        let system =
            system.map(|table| TableName { schema: SYSTEM_SCHEMA.to_owned(), table: table.to_owned() });
        self.catalog.definitions.keys().cloned().chain(system)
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
        let within = [within, std::slice::from_ref(name)].concat();
        let provider = match self.catalog.definitions.get(name) {
            None => system::table(&name.table, self),
            Some(definition) => self.provider(definition, &within).await,
        };
        let provider = provider.map_err(|error| error.context(format!("cannot read {name}")))?;
        self.schema(name).deregister_table(&name.table)?;
        self.schema(name).register_table(name.table.clone(), provider).map(drop)
    }

    async fn provider(
        &self,
        definition: &Definition,
        within: &[TableName],
    ) -> Result<Arc<dyn TableProvider>> {
        match definition {
            Definition::DeclaredTable(table) => self.open(&FileSpec::declared(table, self.state)?).await,
            Definition::Files(spec) => self.open(spec).await,
            Definition::Memory(table) => Ok(Arc::clone(table)),
            Definition::DeclaredView(sql) => {
                // A declared view means the same whatever the reader's dialect and default schema.
                let mut state = self.state.clone();
                let options = state.config_mut().options_mut();
                options.sql_parser = Default::default();
                options.catalog.default_schema = querycluster_config::DEFAULT_SCHEMA.to_owned();
                let plan = match <[Statement; 1]>::try_from(sql::parse(sql, &state)?) {
                    Ok([statement]) if is_query(&statement) => {
                        self.plan_within(&state, statement, within).await?
                    }
                    _ => return plan_err!("a view is one SELECT statement"),
                };
                self.view(plan, sql.clone())
            }
            Definition::View(statement) => {
                let Statement::Statement(create) = statement.as_ref() else { unreachable!("a CREATE VIEW") };
                match self.plan_within(self.state, statement.as_ref().clone(), within).await? {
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
        // Coercion settles the types of a UNION's columns, which readers of the view rely on.
        let coerced =
            self.state.analyzer().execute_and_check(plan, self.state.config_options(), |_, _| {})?;
        Ok(Arc::new(ViewTable::new(coerced, Some(sql))))
    }

    async fn open(&self, spec: &FileSpec) -> Result<Arc<dyn TableProvider>> {
        files::open(spec, self.storage, self.state, self.engine).await
    }

    fn schema(&self, name: &TableName) -> Arc<dyn SchemaProvider> {
        let catalog = self.state.catalog_list().catalog(DEFAULT_CATALOG);
        catalog.and_then(|catalog| catalog.schema(&name.schema)).expect("`unload` made every schema")
    }
}

fn is_query(statement: &Statement) -> bool {
    matches!(statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)))
}
