//! The tables and views that a session can name.

mod loader;
mod paths;
mod planning;
mod system;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use querycluster_config::{ClusterConfig, DEFAULT_CATALOG, Table, TableName};

pub(crate) use self::loader::Loader;
pub use self::system::SystemTables;
use crate::tables::files::FileSpec;

const INFORMATION_SCHEMA: &str = "information_schema";
pub(crate) const SYSTEM_SCHEMA: &str = "system";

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

    fn is_declared(&self, name: &TableName) -> bool {
        matches!(self.definitions.get(name), Some(Definition::DeclaredTable(_) | Definition::DeclaredView(_)))
    }

    pub fn define(&mut self, name: TableName, definition: Definition) -> Result<()> {
        self.remove(&name)?;
        self.definitions.insert(name, definition);
        Ok(())
    }

    pub fn remove(&mut self, name: &TableName) -> Result<()> {
        if self.is_declared(name) || [INFORMATION_SCHEMA, SYSTEM_SCHEMA].contains(&name.schema.as_str()) {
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
