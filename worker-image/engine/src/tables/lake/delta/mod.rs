//! Delta tables. `delta_kernel` checks the protocol and replays the log.

mod actions;
mod commit;
mod draft;
mod features;
mod files;
mod kernel;
mod log;
mod retention;
mod schema;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::{DataFusionError, Result};
use delta_kernel::SnapshotRef;
use delta_kernel::table_features::Operation;
use object_store::{Error, ObjectMeta, ObjectStoreExt};

pub(crate) use self::draft::DeltaDraft;
pub(super) use self::files::FileList;
use super::bounds::FileFilter;
use super::columns::Column;
use super::history::{Commit, no_version, no_version_yet};
use super::selection::Selection;
use super::{Root, Snapshot, Table, Version, corrupt};
use crate::common::error::ErrorKind;

/// One version of a table.
pub(crate) struct DeltaTable {
    kernel: SnapshotRef,
    columns: Vec<Column>,
    /// The log's files of this version. While they are its last, and unchanged, this is the latest.
    newest_files: Vec<ObjectMeta>,
}

pub(super) async fn open(root: &Root) -> Result<Option<Arc<DeltaTable>>> {
    let (cache, key) = (&root.caches.delta_tables, root.key(()));
    if let Some(known) = cache.get(key)
        && log::files_from(known.kernel.version(), root)
            .await?
            .iter()
            .map(|file| &file.meta)
            .eq(&known.newest_files)
    {
        return Ok(Some(known));
    }
    if !root.location.has_delta_log().await? {
        return Ok(None);
    }
    let table = DeltaTable::read(None, root).await?;
    cache.put(key, Arc::clone(&table), 2 * table.kernel.estimated_owned_heap_size_bytes());
    Ok(Some(table))
}

impl DeltaTable {
    pub(super) fn id(&self) -> &str {
        self.kernel.table_configuration().metadata().id()
    }

    /// Whether this version is gone or is another table's, because `DROP TABLE` has come since it was read.
    async fn was_dropped(&self, root: &Root) -> bool {
        let (version, Some(known)) = (self.kernel.version(), self.newest_files.last()) else { return false };
        match root.location.store.head(&known.location).await {
            Ok(found) if found.size == known.size && found.e_tag == known.e_tag => false,
            Ok(_) => Self::read(Some(version), root).await.is_ok_and(|found| found.id() != self.id()),
            // A clean-up of the log removes a version only for a later checkpoint.
            Err(Error::NotFound { .. }) => log::files_from(version + 1, root)
                .await
                .is_ok_and(|later| later.iter().all(|file| file.is_commit)),
            Err(_) => false,
        }
    }

    async fn read(version: Option<u64>, root: &Root) -> Result<Arc<Self>> {
        let url = root.url().clone();
        let kernel = kernel::run(root, move |engine| {
            let builder = delta_kernel::Snapshot::builder_for(url);
            let snapshot = version
                .into_iter()
                .fold(builder, |builder, version| builder.at_version(version))
                .build(engine)?;
            snapshot.table_configuration().ensure_operation_supported(Operation::Scan)?;
            Ok(snapshot)
        })
        .await?;
        // The kernel would read it as a commit that changes nothing.
        if let Some(empty) =
            kernel.log_segment().listed.ascending_commit_files.iter().find(|file| file.location.size == 0)
        {
            return Err(corrupt(&empty.location.location, "it is empty"));
        }
        let files = log::files_from(kernel.version(), root).await?.into_iter();
        let newest_files: Vec<_> =
            files.take_while(|file| file.version == kernel.version()).map(|file| file.meta).collect();
        // Or this version would pass for the latest of a table that is gone, or of the next one of its name.
        if !was_read_from(&kernel, &newest_files) {
            return Err(dropped());
        }
        Ok(Arc::new(Self { columns: schema::columns(&kernel)?, kernel, newest_files }))
    }
}

fn dropped() -> DataFusionError {
    ErrorKind::Conflict.error("the table was dropped while its log was being read").into()
}

fn was_read_from(snapshot: &SnapshotRef, newest_files: &[ObjectMeta]) -> bool {
    let listed = &snapshot.log_segment().listed;
    let read = listed.latest_commit_file.iter().chain(&listed.checkpoint_parts);
    let mut read = read.filter(|file| file.version == snapshot.version()).map(|file| &file.location);
    read.any(|read| {
        newest_files
            .iter()
            .any(|now| (now.size, now.last_modified.timestamp_millis()) == (read.size, read.last_modified))
    })
}

#[async_trait]
impl Table for DeltaTable {
    async fn snapshot(self: Arc<Self>, version: Version, root: &Root) -> Result<Arc<dyn Snapshot>> {
        let latest = self.kernel.version();
        let wanted = match version {
            Version::Latest => latest,
            Version::Number(number) => u64::try_from(number)
                .ok()
                .filter(|number| *number <= latest)
                .ok_or_else(|| no_version(number))?,
            Version::AsOf(time) => log::version_at(time, latest, root).await?.ok_or_else(no_version_yet)?,
        };
        if wanted == latest {
            return Ok(self);
        }
        Ok(Self::read(Some(wanted), root)
            .await
            .map_err(|error| error.context(format!("at version {wanted}")))?)
    }

    async fn history(&self, root: &Root) -> Result<Vec<Commit>> {
        log::commits(self.kernel.version(), root).await
    }
}

#[async_trait]
impl Snapshot for DeltaTable {
    fn version(&self) -> Option<i64> {
        Some(self.kernel.version() as i64)
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn partition_columns(&self) -> Vec<String> {
        let is_partition = |column: &&Column| schema::is_partition(&column.name, &self.kernel);
        self.columns.iter().filter(is_partition).map(|column| column.name.clone()).collect()
    }

    async fn select(&self, filter: &FileFilter, root: &Root, selection: &mut Selection) -> Result<()> {
        let identity = root.key(self.id());
        let newest = self.newest_files.iter().map(|file| (&file.location, file.size, file.last_modified));
        let key = root.key((identity, self.kernel.version(), Vec::from_iter(newest)));
        let replay = async {
            let lists = files::read(Arc::clone(&self.kernel), self.columns.clone(), root).await?;
            // The log's files are read by name, so these could be the next table's.
            if self.was_dropped(root).await {
                return Err(dropped());
            }
            let bytes = lists.iter().map(FileList::bytes).sum();
            Ok((Arc::new(lists), bytes))
        };
        for list in root.caches.delta_files.get_or(key, replay).await?.iter() {
            selection.add(&list.bounds, &filter.kept(&list.bounds), |at| list.file(at, identity, root))?;
        }
        Ok(())
    }
}
