//! Which version of a file is meant.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::DateTime;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use object_store::path::Path;
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt};
use querycluster_config::Storage;

use crate::common::plan::file_scan;

const IMMUTABLE_FROM_SECONDS: i64 = 7_258_118_400;

/// DataFusion's caches and encoded plans know a file by its path, size and time, without its bucket,
/// and S3 gives times in whole seconds. So the time's fraction carries the store and the version.
pub(super) async fn with_version(
    storage: &Storage,
    store: &dyn ObjectStore,
    mut meta: ObjectMeta,
) -> object_store::Result<ObjectMeta> {
    let mut hasher = DefaultHasher::new();
    (&storage.url, &storage.options).hash(&mut hasher);
    if storage.copied_to_each_pod {
        store.get(&meta.location).await?.bytes().await?.hash(&mut hasher);
    } else if storage.url.scheme() == "file" {
        // Its tag holds the inode, which differs from one mount to the next.
        (meta.last_modified, meta.size).hash(&mut hasher);
    } else {
        // Listings and responses do not quote a tag alike.
        meta.e_tag.as_deref().map(|tag| tag.trim_start_matches("W/").trim_matches('"')).hash(&mut hasher);
    }
    meta.last_modified -= Duration::from_nanos(version(&meta).into());
    meta.last_modified += Duration::from_nanos(hasher.finish() % 1_000_000_000);
    Ok(meta)
}

/// A file that is known from a table's metadata, and never changes. For the caches, its time carries its `identity`,
/// as one after 2200 that no real file has.
pub(crate) fn immutable_file(location: Path, size: u64, identity: u64) -> ObjectMeta {
    let last_modified =
        DateTime::from_timestamp_nanos(IMMUTABLE_FROM_SECONDS * 1_000_000_000 + (identity >> 4) as i64);
    ObjectMeta { location, last_modified, size, e_tag: None, version: None }
}

fn is_immutable(meta: &ObjectMeta) -> bool {
    meta.last_modified.timestamp() >= IMMUTABLE_FROM_SECONDS
}

fn version(meta: &ObjectMeta) -> u32 {
    meta.last_modified.timestamp_subsec_nanos()
}

/// The file versions that a query was planned on. Mixing two versions of a file would give a wrong result.
#[derive(Debug, Default)]
pub(crate) struct PinnedVersions(Mutex<HashMap<Path, Vec<ObjectMeta>>>);

impl PinnedVersions {
    pub fn of(config: &SessionConfig) -> Arc<Self> {
        config.get_extension().expect("every session has pins")
    }

    pub fn clear(&self) {
        self.0.lock().expect("no panic while locked").clear();
    }

    /// Two buckets may have a file of the same path.
    pub(super) fn only_version(&self, path: &Path) -> Option<ObjectMeta> {
        match self.0.lock().expect("no panic while locked").get(path).map(Vec::as_slice) {
            Some([file]) => Some(file.clone()),
            _ => None,
        }
    }

    pub(super) fn check(&self, read: &ObjectMeta) -> object_store::Result<()> {
        let is_it = |file: &ObjectMeta| version(file) == version(read) || is_immutable(file);
        match self.0.lock().expect("no panic while locked").get(&read.location) {
            Some(pinned) if !pinned.iter().any(is_it) => Err(Error::Precondition {
                path: read.location.to_string(),
                source: "the file has changed since the query began, or the pods have different copies of it"
                    .into(),
            }),
            _ => Ok(()),
        }
    }
}

/// From now on, the session refuses any other version of the plan's files.
pub fn pin_files(plan: &Arc<dyn ExecutionPlan>, config: &SessionConfig) {
    if let Some(scan) = file_scan(plan.as_ref()) {
        let pins = PinnedVersions::of(config);
        let mut pins = pins.0.lock().expect("no panic while locked");
        for file in scan.file_groups.iter().flat_map(|group| group.files()) {
            let pinned = pins.entry(file.object_meta.location.clone()).or_default();
            if pinned.iter().all(|other| version(other) != version(&file.object_meta)) {
                pinned.push(file.object_meta.clone());
            }
        }
    }
    plan.children().into_iter().for_each(|child| pin_files(child, config));
}
