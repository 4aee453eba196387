//! The queries that have ended, in `spec.history.location`. Each process writes files of its own, and reads everyone's.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::object_store::path::Path;
use datafusion::object_store::{self, ObjectMeta, ObjectStore, ObjectStoreExt};
use futures::FutureExt;
use querycluster_config::ClusterConfig;
use querycluster_engine::{Engine, message};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::provenance::SessionEntry;
use super::{History, QueryDetails, QueryRow, QueryService};

/// A table's listing leaves out what starts like this.
const FILE_PREFIX: &str = "_qc-history-";
const QUERIES_PER_FILE: u64 = 100;
/// A file that has passed this gets no more queries.
const FILE_BYTES: usize = 2 << 20;
const MAX_FILES: usize = 30;
const INTERVAL: Duration = Duration::from_secs(4);
/// A query's tasks send their last figures just after its end.
const SETTLING: Duration = Duration::from_secs(1);
const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(10);

/// The files as they were last read.
#[derive(Clone, Default)]
pub struct Archive(Arc<Mutex<BTreeMap<Path, Arc<File>>>>);

struct File {
    store: Arc<dyn ObjectStore>,
    meta: ObjectMeta,
    rows: Vec<QueryRow>,
}

impl Archive {
    fn files(&self) -> MutexGuard<'_, BTreeMap<Path, Arc<File>>> {
        self.0.lock().expect("no panic while locked")
    }

    pub(super) fn rows(&self, is_wanted: impl Fn(&QueryRow) -> bool) -> Vec<QueryRow> {
        self.files().values().flat_map(|file| &file.rows).filter(|row| is_wanted(row)).cloned().collect()
    }

    pub(super) async fn details(&self, id: &str, user: Option<&str>) -> Result<Option<QueryDetails>> {
        let is_meant = |row: &QueryRow| row.id == id && user.is_none_or(|user| user == row.user);
        let Some(file) = self.files().values().find(|file| file.rows.iter().any(is_meant)).cloned() else {
            return Ok(None);
        };
        let all: Vec<QueryDetails> = read(file.store.as_ref(), &file.meta.location).await??;
        Ok(all.into_iter().find(|details| is_meant(&details.query)))
    }

    /// Reads the newest files if they have changed, and deletes the others.
    async fn refresh(&self, store: &Arc<dyn ObjectStore>, directory: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Row {
            query: QueryRow,
        }
        let mut listed = store.list_with_delimiter(Some(directory)).await?.objects;
        listed.retain(|file| file.location.filename().is_some_and(|name| name.starts_with(FILE_PREFIX)));
        listed.sort_by_key(|file| Reverse((file.last_modified, file.location.clone())));
        let (old, mut files) = (listed.split_off(listed.len().min(MAX_FILES)), BTreeMap::new());
        for meta in listed {
            let known = self.files().get(&meta.location).filter(|known| known.meta == meta).cloned();
            if let Some(known) = known {
                files.insert(meta.location, known);
                continue;
            }
            let rows: Vec<Row> = read(store.as_ref(), &meta.location).await?.unwrap_or_else(|damage| {
                tracing::warn!("{}; its queries are missing from the history", message(&damage));
                Vec::new()
            });
            let rows = rows.into_iter().map(|row| row.query).collect();
            files.insert(meta.location.clone(), Arc::new(File { store: Arc::clone(store), meta, rows }));
        }
        *self.files() = files;
        for file in old {
            match store.delete(&file.location).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

/// The inner error is for a damaged file. One that another coordinator has just deleted is empty.
async fn read<T: DeserializeOwned>(store: &dyn ObjectStore, file: &Path) -> Result<Result<Vec<T>>> {
    let bytes = match store.get(file).await {
        Err(object_store::Error::NotFound { .. }) => return Ok(Ok(Vec::new())),
        found => found?.bytes().await?,
    };
    Ok(serde_json::from_slice(&bytes).map_err(|why| exec_datafusion_err!("{file} is damaged: {why}")))
}

struct Writer<'a> {
    history: &'a History,
    engine: &'a Engine,
    process: Uuid,
    location: String,
    /// The numbers of the queries in the last file, which is written again until it is full.
    last_file: Range<u64>,
}

impl Writer<'_> {
    /// Writes the queries up to this number, and gives the directory.
    async fn save(
        &mut self,
        config: &ClusterConfig,
        end: u64,
    ) -> Result<Option<(Arc<dyn ObjectStore>, Path)>> {
        let Some(location) = config.history.as_ref().map(|history| &history.location) else {
            return Ok(None);
        };
        let (store, directory) = self.engine.open_directory(location, &config.storage).await?;
        if self.location != *location {
            (self.location, self.last_file) = (location.clone(), 0..0);
        }
        while self.last_file.end < end {
            let first = self.last_file.start;
            let until = end.min(first + QUERIES_PER_FILE);
            let mut queries = self.history.ended(first..until);
            queries.iter_mut().flat_map(|query| &mut query.session).for_each(SessionEntry::forget_secret);
            let json = serde_json::to_vec(&queries).expect("plain data");
            let is_full = until - first == QUERIES_PER_FILE || json.len() > FILE_BYTES;
            if !queries.is_empty() {
                let file = directory.clone().join(format!("{FILE_PREFIX}{}-{first:010}.json", self.process));
                store.put(&file, json.into()).await?;
            }
            self.last_file = if is_full { until..until } else { first..until };
        }
        Ok(Some((store, directory)))
    }
}

/// Saves and reads the queries until `stop`, and then saves the last ones.
pub async fn keep_archive(service: Arc<QueryService>, stop: CancellationToken) {
    let (history, archive) = (&*service.history.local, &service.history.archive);
    let (engine, (location, last_file)) = (&service.services.engine, Default::default());
    let mut writer = Writer { history, engine, process: Uuid::new_v4(), location, last_file };
    let report =
        |error: DataFusionError| tracing::warn!(cause = message(&error), "cannot use spec.history.location");
    // A write is never abandoned for a later one of the same file, which it could then replace.
    let work = async {
        loop {
            let settled = history.ended_count();
            let is_last = stop.run_until_cancelled(sleep(SETTLING)).await.is_none();
            let config = service.served_config().unwrap_or_default();
            match writer.save(&config, if is_last { history.ended_count() } else { settled }).await {
                Err(error) => report(error),
                Ok(None) => archive.files().clear(),
                Ok(Some((store, directory))) => {
                    let refreshed = stop.run_until_cancelled(archive.refresh(&store, &directory)).await;
                    refreshed.and_then(Result::err).into_iter().for_each(report);
                }
            }
            if is_last {
                return;
            }
            stop.run_until_cancelled(sleep(INTERVAL)).await;
        }
    };
    tokio::select! {
        () = work => {}
        () = stop.cancelled().then(|()| sleep(LAST_SAVE_TIMEOUT)) => {
            report(exec_datafusion_err!("the last queries were not saved within {LAST_SAVE_TIMEOUT:?}"));
        }
    }
}
