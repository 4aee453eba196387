//! Byte ranges of remote files, kept in memory for the next query.

use std::ops::Range;

use bytes::Bytes;
use datafusion::common::TableReference;
use datafusion::execution::cache::default_cache::DefaultCache;
use datafusion::execution::cache::{Cache, CacheKey, CacheValue};
use object_store::ObjectMeta;
use object_store::path::Path;
use uuid::Uuid;

/// The cache's overhead for each entry.
const ENTRY_BYTES: usize = 256;

/// The least recently used range goes first.
pub(super) struct RangeCache(DefaultCache<Key, Entry>);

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
        Self(DefaultCache::new(bytes))
    }

    pub fn get(&self, client: Uuid, file: &ObjectMeta, range: &Range<u64>) -> Option<Bytes> {
        self.0.get(&key(client, file, range)).map(|Entry(bytes)| bytes)
    }

    pub fn put(&self, client: Uuid, file: &ObjectMeta, range: &Range<u64>, bytes: &[u8]) {
        // A slice would keep the whole response alive, uncounted.
        if bytes.len() <= self.0.cache_limit() {
            self.0.put(&key(client, file, range), Entry(Bytes::copy_from_slice(bytes)));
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
