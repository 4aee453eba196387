//! One query's memory in one process.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use datafusion::common::{Result, human_readable_size as size_of, resources_datafusion_err};
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::prelude::SessionConfig;
use tokio::sync::watch;

use super::ColumnCache;
use super::policy::{
    self, Footprint, Level, Levels, MERGE_CONSUMER, Need, OVERDRAFT, SORT_RESERVE_DIVISOR, SPILL_AT, STOP_AT,
    Shortage,
};
use super::pools::{Pool, Pools, TableMemory};

/// How long a stopped query may take to free its memory before another is stopped too.
const TIME_TO_FREE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A buffer up to this size is counted without asking.
const SMALL_BUFFER_BYTES: usize = 1 << 20;

/// How the error starts when datafusion-distributed, which keeps all that it broadcasts, has kept too much.
pub const BROADCAST_TOO_LARGE: &str = "a join's side is too large to broadcast";

#[derive(Debug)]
pub struct QueryMemory {
    pools: Arc<Pools>,
    pool: Arc<Pool>,
    limit: Option<usize>,
    reserved: AtomicUsize,
    /// The part of that which is being broadcast.
    broadcast: AtomicUsize,
    /// And the part that sorts have for their merges.
    merging: AtomicUsize,
    buffered: AtomicUsize,
    processed: AtomicUsize,
    running: Arc<()>,
    stopped_at: watch::Sender<Option<Instant>>,
}

