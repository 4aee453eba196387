//! A bounded queue that shares its running slots and its waiting room fairly between users.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use querycluster_config::ClusterConfig;
use querycluster_engine::{ErrorKind, QueryError};
use tokio::sync::watch;

use super::Result;

#[derive(Clone, Copy, Debug, Default)]
pub struct Capacity {
    pub running: usize,
    pub waiting: usize,
}

/// How many of the slots the queries of one profile may have.
pub struct Share {
    profile: String,
    running: usize,
}

impl Share {
    pub fn of(config: &ClusterConfig, profile: Option<&str>) -> Option<Self> {
        let running = config.limits_of(profile).max_concurrent_queries? as usize;
        Some(Self { profile: profile?.to_owned(), running })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Waiting,
    Running,
    /// Still queued, but not asking for a slot, as while it waits for its client to read.
    Paused,
    /// Takes up room in the queue, but is no query and never asks for a slot.
    Reserved,
}

struct Entry {
    user: String,
    share: Option<Share>,
    state: State,
}

#[derive(Default)]
struct QueueState {
    capacity: Capacity,
    /// Counts arrivals and starts.
    clock: u64,
    /// By the time of arrival.
    entries: BTreeMap<u64, Entry>,
    last_start: HashMap<String, u64>,
}

impl QueueState {
    /// When the queue is full, evicts the newest idle entry of the user who has the most, if that is more
    /// than the newcomer would have.
    fn join(&mut self, user: &str, share: Option<Share>, capacity: Capacity, state: State) -> Option<u64> {
        self.capacity = capacity;
        if self.entries.len() >= capacity.running.saturating_add(capacity.waiting) {
            let held = self.count_by_user(|state| state != State::Running);
            let idle = self.entries.iter().filter(|(_, entry)| entry.state != State::Running);
            let (most, key) = idle.map(|(key, entry)| (held[entry.user.as_str()], *key)).max()?;
            if most <= held.get(user).unwrap_or(&0) + 1 {
                return None;
            }
            self.entries.remove(&key);
        }
        self.clock += 1;
        let key = self.clock;
        self.entries.insert(key, Entry { user: user.to_owned(), share, state });
        self.advance();
        Some(key)
    }

    /// `None` leaves the queue.
    fn set(&mut self, key: u64, state: Option<State>) {
        match state {
            Some(state) => self.entries.get_mut(&key).into_iter().for_each(|entry| entry.state = state),
            None => drop(self.entries.remove(&key)),
        }
        self.advance();
    }

    fn advance(&mut self) {
        while let Some(key) = self.next() {
            let Entry { user, state, .. } = self.entries.get_mut(&key).expect("it is in the queue");
            (*state, self.clock) = (State::Running, self.clock + 1);
            self.last_start.insert(user.clone(), self.clock);
        }
    }

    /// A free slot goes to the user who has the fewest, and among equals to the one served longest ago.
    fn next(&self) -> Option<u64> {
        let running = self.count_by_user(|state| state == State::Running);
        let mut taken = HashMap::<&str, usize>::new();
        for entry in self.entries.values().filter(|entry| entry.state == State::Running) {
            entry.share.iter().for_each(|share| *taken.entry(&share.profile).or_default() += 1);
        }
        let has_room = |share: &Share| taken.get(share.profile.as_str()).unwrap_or(&0) < &share.running;
        let may_start =
            |entry: &Entry| entry.state == State::Waiting && entry.share.as_ref().is_none_or(has_room);
        let waiting = self.entries.iter().filter(|(_, entry)| may_start(entry));
        let first = waiting.max_by_key(|(key, Entry { user, .. })| {
            Reverse((running.get(user.as_str()), self.last_start.get(user), **key))
        });
        first.map(|(key, _)| *key).filter(|_| running.values().sum::<usize>() < self.capacity.running)
    }

    fn count_by_user(&self, counts: impl Fn(State) -> bool) -> HashMap<&str, usize> {
        let mut by_user = HashMap::new();
        for Entry { user, .. } in self.entries.values().filter(|entry| counts(entry.state)) {
            *by_user.entry(user.as_str()).or_default() += 1;
        }
        by_user
    }

    fn state(&self, key: u64) -> Option<State> {
        self.entries.get(&key).map(|entry| entry.state)
    }
}

#[derive(Default)]
pub struct Queue(watch::Sender<QueueState>);

/// An entry in the queue. Dropping it leaves the queue.
pub struct Permit {
    queue: watch::Sender<QueueState>,
    key: u64,
}

impl Queue {
    pub fn join(&self, user: &str, share: Option<Share>, capacity: Capacity) -> Result<Permit> {
        self.join_as(user, share, capacity, State::Waiting)
    }

