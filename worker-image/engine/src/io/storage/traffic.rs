use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The bytes of files that a process has read since it started.
#[derive(Debug, Default)]
pub struct Traffic {
    from_stores: AtomicU64,
    from_cache: AtomicU64,
}

impl Traffic {
    pub(super) fn count_stored(&self, bytes: u64) {
        self.from_stores.fetch_add(bytes, Relaxed);
    }

    pub(super) fn count_cached(&self, bytes: u64) {
        self.from_cache.fetch_add(bytes, Relaxed);
    }

    pub fn stored_bytes(&self) -> u64 {
        self.from_stores.load(Relaxed)
    }

    pub fn cached_bytes(&self) -> u64 {
        self.from_cache.load(Relaxed)
    }
}
