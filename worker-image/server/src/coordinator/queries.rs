//! Running and recent queries.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

const RECENT_QUERIES: usize = 1000;
const MAX_TEXT_BYTES: usize = 16 << 10;

pub struct QueryLog {
    coordinator: String,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    started: u64,
    running: BTreeMap<u64, Running>,
    recent: VecDeque<QueryRow>,
}

/// A row of `system.queries`. Coordinators of different releases exchange it, so fields are only ever added.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryRow {
    pub id: String,
    pub user: String,
    pub sql: String,
    pub state: String,
    pub placement: Option<String>,
    /// Since 1970.
    pub started_at: Duration,
    pub elapsed: Duration,
    pub rows: u64,
    pub error: Option<String>,
    pub coordinator: String,
}

struct Running {
    row: QueryRow,
    start: Instant,
    cancel: CancellationToken,
}

/// A query that is dropped before it ends was cancelled.
pub struct RunningQuery {
    log: Arc<QueryLog>,
    key: u64,
    pub cancel: CancellationToken,
}

impl QueryLog {
    pub fn new(coordinator: &str) -> Arc<Self> {
        Arc::new(Self { coordinator: coordinator.to_owned(), entries: Mutex::default() })
    }

    pub fn start(self: &Arc<Self>, id: Option<String>, user: &str, sql: &str) -> RunningQuery {
        let row = QueryRow {
            id: id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
            user: user.to_owned(),
            sql: shortened(sql),
            state: "queued".to_owned(),
            started_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            coordinator: self.coordinator.clone(),
            ..QueryRow::default()
        };
        let (mut entries, cancel) = (self.entries(), CancellationToken::new());
        entries.started += 1;
        let key = entries.started;
        entries.running.insert(key, Running { row, start: Instant::now(), cancel: cancel.clone() });
        RunningQuery { log: Arc::clone(self), key, cancel }
    }

    /// Of one user, or of all.
    pub fn rows(&self, user: Option<&str>) -> Vec<QueryRow> {
        let (entries, is_shown) =
            (self.entries(), |row: &&QueryRow| user.is_none_or(|user| user == row.user));
        let running = entries.running.values().filter(|query| is_shown(&&query.row));
        let running = running.map(|query| QueryRow { elapsed: query.start.elapsed(), ..query.row.clone() });
        entries.recent.iter().filter(is_shown).cloned().chain(running).collect()
    }

    /// False if there is no such query, or it is not that `user`'s.
    pub fn cancel(&self, id: &str, user: Option<&str>) -> bool {
        let entries = self.entries();
        let is_meant =
            |query: &&Running| query.row.id == id && user.is_none_or(|user| user == query.row.user);
        entries.running.values().find(is_meant).inspect(|query| query.cancel.cancel()).is_some()
    }

    fn entries(&self) -> std::sync::MutexGuard<'_, Entries> {
        self.entries.lock().expect("no panic while locked")
    }
}

fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

impl RunningQuery {
    pub fn update(&self, change: impl FnOnce(&mut QueryRow)) {
        self.log.entries().running.get_mut(&self.key).map(|query| &mut query.row).map(change);
    }

    pub fn succeeded(&self) {
        self.end("succeeded", None);
    }

    pub fn failed(&self, error: &str) {
        self.end(if self.cancel.is_cancelled() { "cancelled" } else { "failed" }, Some(shortened(error)));
    }

    fn end(&self, state: &'static str, error: Option<String>) {
        let mut entries = self.log.entries();
        let Some(Running { row: record, start, .. }) = entries.running.remove(&self.key) else { return };
        let took = start.elapsed();
        tracing::info!(
            id = record.id,
            user = record.user,
            state,
            rows = record.rows,
            ?took,
            placement = record.placement,
            "query ended"
        );
        if entries.recent.len() == RECENT_QUERIES {
            entries.recent.pop_front();
        }
        entries.recent.push_back(QueryRow { state: state.to_owned(), error, elapsed: took, ..record });
    }
}

impl Drop for RunningQuery {
    fn drop(&mut self) {
        match std::thread::panicking() {
            true => self.failed("the coordinator panicked; its log has the cause"),
            false => self.end("cancelled", None),
        }
    }
}
