//! A cache of values by a hash of what they were made from.

use std::hash::{DefaultHasher, Hash, Hasher};

use datafusion::common::{Result, TableReference};
use datafusion::execution::cache::default_cache::DefaultCache;
use datafusion::execution::cache::{Cache, CacheKey, CacheValue};

/// It is the same in every process of one build.
pub(crate) fn hash_of(inputs: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    hasher.finish()
}

/// The least recently used value goes first.
pub(crate) struct LruCache<T: Clone + Send + Sync>(DefaultCache<Key, Weighed<T>>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Key(u64);

#[derive(Clone)]
struct Weighed<T>(T, usize);

impl CacheKey for Key {
    fn size(&self) -> usize {
        0
    }

    fn table_ref(&self) -> Option<&TableReference> {
        None
    }
}

impl<T: Clone + Send + Sync> CacheValue for Weighed<T> {
    fn size(&self) -> usize {
        self.1
    }
}

impl<T: Clone + Send + Sync> LruCache<T> {
    /// The limit is on the sum of the values' weights.
    pub fn new(limit: usize) -> Self {
        Self(DefaultCache::new(limit))
    }

    pub fn get(&self, key: u64) -> Option<T> {
        self.0.get(&Key(key)).map(|Weighed(value, _)| value)
    }

    pub fn put(&self, key: u64, value: T, weight: usize) {
        self.0.put(&Key(key), Weighed(value, weight.max(1)));
    }

    /// `compute` gives the value and its weight.
    pub async fn get_or(&self, key: u64, compute: impl Future<Output = Result<(T, usize)>>) -> Result<T> {
        if let Some(known) = self.get(key) {
            return Ok(known);
        }
        let (value, weight) = compute.await?;
        self.put(key, value.clone(), weight);
        Ok(value)
    }
}
