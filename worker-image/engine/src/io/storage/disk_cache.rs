//! Values on a local disk, in one file that is written round and round. The oldest go first.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::hash::Hash;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

/// The least that a value takes of the file, which bounds the memory of the index.
const MIN_SLOT_BYTES: u64 = 32 << 10;

pub(super) struct DiskCache<Key> {
    /// It has no name, so it goes with the process, and no query can read it.
    file: File,
    capacity: u64,
    index: Mutex<Index<Key>>,
}

struct Index<Key> {
    slots: HashMap<Key, Slot>,
    /// The oldest first, each with its start.
    order: VecDeque<(Key, u64)>,
    /// Positions count on from one round of the file to the next.
    end: u64,
}

#[derive(Clone, Copy)]
struct Slot {
    start: u64,
    len: usize,
    checksum: u32,
}

impl<Key: Clone + Eq + Hash> DiskCache<Key> {
    pub fn new(directory: &Path, capacity: u64) -> io::Result<Self> {
        let index = Index { slots: HashMap::new(), order: VecDeque::new(), end: 0 };
        Ok(Self { file: tempfile::tempfile_in(directory)?, capacity, index: Mutex::new(index) })
    }

    fn index(&self) -> MutexGuard<'_, Index<Key>> {
        self.index.lock().expect("no panic while locked")
    }

    /// `None` also for a value that has been damaged, or overwritten as it was read.
    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let slot = *self.index().slots.get(key)?;
        let mut value = vec![0; slot.len];
        self.file.read_exact_at(&mut value, slot.start % self.capacity).ok()?;
        let is_current = slot.start + self.capacity >= self.index().end;
        (is_current && crc32fast::hash(&value) == slot.checksum).then_some(value)
    }

    pub fn put(&self, key: Key, value: &[u8]) {
        let size = MIN_SLOT_BYTES.max(value.len() as u64);
        if size > self.capacity / 4 {
            return;
        }
        let checksum = crc32fast::hash(value);
        let start =
            self.index().add(key, size, self.capacity, |start| Slot { start, len: value.len(), checksum });
        if let Err(error) = self.file.write_all_at(value, start % self.capacity) {
            // A disk that is full is needed for spilling.
            let emptied = self.file.set_len(0);
            tracing::warn!(%error, ?emptied, "the disk cache could not be written, and starts again");
        }
    }
}

impl<Key: Clone + Eq + Hash> Index<Key> {
    /// Where the value is to be written. Until it is, its checksum does not match.
    fn add(&mut self, key: Key, size: u64, capacity: u64, slot: impl FnOnce(u64) -> Slot) -> u64 {
        let fits = self.end % capacity + size <= capacity;
        let start = if fits { self.end } else { self.end.next_multiple_of(capacity) };
        self.end = start + size;
        while let Some((old, from)) = self.order.pop_front_if(|(_, from)| *from + capacity < self.end) {
            if self.slots.get(&old).is_some_and(|slot| slot.start == from) {
                self.slots.remove(&old);
            }
        }
        self.order.push_back((key.clone(), start));
        self.slots.insert(key, slot(start));
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(key: u8) -> Vec<u8> {
        vec![key; 1 + usize::from(key) * 7919 % 60_000]
    }

    #[test]
    fn the_newest_values_are_kept_within_the_size_and_a_damaged_one_is_not_given() {
        let cache = DiskCache::new(&std::env::temp_dir(), 300_000).unwrap();
        for key in 0..100 {
            cache.put(key, &value(key));
            let kept = Vec::from_iter((0..=key).filter_map(|key| Some((key, cache.get(&key)?))));
            assert!(kept.iter().all(|(key, found)| *found == value(*key)));
            assert!(kept.len() >= 4.min(usize::from(key)) && kept.last().unwrap().0 == key);
            assert_eq!(kept.len(), cache.index().slots.len());
        }
        assert!(cache.file.metadata().unwrap().len() <= 300_000);
        let start = cache.index().slots[&99].start % 300_000;
        cache.file.write_all_at(&[0], start).unwrap();
        assert_eq!(cache.get(&99), None);
    }
}