/// Only a query that has one of these can be stopped.
pub(crate) struct Running(#[expect(dead_code)] Weak<()>);

enum Relief {
    /// Another query has been stopped, and is freeing its memory.
    Coming,
    /// No query is larger than the one that asks.
    None,
}

impl QueryMemory {
    pub(super) fn new(pools: Arc<Pools>, pool: Arc<Pool>, limit: Option<usize>) -> Self {
        let [reserved, broadcast, merging, buffered, processed] = [0; 5].map(AtomicUsize::new);
        let (running, stopped_at) = Default::default();
        Self { pools, pool, limit, reserved, broadcast, merging, buffered, processed, running, stopped_at }
    }

    /// A session that the engine has not built has no limits.
    pub fn of(config: &SessionConfig) -> Arc<Self> {
        config.get_extension().unwrap_or_else(|| Pools::new(None).query(String::new(), None, None))
    }

    /// Returns once the query has been stopped to free its memory.
    pub async fn stopped(&self) -> DataFusionError {
        drop(self.stopped_at.subscribe().wait_for(Option::is_some).await);
        stopped()
    }

    /// For a session that goes on to another query.
    pub(crate) fn begin_query(&self) {
        self.stopped_at.send_replace(None);
        self.processed.store(0, Relaxed);
    }

    pub(crate) fn running(&self) -> Running {
        Running(Arc::downgrade(&self.running))
    }

    pub(crate) fn for_table(&self) -> TableMemory {
        TableMemory::new(Arc::clone(&self.pool), self.limit)
    }

    pub(crate) fn buffer(self: &Arc<Self>, name: &'static str) -> Buffer {
        Buffer { query: Arc::clone(self), name, bytes: 0, promised: 0 }
    }

    pub(crate) fn column_cache(&self) -> Arc<ColumnCache> {
        Arc::clone(&self.pools.columns)
    }

    pub(crate) fn is_process_full(&self) -> bool {
        self.full_process().is_some()
    }

    pub(crate) fn allocated_in_process(&self) -> usize {
        self.pools.process_level().map_or(0, |process| process.used)
    }

    fn full_process(&self) -> Option<Level> {
        let passing = |percent| self.pools.process_level().filter(|process| process.passes(percent, 0));
        passing(SPILL_AT)?;
        self.pools.columns.give_way();
        passing(STOP_AT)
    }

    /// For each batch that an operator passes on. It catches what was allocated without asking.
    pub(crate) async fn check(&self, batch_bytes: usize) -> Result<()> {
        self.processed.fetch_add(batch_bytes, Relaxed);
        if let MemoryLimit::Finite(limit) = self.memory_limit()
            && self.broadcast.load(Relaxed) > limit / 3
        {
            return Err(resources_datafusion_err!(
                "{BROADCAST_TOO_LARGE}: it takes over {}",
                size_of(limit / 3)
            ));
        }
        loop {
            self.check_not_stopped()?;
            let levels = self.levels();
            if let Some(query) = levels.query.filter(|query| query.used > query.limit) {
                return Err(refusal("the query", batch_bytes, Shortage::Query(query)));
            }
            if !self.stop_largest_if_full() {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// As `check`, for a caller that cannot wait.
    pub(super) fn note(&self, batch_bytes: usize) {
        self.processed.fetch_add(batch_bytes, Relaxed);
        self.stop_largest_if_full();
    }

    /// True if some query has been stopped, which may be this one.
    fn stop_largest_if_full(&self) -> bool {
        let Some(process) = self.full_process() else {
            return false;
        };
        if self.stopped_at.borrow().is_none()
            && let Relief::None = self.relieve(Shortage::Process(process), 0)
        {
            if policy::may_overdraw(self.footprint(0), process) {
                return false;
            }
            self.stopped_at.send_replace(Some(Instant::now()));
        }
        true
    }

    fn footprint(&self, more: usize) -> Footprint {
        let counted = self.counted().saturating_sub(self.merging.load(Relaxed).min(self.most_set_aside()));
        Footprint { counted: counted.saturating_add(more), processed: self.processed.load(Relaxed) }
    }

    fn most_set_aside(&self) -> usize {
        match self.memory_limit() {
            MemoryLimit::Finite(limit) => limit / SORT_RESERVE_DIVISOR,
            _ => 0,
        }
    }

    /// A negative change has wrapped round.
    fn change_reserved(&self, reservation: &MemoryReservation, change: usize) {
        let name = reservation.consumer().name();
        let parts = [("BroadcastExec", &self.broadcast), (MERGE_CONSUMER, &self.merging)];
        let part = parts.into_iter().find_map(|(start, part)| name.starts_with(start).then_some(part));
        for total in part.into_iter().chain([&self.reserved, &self.pool.reserved]) {
            total.fetch_add(change, Relaxed);
        }
    }

    fn check_not_stopped(&self) -> Result<()> {
        self.stopped_at.borrow().map_or(Ok(()), |_| Err(stopped()))
    }

    fn counted(&self) -> usize {
        self.reserved.load(Relaxed) + self.buffered.load(Relaxed)
    }

    fn levels(&self) -> Levels {
        Levels {
            reserved: self.reserved.load(Relaxed),
            query: self.limit.map(|limit| Level { used: self.counted(), limit }),
            pool: self.pool.level(),
            process: self.pools.process_level(),
        }
    }

    /// False if the memory will be there only once a stopped query has freed its own.
    fn ask(&self, name: &str, need: Need, bytes: usize) -> Result<bool> {
        self.check_not_stopped()?;
        let mut levels = self.levels();
        if let Some(Shortage::Process(_)) = levels.shortage(need, bytes) {
            self.pools.columns.give_way();
            levels = self.levels();
        }
        let Some(shortage) = levels.shortage(need, bytes) else { return Ok(true) };
        match levels.outranks_larger(need, bytes).then(|| self.relieve(shortage, bytes)) {
            Some(Relief::Coming) => {
                Ok(levels.process.is_none_or(|process| !process.passes(OVERDRAFT, bytes)))
            }
            Some(Relief::None) if matches!(shortage, Shortage::Process(process) if policy::may_overdraw(self.footprint(bytes), process)) => {
                Ok(true)
            }
            _ => Err(refusal(name, bytes, shortage)),
        }
    }

    /// For a caller that cannot wait.
    fn demand(&self, name: &str, need: Need, bytes: usize) -> Result<()> {
        let is_granted = self.ask(name, need, bytes)? || need == Need::SetAside;
        match self.pools.process_level() {
            Some(process) if !is_granted && !self.footprint(bytes).is_tiny(process.limit) => {
                Err(refusal(name, bytes, Shortage::Process(process)))
            }
            _ => Ok(()),
        }
    }

    /// Stops the largest query, unless that is this one with `bytes` more.
    fn relieve(&self, shortage: Shortage, bytes: usize) -> Relief {
        let _one_at_a_time = self.pools.stopping.lock().expect("no panic while locked");
        let mut others = self.pools.queries();
        others.retain(|other| !std::ptr::eq(other.as_ref(), self) && Arc::weak_count(&other.running) > 0);
        let limit = match shortage {
            Shortage::Query(_) => return Relief::None,
            Shortage::Process(process) => process.limit,
            Shortage::Pool(_) => {
                others.retain(|other| Arc::ptr_eq(&other.pool, &self.pool));
                0
            }
        };
        let stopped_at = |other: &Arc<Self>| *other.stopped_at.borrow();
        if others.iter().filter_map(stopped_at).any(|time| time.elapsed() < TIME_TO_FREE) {
            return Relief::Coming;
        }
        others.retain(|other| stopped_at(other).is_none());
        let sizes: Vec<_> =
            others.iter().map(|other| other.footprint(0)).chain([self.footprint(bytes)]).collect();
        match policy::largest(&sizes, limit).and_then(|largest| others.get(largest)) {
            Some(largest) => {
                largest.stopped_at.send_replace(Some(Instant::now()));
                Relief::Coming
            }
            None => Relief::None,
        }
    }
}

pub(super) fn stopped() -> DataFusionError {
    resources_datafusion_err!(
        "the process ran out of memory, and this query was stopped because it was the largest"
    )
}

fn refusal(name: &str, bytes: usize, shortage: Shortage) -> DataFusionError {
    let why = match shortage {
        Shortage::Query(Level { used, limit }) => {
            format!(
                "the query holds {}, and its profile's limits.queryMemory is {}",
                size_of(used),
                size_of(limit)
            )
        }
        Shortage::Pool(Level { used, limit }) => format!(
            "queries hold {} of a memory pool of {}, a tenth of which is kept for small ones",
            size_of(used),
            size_of(limit)
        ),
        Shortage::Process(Level { used, limit }) => {
            format!(
                "the process holds {}, its limit is {}, and it keeps room to copy what it holds",
                size_of(used),
                size_of(limit)
            )
        }
    };
    resources_datafusion_err!("{name} cannot have {} more: {why}", size_of(bytes))
}

impl MemoryPool for QueryMemory {
    fn name(&self) -> &str {
        "querycluster"
    }

    /// Rows from other pods come this way, whether or not anyone reads them.
    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.stop_largest_if_full();
        self.change_reserved(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.change_reserved(reservation, bytes.wrapping_neg());
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let (consumer, holds) = (reservation.consumer(), reservation.size().saturating_add(bytes));
        let need = match Need::of(consumer.name(), consumer.can_spill(), holds) {
            Need::Merge if self.merging.load(Relaxed).saturating_add(bytes) <= self.most_set_aside() => {
                Need::SetAside
            }
            need => need,
        };
        self.demand(consumer.name(), need, bytes)?;
        self.change_reserved(reservation, bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.pool.reserved.load(Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.pool.size.into_iter().chain(self.limit).min().map_or(MemoryLimit::Infinite, MemoryLimit::Finite)
    }
}

impl fmt::Display for QueryMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a query that holds {}", size_of(self.counted()))
    }
}

/// Memory that counts for its query, but not against the pool.
#[derive(Debug)]
pub(crate) struct Buffer {
    query: Arc<QueryMemory>,
    name: &'static str,
    bytes: usize,
    /// The part of those that is not allocated yet.
    promised: usize,
}

impl Buffer {
    /// For what is allocated already.
    pub fn resize(&mut self, bytes: usize) {
        self.query.buffered.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
        self.promise(0);
    }

    fn promise(&mut self, bytes: usize) {
        if bytes != self.promised {
            self.query.pools.promised.fetch_add(bytes.wrapping_sub(self.promised), Relaxed);
            self.promised = bytes;
        }
    }

    pub fn try_resize(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes.max(SMALL_BUFFER_BYTES) {
            self.query.demand(self.name, Need::Buffer, bytes - self.bytes)?;
        }
        self.resize(bytes);
        Ok(())
    }

    /// As `try_resize`, but waits while a larger query is being stopped.
    pub async fn make_room(&mut self, bytes: usize) -> Result<()> {
        while bytes > self.bytes.max(SMALL_BUFFER_BYTES)
            && !self.query.ask(self.name, Need::Buffer, bytes - self.bytes)?
        {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        self.resize(bytes);
        Ok(())
    }

    /// For what will be allocated all at once, at a time that is not known.
    pub async fn keep_room(&mut self, bytes: usize) -> Result<()> {
        self.resize(0);
        self.make_room(bytes).await?;
        self.promise(bytes);
        Ok(())
    }

    /// As `keep_room`, for a caller that cannot wait.
    pub fn try_keep_room(&mut self, bytes: usize) -> Result<()> {
        self.resize(0);
        self.try_resize(bytes)?;
        self.promise(bytes);
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use datafusion::execution::memory_pool::MemoryConsumer;

    use super::*;
    use crate::memory::Memory;

    fn reservation(query: &Arc<QueryMemory>, can_spill: bool) -> MemoryReservation {
        MemoryConsumer::new("test").with_can_spill(can_spill).register(&(Arc::clone(query) as _))
    }

    #[test]
    fn only_a_smaller_query_that_cannot_spill_stops_the_largest() {
        let pools = Pools::new(None);
        let queries = ["large", "medium", "small"].map(|id| pools.query(id.to_owned(), Some(1000), None));
        let _running = queries.each_ref().map(|query| query.running());
        let [large, medium, small] = queries.each_ref().map(|query| reservation(query, false));
        let are_stopped = || queries.each_ref().map(|query| query.check_not_stopped().is_err());
        large.try_grow(600).unwrap();
        medium.try_grow(300).unwrap();
        assert!(large.try_grow(1).is_err() && reservation(&queries[2], true).try_grow(200).is_err());
        assert_eq!(are_stopped(), [false; 3]);
        small.try_grow(200).unwrap();
        small.try_grow(50).unwrap();
        assert_eq!(are_stopped(), [true, false, false]);
    }

    #[test]
    fn small_sorts_go_on_in_a_process_that_ended_queries_have_filled() {
        let pools = Pools::new(Some(Memory { limit: 100_000, allocated: || 82_000 }));
        let queries = ["a", "b"].map(|id| pools.query(id.to_owned(), None, None));
        let _running = queries.each_ref().map(|query| query.running());
        let _merges = queries.each_ref().map(|query| {
            let merge = MemoryConsumer::new(MERGE_CONSUMER).register(&(Arc::clone(query) as _));
            merge.try_grow(4000).unwrap();
            merge
        });
        queries[0].note(2000);
        queries[1].note(1000);
        assert!(queries.iter().all(|query| query.check_not_stopped().is_ok()));
        queries[0].note(20_000);
        queries[1].note(0);
        assert_eq!(queries.each_ref().map(|query| query.check_not_stopped().is_err()), [true, false]);
    }

    #[test]
    fn the_tasks_of_a_query_share_its_limit() {
        let pools = Pools::new(None);
        let [first, second, other] =
            ["a", "a", "b"].map(|id| reservation(&pools.query(id.to_owned(), None, Some(1000)), false));
        first.try_grow(700).unwrap();
        other.try_grow(700).unwrap();
        assert!(second.try_grow(301).unwrap_err().to_string().contains("limits.queryMemory"));
        second.try_grow(300).unwrap();
    }
}
