//! Running and recent queries.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use opentelemetry::trace::SpanKind;
use querycluster_config::{Progress, QueryProgress};
use querycluster_engine::NamedTables;
use tokio_util::sync::CancellationToken;

use super::audit::{self, Event, Origin};
use super::metrics::QueryMetrics;
use super::provenance::SessionEntry;
use super::{QueryDetails, QueryRow};
use crate::distributed::{Ids, Trace};
use crate::net::spans::Span;

const RECENT_QUERIES: usize = 1000;
const MAX_TEXT_BYTES: usize = 16 << 10;

pub struct History {
    coordinator: String,
    entries: Mutex<Entries>,
    pub metrics: QueryMetrics,
}

#[derive(Default)]
struct Entries {
    started: u64,
    ended: u64,
    running: BTreeMap<u64, Running>,
    recent: VecDeque<Record>,
}

#[derive(Clone)]
struct Record {
    row: QueryRow,
    session: Vec<SessionEntry>,
    trace: Trace,
}

struct Running {
    record: Record,
    start: Instant,
    cancel: CancellationToken,
    span: Span,
    /// Until it has its turn.
    queue_span: Option<Span>,
    /// By which its client asks how far it is, before it knows the id.
    progress_key: Option<String>,
}

impl Record {
    fn row(&self, elapsed: Duration) -> QueryRow {
        let (lost_workers, progress) = (self.trace.lost_workers(), self.trace.progress());
        QueryRow { elapsed, lost_workers, progress, ..self.row.clone() }
    }

    fn details(&self, elapsed: Duration) -> QueryDetails {
        QueryDetails {
            query: self.row(elapsed),
            request_id: self.trace.ids.request_id.clone(),
            session: self.session.clone(),
            stages: self.trace.stages(),
            stalls: self.trace.stalls(),
            hides_counts: self.trace.hides_counts(),
        }
    }
}

/// A query that is dropped before it ends was cancelled.
pub struct QueryHandle {
    history: Arc<History>,
    key: u64,
    pub cancel: CancellationToken,
    pub trace: Trace,
    pub tables: NamedTables,
    /// Present if the cluster keeps an audit trail.
    pub(super) audited: Option<Audited>,
}

/// What the audit trail has of a query and the history does not.
pub(super) struct Audited {
    pub origin: Origin,
    pub profile: Option<String>,
    /// All of it.
    pub sql: String,
}

impl Entries {
    /// Of one user or of all, oldest first, each with the time that it has taken.
    fn visible<'a>(
        &'a self,
        user: Option<&'a str>,
    ) -> impl DoubleEndedIterator<Item = (&'a Record, Duration)> {
        let recent = self.recent.iter().map(|record| (record, record.row.elapsed));
        let running = self.running.values().map(|query| (&query.record, query.start.elapsed()));
        recent.chain(running).filter(move |(record, _)| user.is_none_or(|user| user == record.row.user))
    }
}

impl History {
    pub fn new(coordinator: &str) -> Arc<Self> {
        Arc::new(Self {
            coordinator: coordinator.to_owned(),
            entries: Mutex::default(),
            metrics: QueryMetrics::new(),
        })
    }

    /// The span of `ids` is the client's.
    pub fn start(
        self: &Arc<Self>,
        ids: Ids,
        user: &str,
        sql: &str,
        progress_key: Option<String>,
    ) -> QueryHandle {
        let span = Span::start("query", SpanKind::Server, &ids.span);
        let ids = Ids { span: span.link(), ..ids };
        let queue_span = Some(Span::start("queue", SpanKind::Internal, &ids.span));
        let row = QueryRow {
            id: ids.query_id.clone(),
            user: user.to_owned(),
            sql: shortened(sql, MAX_TEXT_BYTES),
            state: "queued".to_owned(),
            started_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            coordinator: self.coordinator.clone(),
            request_id: ids.request_id.clone(),
            ..QueryRow::default()
        };
        let (mut entries, cancel, trace) = (self.entries(), CancellationToken::new(), Trace::new(ids));
        entries.started += 1;
        let (key, record) = (entries.started, Record { row, session: Vec::new(), trace: trace.clone() });
        entries.running.insert(
            key,
            Running { record, start: Instant::now(), cancel: cancel.clone(), span, queue_span, progress_key },
        );
        QueryHandle {
            history: Arc::clone(self),
            key,
            cancel,
            trace,
            tables: NamedTables::default(),
            audited: None,
        }
    }

    pub fn rows(&self, user: Option<&str>) -> Vec<QueryRow> {
        self.entries().visible(user).map(|(record, elapsed)| record.row(elapsed)).collect()
    }

