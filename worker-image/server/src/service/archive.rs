//! The queries that have ended, in `spec.history.location`. Each process writes files of its own, and reads everyone's.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use datafusion::common::{Result, exec_datafusion_err};
use datafusion::object_store::path::Path;
use datafusion::object_store::{self, ObjectMeta, ObjectStore, ObjectStoreExt};
use querycluster_config::ClusterConfig;
use querycluster_engine::{Engine, message};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::provenance::SessionEntry;
use super::{History, QueryDetails, QueryRow, QueryService};

/// A table's listing leaves out what starts like this.
const FILE_PREFIX: &str = "_qc-history-";
const QUERIES_PER_FILE: u64 = 100;
const MAX_FILES: usize = 30;
const INTERVAL: Duration = Duration::from_secs(4);
/// A query's tasks send their last figures just after its end.
const SETTLING: Duration = Duration::from_secs(1);
const LAST_SAVE_TIMEOUT: Duration = Duration::from_secs(5);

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
    /// So many of the history's queries are at this location.
    saved: (String, u64),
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
        if self.saved.0 != *location {
            self.saved = (location.clone(), 0);
        }
        // The last file is written again until it is full.
        while self.saved.1 < end {
            let number = self.saved.1 / QUERIES_PER_FILE;
            let until = end.min((number + 1) * QUERIES_PER_FILE);
            let mut queries = self.history.ended(number * QUERIES_PER_FILE..until);
            queries.iter_mut().flat_map(|query| &mut query.session).for_each(SessionEntry::forget_secret);
            if !queries.is_empty() {
                let file = directory.clone().join(format!("{FILE_PREFIX}{}-{number:08}.json", self.process));
                store.put(&file, serde_json::to_vec(&queries).expect("plain data").into()).await?;
            }
            self.saved.1 = until;
        }
        Ok(Some((store, directory)))
    }
}

/// Saves and reads the queries until `stop`, and then saves the last ones.
pub async fn keep_archive(service: Arc<QueryService>, stop: CancellationToken) {
    let (history, archive) = (&*service.history.local, &service.history.archive);
    let engine = &service.services.engine;
    let mut writer = Writer { history, engine, process: Uuid::new_v4(), saved: Default::default() };
    let report = |outcome: Result<()>| {
        outcome.unwrap_or_else(|error| {
            tracing::warn!(cause = message(&error), "cannot use spec.history.location")
        });
    };
    let regularly = async {
        loop {
            let end = history.ended_count();
            sleep(SETTLING).await;
            let Some(config) = service.served_config() else { continue };
            let exchange = async {
                match writer.save(&config, end).await? {
                    Some((store, directory)) => archive.refresh(&store, &directory).await?,
                    None => archive.files().clear(),
                }
                Ok(())
            };
            report(exchange.await);
            sleep(INTERVAL).await;
        }
    };
    stop.run_until_cancelled(regularly).await;
    let config = service.served_config().unwrap_or_default();
    report(match timeout(LAST_SAVE_TIMEOUT, writer.save(&config, history.ended_count())).await {
        Ok(saved) => saved.map(drop),
        Err(_) => Err(exec_datafusion_err!("the last queries were not saved within {LAST_SAVE_TIMEOUT:?}")),
    });
}
