//! What the history tells of a query.

use std::time::Duration;

use querycluster_config::Progress;
use serde::{Deserialize, Serialize};

use super::provenance::SessionEntry;
use crate::distributed::{Stage, Stall};
use crate::net::spans::Span;

/// A row of `system.queries`. Coordinators of different releases exchange and store it, so fields are only ever added.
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
    /// One for each time that a statement has started over.
    pub lost_workers: Vec<String>,
    /// The client's `x-request-id`.
    pub request_id: Option<String>,
    /// It had more than `rows`, which is all that the console asked for.
    pub stopped_early: bool,
    /// Absent before its first task, and if a row filter forbids counting.
    pub progress: Option<Progress>,
}

/// All that the console shows of one query. It is exchanged like its row.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryDetails {
    pub(super) query: QueryRow,
    pub(super) request_id: Option<String>,
    pub(super) session: Vec<SessionEntry>,
    pub(super) stages: Vec<Stage>,
    pub(super) stalls: Vec<Stall>,
    /// Its tasks have no figures, since those would show what a row filter hides.
    pub(super) hides_counts: bool,
}

impl QueryRow {
    pub fn attempts(&self) -> i64 {
        self.lost_workers.len() as i64 + 1
    }

    /// Without the SQL and the error, which not everyone who reads traces may see.
    pub(super) fn describe_in(&self, span: &Span) {
        span.set("db.system.name", || "querycluster");
        span.set("db.response.returned_rows", || self.rows as i64);
        span.set("user.name", || self.user.clone());
        span.set("querycluster.query_id", || self.id.clone());
        span.set("querycluster.state", || self.state.clone());
        span.set("querycluster.placement", || self.placement.clone().unwrap_or_default());
        span.set("querycluster.attempts", || self.attempts());
        if self.state == "failed" {
            span.fail();
        }
    }
}
