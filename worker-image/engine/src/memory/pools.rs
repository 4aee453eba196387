//! What the queries of a process share.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use datafusion::common::{Result, human_readable_size, resources_err};

use super::policy::Level;
use super::{ColumnCache, QueryMemory};

/// Not every allocation goes through the pool, so it gets only part of the memory limit.
const POOL_PERCENT: usize = 60;
const COLUMN_CACHE_PERCENT: usize = 30;
/// For a process without a limit.
const COLUMN_CACHE_BYTES: usize = 2 << 30;

/// The memory of the whole process.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub limit: usize,
    pub allocated: fn() -> usize,
}

#[derive(Debug, Default)]
pub(super) struct Pool {
    pub size: Option<usize>,
    pub reserved: AtomicUsize,
    /// The part of that which temporary tables hold.
    tables: AtomicUsize,
}

impl Pool {
    pub fn level(&self) -> Option<Level> {
        self.size.map(|limit| Level { used: self.reserved.load(Relaxed), limit })
    }
}

/// A query's id, the size of its pool, and its own limit.
type Key = (String, Option<usize>, Option<usize>);

#[derive(Debug)]
pub(crate) struct Pools {
    process: Option<Memory>,
    pub columns: Arc<ColumnCache>,
    /// Sessions that name the same `datafusion.runtime.memory_limit` share one pool.
    by_size: Mutex<HashMap<Option<usize>, Arc<Pool>>>,
    queries: Mutex<HashMap<Key, Weak<QueryMemory>>>,
    /// What queries are about to allocate, and have been told that they may.
    pub(super) promised: AtomicUsize,
    /// Held while one is chosen, so that one shortage stops one query.
    pub(super) stopping: Mutex<()>,
}

impl Pools {
    pub fn new(process: Option<Memory>) -> Arc<Self> {
        let cache_bytes =
            process.map_or(COLUMN_CACHE_BYTES, |process| process.limit / 100 * COLUMN_CACHE_PERCENT);
        let (by_size, queries, promised, stopping) = Default::default();
        let columns = Arc::new(ColumnCache::new(cache_bytes));
        Arc::new(Self { process, columns, by_size, queries, promised, stopping })
    }

    /// The sessions of one id, such as those of a query's tasks, count as one query.
    pub fn query(
        self: &Arc<Self>,
        id: String,
        pool: Option<usize>,
        limit: Option<usize>,
    ) -> Arc<QueryMemory> {
        let size = pool.or(self.process.map(|process| process.limit / 100 * POOL_PERCENT));
        let mut queries = self.queries.lock().expect("no panic while locked");
        queries.retain(|_, query| query.strong_count() > 0);
        let known = queries.entry((id, size, limit)).or_default();
        known.upgrade().unwrap_or_else(|| {
            let mut pools = self.by_size.lock().expect("no panic while locked");
            let pool = pools.entry(size).or_insert_with(|| Arc::new(Pool { size, ..Pool::default() }));
            let query = Arc::new(QueryMemory::new(Arc::clone(self), Arc::clone(pool), limit));
            *known = Arc::downgrade(&query);
            query
        })
    }

    pub fn reserved(&self) -> usize {
        let pools = self.by_size.lock().expect("no panic while locked");
        pools.values().map(|pool| pool.reserved.load(Relaxed)).sum()
    }

    pub(super) fn process_level(&self) -> Option<Level> {
        self.process.map(|process| Level {
            used: (process.allocated)() + self.promised.load(Relaxed),
            limit: process.limit,
        })
    }

    pub(super) fn queries(&self) -> Vec<Arc<QueryMemory>> {
        self.queries.lock().expect("no panic while locked").values().filter_map(Weak::upgrade).collect()
    }
}

/// What a temporary table holds of its pool. It outlasts its query, and cannot be taken back.
#[derive(Debug)]
pub(crate) struct TableMemory {
    pool: Arc<Pool>,
    limit: Option<usize>,
    bytes: AtomicUsize,
}

impl TableMemory {
    pub(super) fn new(pool: Arc<Pool>, limit: Option<usize>) -> Self {
        Self { pool, limit, bytes: AtomicUsize::new(0) }
    }

    pub fn check_room(&self, more: usize) -> Result<()> {
        const ADVICE: &str = "create the table in a writable catalog instead";
        if let Some(limit) = self.limit.filter(|limit| self.bytes() + more > *limit) {
            let limit = human_readable_size(limit);
            return resources_err!("a temporary table may take {limit} (limits.queryMemory); {ADVICE}");
        }
        match self.pool.size.map(|size| size / 2).filter(|half| self.pool.tables.load(Relaxed) + more > *half)
        {
            Some(half) => resources_err!(
                "temporary tables may together take half of the memory pool, which is {}; {ADVICE}",
                human_readable_size(half)
            ),
            None => Ok(()),
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn resize(&self, bytes: usize) {
        let change = bytes.wrapping_sub(self.bytes.swap(bytes, Relaxed));
        self.pool.tables.fetch_add(change, Relaxed);
        self.pool.reserved.fetch_add(change, Relaxed);
    }
}

impl Drop for TableMemory {
    fn drop(&mut self) {
        self.resize(0);
    }
}
