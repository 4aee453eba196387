//! The `system` schema.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use querycluster_config::{Caller, Session};

use super::Loader;
use crate::extensions::Extensions;

/// The `system` tables that describe a cluster, not a session.
#[async_trait]
pub trait SystemTables: Send + Sync {
    fn names(&self) -> &'static [&'static str];

    /// The rows that the caller may see, as of now, of one of the `names`.
    async fn rows(&self, name: &str, options: &ConfigOptions, caller: &Caller) -> Result<RecordBatch>;

    /// False if no query that the caller may cancel is waiting or running under this id.
    async fn cancel_query(&self, id: &str, caller: &Caller) -> Result<bool>;
}

pub(super) fn names(cluster: Option<&dyn SystemTables>) -> impl Iterator<Item = &'static str> + use<> {
    ["extensions", "session"].into_iter().chain(cluster.map_or(&[][..], SystemTables::names).iter().copied())
}

pub(super) async fn table(name: &str, loader: &Loader<'_>) -> Result<Arc<dyn TableProvider>> {
    let rows = match name {
        "extensions" => extension_rows(loader.extensions, loader.session)?,
        "session" => session_rows(loader.session)?,
        _ => {
            loader
                .system
                .expect("the name came from `names`")
                .rows(name, loader.state.config_options(), loader.caller)
                .await?
        }
    };
    Ok(Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?))
}

fn texts<'a, Row>(rows: &'a [Row], value: impl Fn(&'a Row) -> Option<&'a str>) -> ArrayRef {
    Arc::new(rows.iter().map(value).collect::<StringArray>())
}

fn session_rows(session: &Session) -> Result<RecordBatch> {
    let rows: Vec<_> = session.entries().collect();
    let locked: BooleanArray = rows.iter().map(|row| Some(row.locked)).collect();
    let positions: Int64Array = rows.iter().map(|row| row.position.map(|position| position as i64)).collect();
    Ok(RecordBatch::try_from_iter_with_nullable([
        ("kind", texts(&rows, |row| Some(row.kind.as_str())), false),
        ("name", texts(&rows, |row| Some(row.name)), false),
        ("value", texts(&rows, |row| row.value), true),
        ("source", texts(&rows, |row| Some(row.source.level.as_str())), false),
        ("source_name", texts(&rows, |row| Some(&row.source.name)), false),
        ("locked", Arc::new(locked), false),
        ("position", Arc::new(positions), true),
    ])?)
}

/// A row for each option; an extension without options has one row all the same.
fn extension_rows(extensions: &Extensions, session: &Session) -> Result<RecordBatch> {
    let mut rows = Vec::new();
    for extension in extensions.iter() {
        let options = extension.options();
        rows.extend(options.is_empty().then_some((extension, None)));
        rows.extend(options.into_iter().map(|option| (extension, Some(option))));
    }
    let active: BooleanArray = rows.iter().map(|row| Some(session.has_extension(row.0.name()))).collect();
    Ok(RecordBatch::try_from_iter_with_nullable([
        ("name", texts(&rows, |row| Some(row.0.name())), false),
        ("description", texts(&rows, |row| Some(row.0.description())), false),
        ("active", Arc::new(active), false),
        ("option", texts(&rows, |row| Some(&row.1.as_ref()?.key)), true),
        ("option_type", texts(&rows, |row| Some(&row.1.as_ref()?.type_name)), true),
        ("option_default", texts(&rows, |row| row.1.as_ref()?.default.as_deref()), true),
        ("option_value", texts(&rows, |row| session.setting(&row.1.as_ref()?.key)), true),
        ("option_description", texts(&rows, |row| Some(row.1.as_ref()?.description.trim())), true),
        ("plugin", texts(&rows, |row| row.0.plugin_file()?.0.to_str()), true),
    ])?)
}
