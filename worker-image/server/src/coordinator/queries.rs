//! Running and recent queries.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use querycluster_config::Caller;
use tokio_util::sync::CancellationToken;

const RECENT_QUERIES: usize = 1000;
const MAX_TEXT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct QueryLog(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    started: u64,
    running: BTreeMap<u64, QueryRecord>,
    recent: VecDeque<QueryRecord>,
}

#[derive(Clone)]
pub struct QueryRecord {
    pub id: String,
    pub user: String,
    pub sql: String,
    pub state: &'static str,
    pub placement: Option<String>,
    pub started_at: SystemTime,
    pub rows: u64,
    pub error: Option<String>,
    start: Instant,
    took: Option<Duration>,
    cancel: CancellationToken,
}

impl QueryRecord {
    pub fn elapsed(&self) -> Duration {
        self.took.unwrap_or_else(|| self.start.elapsed())
    }
}

/// A query that is dropped before it ends was cancelled.
pub struct RunningQuery {
    log: Arc<QueryLog>,
    key: u64,
    pub cancel: CancellationToken,
}

impl QueryLog {
    pub fn start(self: &Arc<Self>, id: Option<String>, user: &str, sql: &str) -> RunningQuery {
        let cancel = CancellationToken::new();
        let record = QueryRecord {
            id: id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
            user: user.to_owned(),
            sql: shortened(sql),
            state: "queued",
            placement: None,
            started_at: SystemTime::now(),
            rows: 0,
            error: None,
            start: Instant::now(),
            took: None,
            cancel: cancel.clone(),
        };
        let mut entries = self.entries();
        entries.started += 1;
        let key = entries.started;
        entries.running.insert(key, record);
        RunningQuery { log: Arc::clone(self), key, cancel }
    }

    pub fn records(&self, caller: &Caller) -> Vec<QueryRecord> {
        let entries = self.entries();
        let all = entries.recent.iter().chain(entries.running.values());
        all.filter(|record| caller.oversees(&record.user)).cloned().collect()
    }

    /// False if the caller oversees no such query.
    pub fn cancel(&self, id: &str, caller: &Caller) -> bool {
        let entries = self.entries();
        let found = entries.running.values().find(|record| record.id == id && caller.oversees(&record.user));
        found.inspect(|record| record.cancel.cancel()).is_some()
    }

    fn entries(&self) -> std::sync::MutexGuard<'_, Entries> {
        self.0.lock().expect("no panic while locked")
    }
}

fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

impl RunningQuery {
    pub fn update(&self, change: impl FnOnce(&mut QueryRecord)) {
        self.log.entries().running.get_mut(&self.key).map(change);
    }

    pub fn succeeded(&self) {
        self.end("succeeded", None);
    }

    pub fn failed(&self, error: &str) {
        self.end(if self.cancel.is_cancelled() { "cancelled" } else { "failed" }, Some(shortened(error)));
    }

    fn end(&self, state: &'static str, error: Option<String>) {
        let mut entries = self.log.entries();
        let Some(record) = entries.running.remove(&self.key) else { return };
        let took = record.start.elapsed();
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
        entries.recent.push_back(QueryRecord { state, error, took: Some(took), ..record });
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
