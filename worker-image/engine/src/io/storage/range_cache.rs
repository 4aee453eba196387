//! Byte ranges of remote files, kept in memory and on disk for the next query.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use datafusion::common::TableReference;
use datafusion::execution::cache::default_cache::DefaultCache;
use datafusion::execution::cache::{Cache, CacheKey, CacheValue};
use object_store::ObjectMeta;
use object_store::path::Path;
use uuid::Uuid;

use super::blocking;
use super::disk_cache::DiskCache;

/// The cache's overhead for each entry.
const ENTRY_BYTES: usize = 256;

pub(crate) struct RangeCache {
    /// The least recently used range goes first.
    memory: DefaultCache<Key, Entry>,
    disk: OnceLock<Arc<DiskCache<Key>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Key {
    client: Uuid,
    path: Path,
    /// The time carries the version.
    modified: (i64, u32),
    size: u64,
    range: Range<u64>,
}

#[derive(Clone)]
struct Entry(Bytes);

impl RangeCache {
    pub fn new(bytes: usize) -> Self {
        Self { memory: DefaultCache::new(bytes), disk: OnceLock::new() }
    }

    /// Only the first call counts.
    pub fn add_disk(&self, directory: &std::path::Path, bytes: u64) -> std::io::Result<()> {
        let disk = DiskCache::new(directory, bytes)?;
        self.disk.get_or_init(|| Arc::new(disk));
        Ok(())
    }

    pub async fn get(&self, client: Uuid, file: &ObjectMeta, range: &Range<u64>) -> Option<Bytes> {
        let key = key(client, file, range);
        if let Some(Entry(bytes)) = self.memory.get(&key) {
            return Some(bytes);
        }
        let disk = Arc::clone(self.disk.get()?);
        blocking(move || disk.get(&key)).await.map(Bytes::from)
    }

    pub async fn put(&self, client: Uuid, file: &ObjectMeta, range: &Range<u64>, bytes: &Bytes) {
        let key = key(client, file, range);
        // A slice would keep the whole response alive, uncounted.
        if bytes.len() <= self.memory.cache_limit() {
            self.memory.put(&key, Entry(Bytes::copy_from_slice(bytes)));
        }
        if let Some(disk) = self.disk.get().cloned() {
            let bytes = bytes.clone();
            blocking(move || disk.put(key, &bytes)).await;
        }
    }
}

fn key(client: Uuid, file: &ObjectMeta, range: &Range<u64>) -> Key {
    let modified = (file.last_modified.timestamp(), file.last_modified.timestamp_subsec_nanos());
    Key { client, path: file.location.clone(), modified, size: file.size, range: range.clone() }
}

impl CacheKey for Key {
    fn size(&self) -> usize {
        ENTRY_BYTES + self.path.as_ref().len()
    }

    fn table_ref(&self) -> Option<&TableReference> {
        None
    }
}

impl CacheValue for Entry {
    fn size(&self) -> usize {
        self.0.len()
    }
}
