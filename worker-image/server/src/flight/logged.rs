//! A script from its arrival to its last row: its turn, its time limit, and its entry in `system.queries`.

use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use futures::future::{OptionFuture, pending};
use querycluster_engine::{Job, Parameters};
use tokio::time::{Instant, sleep, sleep_until};
use tonic::Status;

use super::call::Call;
use super::status;
use crate::coordinator::{RunningQuery, Turn};

/// How long in all a query may keep its slot while its client does not read.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Logged {
    pub schema: SchemaRef,
    pub written: Option<u64>,
    rows: SendableRecordBatchStream,
    supervisor: Supervisor,
    turn: Option<Turn>,
    patience: Duration,
}

struct Supervisor {
    query: RunningQuery,
    deadline: Deadline,
}

pub(super) struct Deadline(Option<(Instant, querycluster_config::Duration)>);

impl Deadline {
    pub fn of(call: &Call) -> Self {
        Self(
            call.limits().query_timeout.and_then(|limit| Some((Instant::now().checked_add(limit.0)?, limit))),
        )
    }

    pub async fn bound<T>(&self, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let Some((deadline, limit)) = self.0 else { return work.await };
        tokio::select! {
            biased;
            () = sleep_until(deadline) => {
                Err(Status::deadline_exceeded(format!("the query did not end within limits.queryTimeout ({limit})")))
            }
            done = work => done,
        }
    }
}

impl Supervisor {
    /// A failure, a cancel or the time limit ends the query.
    async fn watch<T>(&self, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let done = tokio::select! {
            biased;
            () = self.query.cancel.cancelled() => Err(Status::cancelled("the query was cancelled by its id")),
            done = self.deadline.bound(work) => done,
        };
        done.inspect_err(|error| self.query.failed(error.message()))
    }
}

async fn slot(turn: Option<&Turn>) -> Result<(), Status> {
    OptionFuture::from(turn.map(Turn::slot)).await.unwrap_or(Ok(()))
}

impl Logged {
    pub async fn run(
        call: &Call,
        id: Option<String>,
        job: Job,
        sql: &str,
        parameters: &Parameters,
    ) -> Result<Self, Status> {
        let supervisor = Supervisor { query: call.start_query(id, sql), deadline: Deadline::of(call) };
        let start = async {
            let mut conversation = call
                .converse_traced(job, supervisor.query.trace.clone())
                .inspect_err(|_| supervisor.query.runs_with(&call.inherited_session()))?;
            supervisor.query.runs_with(conversation.session());
            let turn = call.join_queue(conversation.lane(sql).map_err(status)?)?;
            slot(turn.as_ref()).await?;
            supervisor.query.has_its_turn();
            let outcome = conversation.run(sql, parameters).await;
            // The script may have changed it.
            supervisor.query.runs_with(conversation.session());
            Ok((outcome.map_err(status)?, turn))
        };
        let (outcome, turn) = supervisor.watch(start).await?;
        supervisor
            .query
            .update(|record| record.placement = outcome.placement.map(|placement| placement.to_string()));
        let (schema, written, rows) = (outcome.rows.schema(), outcome.written, outcome.rows);
        Ok(Self { schema, written, rows, supervisor, turn, patience: PATIENCE })
    }

    pub async fn next(&mut self) -> Result<Option<RecordBatch>, Status> {
        let next = async {
            slot(self.turn.as_ref()).await?;
            self.rows.try_next().await.map_err(status)
        };
        let batch = self.supervisor.watch(next).await?;
        let query = &self.supervisor.query;
        match &batch {
            Some(batch) => {
                query.update(|record| record.rows += self.written.unwrap_or(batch.num_rows() as u64))
            }
            None => query.succeeded(),
        }
        Ok(batch)
    }

    /// A slow reader's query gives its slot to the next, and waits its turn again for more rows.
    pub async fn wait_for_client<T>(&mut self, sent: impl Future<Output = T>) -> Result<T, Status> {
        let (began, patience, turn) = (Instant::now(), self.patience, self.turn.as_ref());
        let paused = async {
            let Some(turn) = turn else { return pending().await };
            sleep(patience).await;
            turn.pause().await
        };
        let waiting = async {
            tokio::select! {
                biased;
                sent = sent => Ok(sent),
                displaced = paused => Err(displaced),
            }
        };
        let sent = self.supervisor.watch(waiting).await;
        self.patience = patience.saturating_sub(began.elapsed());
        sent
    }

    /// The caller wants no more rows, which is no cancel.
    pub fn has_given_enough(self) {
        self.supervisor.query.succeeded();
    }

    pub fn fail(&self, error: Status) -> Status {
        self.supervisor.query.failed(error.message());
        error
    }
}
