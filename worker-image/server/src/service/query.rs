//! A script from its arrival to its last row: its slot, its time limit, its cancelling and its entry in the history.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{SchemaRef, UInt64Type};
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use futures::future::pending;
use querycluster_config::Session;
use querycluster_engine::{
    Committing, ErrorKind, Ingest, Parameters, QueryError, QueryMemory, QueueKind, Script, SessionRequest,
};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::connection::{SpareSession, cancelled_by_client};
use super::deadline::Deadline;
use super::history::QueryHandle;
use super::queue::{Permit, Share};
use super::{RequestContext, Result};

/// How long in all a query may keep its slot while its client does not read.
const IDLE_ALLOWANCE: Duration = Duration::from_secs(1);

/// A query that is dropped before its last row counts as cancelled.
pub struct QueryStream {
    pub schema: SchemaRef,
    /// How many rows it wrote or changed, if it is a statement that does so.
    pub written: Option<u64>,
    rows: SendableRecordBatchStream,
    memory: Arc<QueryMemory>,
    supervisor: Supervisor,
    permit: Option<Permit>,
    idle_allowance: Duration,
    /// Kept only for a lasting connection.
    pub(super) session: Option<SpareSession>,
}

enum Work<'a> {
    Script(&'a Parameters),
    /// Its result is a summary: the first rows, and as `written` the number of all.
    Job(&'a Parameters, usize),
    Ingest(Ingest, SendableRecordBatchStream),
    CopyIn(&'a str, SendableRecordBatchStream),
}

struct Supervisor {
    query: QueryHandle,
    deadline: Deadline,
    committing: Committing,
    /// The client's own way to cancel it.
    cancel: CancellationToken,
}

impl Supervisor {
    /// A failure ends the query. So does a cancel or the time limit, unless it is committing a write.
    async fn watch<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let stopped = async {
            let why = tokio::select! {
                biased;
                () = self.query.cancel.cancelled() => ErrorKind::Cancelled.error("the query was cancelled by its id"),
                () = self.cancel.cancelled() => {
                    self.query.cancel.cancel();
                    cancelled_by_client()
                }
                late = self.deadline.passed() => late,
            };
            self.committing.can_stop().await;
            why
        };
        let done = tokio::select! {
            biased;
            why = stopped => Err(why),
            done = work => done,
        };
        done.inspect_err(|error| self.query.failed(&error.message))
    }
}

impl RequestContext {
    /// Waits for a slot, and runs the script up to the rows of its last statement. Without an `id`, it gets a new one.
    pub async fn run(
        &self,
        id: Option<String>,
        request: SessionRequest,
        sql: &str,
        parameters: &Parameters,
    ) -> Result<QueryStream> {
        self.start(id, request, sql, Work::Script(parameters)).await
    }

    /// Runs a script to its end. Gives the first rows of its last statement, and the number of all.
    pub(super) async fn summarize(
        &self,
        id: String,
        request: SessionRequest,
        sql: &str,
        parameters: &Parameters,
        preview_rows: usize,
    ) -> Result<(Option<RecordBatch>, u64)> {
        let mut rows = self.start(Some(id), request, sql, Work::Job(parameters, preview_rows)).await?;
        let summary = (rows.rows.try_next().await?, rows.written.unwrap_or_default());
        rows.supervisor.query.update(|row| row.rows = summary.1);
        rows.finish_early();
        Ok(summary)
    }

    /// Waits for a slot, and writes the rows to a table.
    pub async fn ingest(&self, ingest: Ingest, rows: SendableRecordBatchStream) -> Result<QueryStream> {
        let name = [ingest.catalog.as_deref(), ingest.schema.as_deref(), Some(&ingest.table)];
        let shown = format!("-- bulk ingest into {:?}", Vec::from_iter(name.into_iter().flatten()).join("."));
        self.start(None, self.request_for(&shown)?, &shown, Work::Ingest(ingest, rows)).await
    }

    pub(super) async fn copy_in(
        &self,
        sql: &str,
        table: &str,
        rows: SendableRecordBatchStream,
    ) -> Result<QueryStream> {
        self.start(None, self.request_for(sql)?, sql, Work::CopyIn(table, rows)).await
    }

    async fn start(
        &self,
        id: Option<String>,
        request: SessionRequest,
        sql: &str,
        work: Work<'_>,
    ) -> Result<QueryStream> {
        let (limits, share) = (&self.config.limits, Share::of(&self.config, request.profile.as_deref()));
        let supervisor = Supervisor {
            query: self.start_query(id, request.profile.clone(), sql),
            deadline: Deadline::from_now(&self.config, request.profile.as_deref(), self.timeout),
            cancel: self.cancel.clone(),
            committing: Committing::default(),
        };
        let (query, inherited) = (&supervisor.query, self.session_of(request.profile.as_deref()));
        let note_session = |session: &Session| self.note_session(query, session, &inherited);
        let start = async {
            let mut opened =
                self.open_traced(request, query.trace.clone()).inspect_err(|_| note_session(&inherited))?;
            let session = &mut opened.session;
            note_session(session.session());
            (session.committing, session.named_tables) =
                (supervisor.committing.clone(), query.tables.clone());
            let script =
                matches!(work, Work::Script(_) | Work::Job(..)).then(|| session.parse(sql)).transpose()?;
            let queue = script.as_ref().map_or(QueueKind::Queries, Script::queue);
            let permit = self.service.admission.join(queue, self.identity.caller.name(), share, limits)?;
            Permit::slot_if_any(permit.as_ref()).await?;
            query.started();
            let result = match work {
                Work::Script(parameters) => {
                    session.run_script(script.expect("it was parsed"), parameters).await
                }
                Work::Job(parameters, preview_rows) => {
                    let script = script.expect("it was parsed");
                    Box::pin(session.summarize_script(script, parameters, preview_rows)).await
                }
                Work::Ingest(ingest, rows) => Box::pin(session.ingest(ingest, rows)).await,
                Work::CopyIn(table, rows) => Box::pin(session.copy_in(table, rows)).await,
            };
            // The script may have changed it.
            note_session(session.session_as_run());
            let result = result.inspect(|_| self.keep_definitions(session));
            Ok((result?, permit, session.memory(), self.attachment.is_some().then_some(opened)))
        };
        let (result, permit, memory, session) = supervisor.watch(start).await?;
        query.update(|row| row.placement = result.placement.map(|placement| placement.to_string()));
        let (schema, written, rows) = (result.rows.schema(), result.written, result.rows);
        Ok(QueryStream {
            schema,
            written,
            rows,
            memory,
            supervisor,
            permit,
            idle_allowance: IDLE_ALLOWANCE,
            session,
        })
    }
}

impl QueryStream {
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let next = async {
            Permit::slot_if_any(self.permit.as_ref()).await?;
            Ok(self.rows.try_next().await?)
        };
        let batch = self.supervisor.watch(next).await?;
        let query = &self.supervisor.query;
        match &batch {
            Some(batch) => query.update(|row| row.rows += self.written.unwrap_or(batch.num_rows() as u64)),
            None => query.succeeded(),
        }
        Ok(batch)
    }

    /// Runs a statement that changes rows to its end, and gives their number.
    pub async fn count(&mut self) -> Result<u64> {
        let mut count = 0;
        while let Some(batch) = self.next().await? {
            let counts =
                batch.column_by_name("count").and_then(|column| column.as_primitive_opt::<UInt64Type>());
            count += counts.map_or(0, |counts| counts.iter().flatten().sum());
        }
        Ok(count)
    }

    /// Whether it is a statement that changes rows, files or a catalog.
    pub fn writes(&self) -> bool {
        self.session.as_ref().is_some_and(|spare| spare.session.has_written())
    }

    /// For a client that fetches it in parts, each of which it may cancel.
    pub fn cancel_on(&mut self, cancel: CancellationToken) {
        self.supervisor.cancel = cancel;
    }

    /// A client's own limit is for each of those parts.
    pub fn restart_timeout(&mut self, limit: Option<Duration>) {
        self.supervisor.deadline.restart_own(limit);
    }

    pub(super) fn into_session(self) -> Option<SpareSession> {
        self.session
    }

    /// A slow reader's query gives its slot to the next, and waits for one again before more rows.
    pub async fn wait_for_client<T>(&mut self, sent: impl Future<Output = T>) -> Result<T> {
        let (began, allowance, permit) = (Instant::now(), self.idle_allowance, self.permit.as_ref());
        let memory = &self.memory;
        let paused = async {
            let Some(permit) = permit else { return pending().await };
            sleep(allowance).await;
            permit.pause().await
        };
        let waiting = async {
            tokio::select! {
                biased;
                sent = sent => Ok(sent),
                displaced = paused => Err(displaced),
                stopped = memory.stopped() => Err(stopped.into()),
            }
        };
        let sent = self.supervisor.watch(waiting).await;
        self.idle_allowance = allowance.saturating_sub(began.elapsed());
        sent
    }

    /// The caller wants no more rows. The query counts as succeeded, not cancelled.
    pub fn finish_early(self) {
        self.supervisor.query.succeeded();
    }

    /// The same, for a caller that has used only so many of the rows that it was given.
    pub fn stop_at(self, rows: u64) {
        self.supervisor.query.update(|row| (row.rows, row.stopped_early) = (rows, true));
        self.finish_early();
    }

    /// Ends the query with an error that arose while its rows were being sent.
    pub fn fail(&self, error: impl Into<QueryError>) -> QueryError {
        let error = error.into();
        self.supervisor.query.failed(&error.message);
        error
    }
}
