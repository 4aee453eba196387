//! Delta and Iceberg tables. A format only says which files, with which deletes, under which columns. One scan reads
//! them all, and it is DataFusion's Parquet scan with those three things added.

mod bounds;
mod change;
mod columns;
mod compaction;
mod delta;
mod draft;
mod history;
mod iceberg;
mod reads;
mod root;
mod scan;
mod selection;
mod table;
mod types;
mod vacuum;

use std::sync::Arc;

pub(crate) use ::iceberg::spec::Transform;
use async_trait::async_trait;
use datafusion::common::{DataFusionError, Result};
use querycluster_config::Format;

use self::bounds::FileFilter;
pub(crate) use self::change::{Change, Definition, Layout, Operation, Outcome, Redefinition, Removed};
use self::columns::Column;
pub(crate) use self::columns::{FILE_COLUMN, ROW_COLUMN};
pub(crate) use self::compaction::files_to_compact;
pub(crate) use self::draft::{Draft, Head};
use self::history::Commit;
pub(crate) use self::history::history_table;
pub(crate) use self::iceberg::{
    CommitRequest, Metadata as IcebergMetadata, create_request, iceberg_schema, partition_function,
};
pub(crate) use self::reads::Reads;
pub(crate) use self::root::Root;
pub use self::scan::is_lake_scan;
pub(crate) use self::scan::{count_deletes, restore_scans};
use self::selection::Selection;
pub(crate) use self::table::{LakeTable, ScanScope};
pub(crate) use self::types::{map_of, table_columns};
pub(crate) use self::vacuum::{
    DATA_PREFIX, Sweep, WRITES_DIRECTORY, is_table_file, is_vacuum, put_lease, vacuum_id,
};
use crate::common::cache::LruCache;
use crate::common::error::ErrorKind;
use crate::io::storage::Location;

/// Which state of a table is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    Latest,
    /// For Iceberg, a snapshot's id.
    Number(i64),
    /// In milliseconds since 1970.
    AsOf(i64),
}

/// A table as it was when it was opened, with its past.
#[async_trait]
pub(crate) trait Table: Send + Sync {
    async fn snapshot(self: Arc<Self>, version: Version, root: &Root) -> Result<Arc<dyn Snapshot>>;

    /// The newest comes first.
    async fn history(&self, root: &Root) -> Result<Vec<Commit>>;
}

#[async_trait]
pub(crate) trait Snapshot: Send + Sync {
    /// `None` if nothing was ever committed.
    fn version(&self) -> Option<i64>;

    fn columns(&self) -> &[Column];

    /// Those whose value a file's partition may give.
    fn partition_columns(&self) -> Vec<String>;

    /// Adds the files that may have a row which passes the filter.
    async fn select(&self, filter: &FileFilter, root: &Root, selection: &mut Selection) -> Result<()>;
}

/// What a process has read of tables' metadata. Only the latest state of a table can change, and that is checked at
/// each use.
pub(crate) struct LakeCaches {
    delta_tables: LruCache<Arc<delta::DeltaTable>>,
    delta_files: LruCache<Arc<Vec<delta::FileList>>>,
    iceberg_metadata: LruCache<Arc<IcebergMetadata>>,
    manifest_lists: LruCache<Arc<iceberg::ManifestList>>,
    manifests: LruCache<Arc<iceberg::Manifest>>,
    deleted_rows: scan::DeletedRows,
}

impl LakeCaches {
    pub fn new(bytes: usize) -> Self {
        let (small, large) = (bytes / 16, bytes / 4);
        Self {
            delta_tables: LruCache::new(small),
            delta_files: LruCache::new(large),
            iceberg_metadata: LruCache::new(2 * small),
            manifest_lists: LruCache::new(small),
            manifests: LruCache::new(large),
            deleted_rows: Arc::new(LruCache::new(large)),
        }
    }
}

/// `location` is the root, or one of an Iceberg table's metadata files. `None` if no table of this format is there.
pub(crate) async fn open(format: Format, location: &Location, root: &Root) -> Result<Option<Arc<dyn Table>>> {
    Ok(match format {
        Format::Delta => delta::open(root).await?.map(|table| table as _),
        _ => iceberg::open(location, root).await?.map(|table| table as _),
    })
}

fn unsupported(feature: impl std::fmt::Display) -> DataFusionError {
    ErrorKind::Invalid.error(format!("the table needs {feature}, which is not supported")).into()
}

/// For a table that can be read, but not written.
fn unwritable(feature: impl std::fmt::Display) -> DataFusionError {
    let why = format!("writing to a table with {feature} is not supported; the table is unchanged");
    ErrorKind::Invalid.error(why).into()
}

/// A file of the table is not what its metadata says, or the metadata makes no sense.
fn corrupt(file: impl std::fmt::Display, why: impl std::fmt::Display) -> DataFusionError {
    ErrorKind::Storage.error(format!("{file} is damaged: {why}")).into()
}
