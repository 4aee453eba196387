//! Sharing one pool so that a large query cannot starve the small ones.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::common::{Result, human_readable_size, resources_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

/// The memory of the whole process.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub limit: usize,
    pub allocated: fn() -> usize,
}

impl Memory {
    /// Some operators report far less than they hold: `array_agg` leaves out the text of its strings.
    fn check_room(self, consumer: &str, bytes: usize) -> Result<()> {
        let allocated = (self.allocated)();
        if allocated.saturating_add(bytes) > self.limit / 5 * 4 {
            return resources_err!(
                "{consumer} cannot have more memory: the process holds {}, and its limit is {}",
                human_readable_size(allocated),
                human_readable_size(self.limit)
            );
        }
        Ok(())
    }
}

/// One session's use of a shared pool.
#[derive(Debug)]
pub(crate) struct SessionPool {
    shared: Arc<dyn MemoryPool>,
    process: Option<Memory>,
    used: AtomicUsize,
}

impl SessionPool {
    pub fn new(shared: Arc<dyn MemoryPool>, process: Option<Memory>) -> Self {
        Self { shared, process, used: AtomicUsize::new(0) }
    }
}

/// The last fifth of the pool is only for sessions that use less than a tenth of it. To spill takes
/// memory too, so an operator that can spill must leave as much free as it holds. Others may have taken that
/// room since, so the merge through which a sort spills may have half of the last fifth.
fn may_use(session: usize, spillable: usize, all: usize, size: usize, consumer: &str) -> bool {
    let tenths = if consumer.starts_with("ExternalSorterMerge") { 9 } else { 8 };
    session <= size / 10 || all.saturating_add(spillable) <= size / 10 * tenths
}

impl MemoryPool for SessionPool {
    fn name(&self) -> &str {
        self.shared.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.shared.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.shared.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
        self.shared.grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
        self.shared.shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let own = self.used.load(Relaxed).saturating_add(bytes);
        let spillable =
            if reservation.consumer().can_spill() { reservation.size().saturating_add(bytes) } else { 0 };
        if let MemoryLimit::Finite(size) = self.shared.memory_limit()
            && !may_use(
                own,
                spillable,
                self.shared.reserved().saturating_add(bytes),
                size,
                reservation.consumer().name(),
            )
        {
            return resources_err!(
                "{} cannot have {} more: this query would use {} of a memory pool of {}, a fifth of which is kept \
                 for small queries",
                reservation.consumer().name(),
                human_readable_size(bytes),
                human_readable_size(own),
                human_readable_size(size)
            );
        }
        if let Some(process) = self.process {
            process.check_room(reservation.consumer().name(), bytes)?;
        }
        self.shared.try_grow(reservation, bytes)?;
        self.used.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.shared.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.shared.memory_limit()
    }
}

impl fmt::Display for SessionPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.shared, f)
    }
}

#[cfg(test)]
mod tests {
    use datafusion::execution::memory_pool::GreedyMemoryPool;

    use super::*;

    #[test]
    fn a_large_session_leaves_room_for_small_ones() {
        let shared: Arc<dyn MemoryPool> = Arc::new(GreedyMemoryPool::new(1000));
        let [large, small] = ["large", "small"].map(|name| {
            MemoryConsumer::new(name).register(&(Arc::new(SessionPool::new(Arc::clone(&shared), None)) as _))
        });
        large.try_grow(800).unwrap();
        assert!(large.try_grow(1).is_err());
        small.try_grow(100).unwrap();
        assert!(small.try_grow(1).is_err());
        large.free();
        small.try_grow(700).unwrap();
    }

    #[test]
    fn a_sort_leaves_the_room_that_its_spill_will_take() {
        let pool: Arc<dyn MemoryPool> =
            Arc::new(SessionPool::new(Arc::new(GreedyMemoryPool::new(1000)), None));
        let sort = MemoryConsumer::new("sort").with_can_spill(true).register(&pool);
        sort.try_grow(400).unwrap();
        assert!(sort.try_grow(1).is_err());
        let other = MemoryConsumer::new("other").register(&pool);
        other.try_grow(400).unwrap();
        let merge = MemoryConsumer::new("ExternalSorterMerge[0]").register(&pool);
        merge.try_grow(100).unwrap();
        assert!(merge.try_grow(1).is_err());
    }
}