    pub fn details(&self, id: &str, user: Option<&str>) -> Option<QueryDetails> {
        let entries = self.entries();
        let (record, elapsed) = entries.visible(user).rfind(|(record, _)| record.row.id == id)?;
        Some(record.details(elapsed))
    }

    /// How many queries have ended. Each has the number of those that ended before it.
    pub(super) fn ended_count(&self) -> u64 {
        self.entries().ended
    }

    /// Those of these numbers that are still remembered.
    pub(super) fn ended(&self, numbers: Range<u64>) -> Vec<QueryDetails> {
        let entries = self.entries();
        let numbered = (entries.ended - entries.recent.len() as u64..).zip(&entries.recent);
        let records: Vec<_> = numbered
            .filter(|(number, _)| numbers.contains(number))
            .map(|(_, record)| record.clone())
            .collect();
        drop(entries);
        records.iter().map(|record| record.details(record.row.elapsed)).collect()
    }

    /// Of a query that has not ended.
    pub fn progress(&self, id: &str) -> Option<Progress> {
        self.entries().running.values().find(|query| query.record.row.id == id)?.record.trace.progress()
    }

    pub(super) fn progress_by_key(&self, key: &str, user: &str) -> Option<QueryProgress> {
        let is_meant =
            |query: &&Running| query.progress_key.as_deref() == Some(key) && query.record.row.user == user;
        let entries = self.entries();
        let query = entries.running.values().rfind(is_meant)?;
        Some(QueryProgress { is_queued: query.queue_span.is_some(), progress: query.record.trace.progress() })
    }

    /// False if there is no such query, or it is not that `user`'s.
    pub fn cancel(&self, id: &str, user: Option<&str>) -> bool {
        let entries = self.entries();
        let is_meant = |Running { record: Record { row, .. }, .. }: &&Running| {
            row.id == id && user.is_none_or(|user| user == row.user)
        };
        entries.running.values().find(is_meant).inspect(|query| query.cancel.cancel()).is_some()
    }

    fn entries(&self) -> std::sync::MutexGuard<'_, Entries> {
        self.entries.lock().expect("no panic while locked")
    }
}

pub fn shortened(text: &str, most_bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(most_bytes)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

impl QueryHandle {
    fn change<T>(&self, change: impl FnOnce(&mut Running) -> T) {
        self.history.entries().running.get_mut(&self.key).map(change);
    }

    pub fn update(&self, change: impl FnOnce(&mut QueryRow)) {
        self.change(|query| change(&mut query.record.row));
    }

    pub fn started(&self) {
        self.change(|query| {
            query.record.row.state = "running".to_owned();
            query.queue_span = None;
            self.history.metrics.waited(query.start.elapsed());
        });
    }

    pub(super) fn set_session(&self, entries: Vec<SessionEntry>) {
        self.change(|query| query.record.session = entries);
    }

    pub fn succeeded(&self) {
        self.end("succeeded", None);
    }

    pub fn failed(&self, error: &str) {
        let state = if self.cancel.is_cancelled() { "cancelled" } else { "failed" };
        self.end(state, Some(shortened(error, MAX_TEXT_BYTES)));
    }

    fn end(&self, state: &'static str, error: Option<String>) {
        let mut entries = self.history.entries();
        let Some(Running { mut record, start, span, .. }) = entries.running.remove(&self.key) else { return };
        record.row = QueryRow { state: state.to_owned(), error, ..record.row(start.elapsed()) };
        record.row.describe_in(&span);
        let QueryRow { id, user, rows, elapsed, placement, lost_workers, .. } = &record.row;
        let (request_id, elapsed_ms) = (&record.trace.ids.request_id, elapsed.as_millis() as u64);
        tracing::info!(query_id = id, request_id, user, state, rows, elapsed_ms, placement, "query ended");
        self.history.metrics.ended(state, *elapsed, lost_workers.len());
        if entries.recent.len() == RECENT_QUERIES {
            entries.recent.pop_front();
        }
        let audited = self.audited.as_ref().map(|audited| (audited, record.row.clone()));
        entries.recent.push_back(record);
        entries.ended += 1;
        drop(entries);
        if let Some((Audited { origin, profile, sql }, row)) = audited {
            let (user, profile, query_id, error) =
                (&row.user, profile.as_deref(), Some(&*row.id), row.error.as_deref());
            let (tables, rows) = (self.tables.all(), row.rows);
            audit::write(
                *origin,
                Event::Statement {
                    user,
                    profile,
                    query_id,
                    tables,
                    outcome: state,
                    error,
                    rows,
                    elapsed_ms,
                    sql,
                },
            );
        }
    }
}

impl Drop for QueryHandle {
    fn drop(&mut self) {
        match std::thread::panicking() {
            true => self.failed("the coordinator panicked; its log has the cause"),
            false => self.end("cancelled", None),
        }
    }
}
