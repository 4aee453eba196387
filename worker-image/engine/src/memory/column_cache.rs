//! Decoded Parquet columns, kept for the next query in memory that no query needs.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::PackedColumn;

/// Only a column that has not been used for so long makes room for another. If the least recently used one always did,
/// a scan that is larger than the cache would find nothing in it, and pay for filling it each time.
const IDLE: Duration = Duration::from_secs(300);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// How long the cache stays empty once a query has needed its memory.
const PAUSE: Duration = Duration::from_secs(60);

pub(crate) struct ColumnCache {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With the time of its last use.
    columns: HashMap<u64, (Arc<PackedColumn>, Instant)>,
    bytes: usize,
    /// Until then nothing is added.
    closed_until: Option<Instant>,
}

impl ColumnCache {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default() }
    }

    pub fn get(&self, key: u64) -> Option<Arc<PackedColumn>> {
        self.state().columns.get_mut(&key).map(|(column, used)| {
            *used = Instant::now();
            Arc::clone(column)
        })
    }

    /// Whether to go on packing a column that has this size so far.
    pub fn has_room(&self, bytes: usize) -> bool {
        bytes <= self.limit / 16 && self.state().make_room(self.limit - bytes, Instant::now())
    }

    pub fn put(&self, key: u64, column: PackedColumn) {
        let (mut state, now) = (self.state(), Instant::now());
        let others = self.limit.checked_sub(column.bytes());
        if !state.columns.contains_key(&key) && others.is_some_and(|others| state.make_room(others, now)) {
            state.bytes += column.bytes();
            state.columns.insert(key, (Arc::new(column), now));
        }
    }

    pub fn bytes(&self) -> usize {
        self.state().bytes
    }

    pub(super) fn give_way(&self) {
        // The columns are freed under the lock, so that another query that is short waits for their memory too.
        *self.state() = State { closed_until: Some(Instant::now() + PAUSE), ..State::default() };
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic while locked")
    }
}

impl State {
    /// Whether it may grow, and holds no more than `most`.
    fn make_room(&mut self, most: usize, now: Instant) -> bool {
        if self.closed_until.is_some_and(|until| now < until) {
            return false;
        }
        if self.bytes > most {
            self.columns.retain(|_, (_, used)| now.duration_since(*used) < IDLE);
            self.bytes = self.columns.values().map(|(column, _)| column.bytes()).sum();
            self.closed_until = (self.bytes > most).then(|| now + SWEEP_INTERVAL);
        }
        self.bytes <= most
    }
}

impl fmt::Debug for ColumnCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ColumnCache")
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::Float64Array;

    use super::*;

    fn column() -> PackedColumn {
        let mut column = PackedColumn::default();
        column.push(&(Arc::new(Float64Array::from(vec![0.0; 100])) as _)).unwrap();
        column
    }

    #[test]
    fn a_full_cache_keeps_what_it_has_until_that_is_idle() {
        let cache = ColumnCache::new(2 * column().bytes());
        (0..3).for_each(|key| cache.put(key, column()));
        assert_eq!([0, 1, 2].map(|key| cache.get(key).is_some()), [true, true, false]);
        assert!(!cache.state().make_room(0, Instant::now() + IDLE / 2));
        assert!(cache.state().make_room(0, Instant::now() + IDLE));
    }

    #[test]
    fn it_stays_empty_for_a_while_after_giving_way() {
        let cache = ColumnCache::new(1 << 20);
        cache.put(0, column());
        cache.give_way();
        cache.put(0, column());
        assert_eq!(cache.bytes(), 0);
        assert!(cache.state().make_room(0, Instant::now() + PAUSE));
    }
}
