//! Listings that may be used again, within their table's `refreshInterval`.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use datafusion::common::Result;
use querycluster_config::Storage;

use super::Listing;

/// Faster listings are not cached, so most tables show a change at once.
const MIN_LISTING_TIME: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct ListingCache(Mutex<State>);

#[derive(Default)]
struct State {
    invalidated_at: Option<Instant>,
    kept: HashMap<String, Entry>,
}

struct Entry {
    begun_at: Instant,
    max_age: Duration,
    listing: Listing,
}

impl ListingCache {
    pub async fn get_or(
        &self,
        location: &str,
        storage: &Storage,
        max_age: Duration,
        list: impl Future<Output = Result<Listing>>,
    ) -> Result<Listing> {
        let (key, begun_at) = (format!("{location}\0{storage:?}"), Instant::now());
        if let Some(listing) = self.state().get(&key, max_age, begun_at) {
            return Ok(listing);
        }
        let listing = list.await?;
        self.state().offer(key, Entry { begun_at, max_age, listing: listing.clone() }, Instant::now());
        Ok(listing)
    }

    /// For when the files at these locations may have changed.
    pub fn invalidate_at(&self, locations: &BTreeSet<String>) {
        let mut state = self.state();
        state
            .kept
            .retain(|key, _| key.split_once('\0').is_some_and(|(location, _)| !locations.contains(location)));
    }

    /// For when files have been written.
    pub fn invalidate(&self) {
        *self.state() = State { invalidated_at: Some(Instant::now()), kept: HashMap::new() };
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().expect("no panic while locked")
    }
}

impl State {
    fn get(&mut self, key: &str, max_age: Duration, now: Instant) -> Option<Listing> {
        self.kept.retain(|_, kept| now - kept.begun_at < kept.max_age);
        self.kept.get(key).filter(|kept| now - kept.begun_at < max_age).map(|kept| kept.listing.clone())
    }

    fn offer(&mut self, key: String, kept: Entry, now: Instant) {
        let is_current = self.invalidated_at.is_none_or(|invalidated_at| invalidated_at < kept.begun_at);
        if is_current && now - kept.begun_at >= MIN_LISTING_TIME && !kept.listing.files.is_empty() {
            self.kept.insert(key, kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::datasource::listing::{ListingTableUrl, PartitionedFile};

    use super::*;

    #[test]
    fn only_a_slow_listing_is_kept_and_only_while_it_is_current() {
        let start = Instant::now();
        let ms = Duration::from_millis;
        // Begun at 100, with an interval of 1000.
        for (invalidated_at, ended_at, asked_at, asked_max_age, is_used) in [
            (0, 400, 1099, 1000, true),
            (0, 400, 1100, 1000, false),
            (0, 400, 500, 0, false),
            (0, 110, 500, 1000, false),
            (200, 400, 500, 1000, false),
        ] {
            let mut state = State { invalidated_at: Some(start + ms(invalidated_at)), ..State::default() };
            let files = vec![PartitionedFile::new("t/a", 1).object_meta];
            let listing = Listing {
                url: ListingTableUrl::parse("s3://lake/t/").unwrap(),
                files,
                lake_tables: Vec::new(),
            };
            let kept = Entry { begun_at: start + ms(100), max_age: ms(1000), listing };
            state.offer("t".to_owned(), kept, start + ms(ended_at));
            let used = state.get("t", ms(asked_max_age), start + ms(asked_at));
            assert_eq!(used.is_some(), is_used, "{invalidated_at} {ended_at} {asked_at} {asked_max_age}");
        }
    }
}