    pub fn reserve(&self, user: &str, capacity: Capacity) -> Result<Permit> {
        self.join_as(user, None, capacity, State::Reserved)
    }

    fn join_as(&self, user: &str, share: Option<Share>, capacity: Capacity, state: State) -> Result<Permit> {
        let mut key = None;
        self.0.send_if_modified(|queue| {
            key = queue.join(user, share, capacity, state);
            key.is_some()
        });
        key.map(|key| Permit { queue: self.0.clone(), key }).ok_or_else(|| full(capacity, ""))
    }

    /// How many queries have a slot, and how many have none.
    pub fn counts(&self) -> (usize, usize) {
        let queue = self.0.borrow();
        let count = |wanted| queue.entries.values().filter(|entry| entry.state == wanted).count();
        (count(State::Running), count(State::Waiting) + count(State::Paused))
    }
}

fn full(Capacity { running, waiting }: Capacity, consequence: &str) -> QueryError {
    ErrorKind::OutOfResources.error(format!(
        "the queue is full{consequence}: {running} queries may run (limits.maxConcurrentQueries) and {waiting} \
         may wait (limits.maxQueuedQueries); try again later"
    ))
}

impl Permit {
    /// Returns once the query has a slot.
    pub async fn slot(&self) -> Result<()> {
        if self.queue.borrow().state(self.key) == Some(State::Paused) {
            self.queue.send_modify(|queue| queue.set(self.key, Some(State::Waiting)));
        }
        self.wait_while(State::Waiting).await
    }

    pub async fn slot_if_any(permit: Option<&Self>) -> Result<()> {
        match permit {
            Some(permit) => permit.slot().await,
            None => Ok(()),
        }
    }

    /// Gives up the slot. Returns only if the entry is then evicted.
    pub async fn pause(&self) -> QueryError {
        self.queue.send_modify(|queue| queue.set(self.key, Some(State::Paused)));
        self.wait_while(State::Paused).await.expect_err("only its holder ends a pause")
    }

    /// For a reserved entry. Returns only if it is evicted.
    pub async fn evicted(&self) -> QueryError {
        self.wait_while(State::Reserved).await.expect_err("a reserved entry stays so")
    }

    async fn wait_while(&self, state: State) -> Result<()> {
        let mut changes = self.queue.subscribe();
        let queue =
            changes.wait_for(|queue| queue.state(self.key) != Some(state)).await.expect("we hold a sender");
        let displaced =
            || full(queue.capacity, ", and this query has made room for a user who had fewer in it");
        queue.state(self.key).map(drop).ok_or_else(displaced)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.queue.send_modify(|queue| queue.set(self.key, None));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a user's query. Returns those that were refused, and the order in which the rest ran.
    fn play(arrivals: &str, running: usize, waiting: usize) -> (String, String) {
        let (mut queue, mut refused, mut order) = (QueueState::default(), String::new(), String::new());
        for user in arrivals.chars() {
            refused.extend(
                queue
                    .join(&user.to_string(), None, Capacity { running, waiting }, State::Waiting)
                    .is_none()
                    .then_some(user),
            );
        }
        let mut started = Vec::new();
        while !queue.entries.is_empty() {
            for (key, Entry { user, state, .. }) in &queue.entries {
                if *state == State::Running && !started.contains(key) {
                    started.push(*key);
                    order += user;
                }
            }
            assert!(started.len() <= running);
            queue.set(started.remove(0), None);
        }
        (refused, order)
    }

    #[test]
    fn users_take_turns_and_share_a_full_queue() {
        for (arrivals, running, waiting, refused, order) in [
            ("aaaabbc", 1, 9, "", "abcabaa"),
            ("aaaaaabb", 2, 9, "", "aababaaa"),
            ("aab", 1, 0, "ab", "a"),
            ("aaab", 1, 1, "ab", "aa"),
            ("aaaaabbb", 1, 4, "b", "ababa"),
        ] {
            assert_eq!(
                play(arrivals, running, waiting),
                (refused.to_owned(), order.to_owned()),
                "{arrivals}"
            );
        }
    }

    #[test]
    fn a_paused_query_frees_its_slot_and_keeps_its_place() {
        let (mut queue, capacity) = (QueueState::default(), Capacity { running: 1, waiting: 1 });
        let [slow, next] = ["a", "b"].map(|user| queue.join(user, None, capacity, State::Waiting).unwrap());
        queue.set(slow, Some(State::Paused));
        assert_eq!(
            (queue.state(next), queue.join("c", None, capacity, State::Waiting)),
            (Some(State::Running), None)
        );
        queue.set(slow, Some(State::Waiting));
        assert_eq!(queue.state(slow), Some(State::Waiting));
        queue.set(next, None);
        assert_eq!(queue.state(slow), Some(State::Running));
    }
}
