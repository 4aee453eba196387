//! Starts a planned query where it belongs, and starts a read over if it loses a worker.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};
use querycluster_config::Duration;

use super::{PlacedQuery, Placement, Purpose, Query, Workers, prepare_plan};
use crate::common::error::ErrorKind;
use crate::io::storage::pin_files;
use crate::memory::QueryMemory;

/// A result is held back until it ends or has this size, so that a small one can always start over.
const HELD_BYTES: usize = 4 << 20;

pub(crate) struct Runner {
    pub workers: Option<Arc<dyn Workers>>,
    pub worker_wait_timeout: Duration,
    pub retries: usize,
}

impl Runner {
    /// Every query that runs comes through here: it is placed, and has its workers.
    pub async fn place(&self, query: &Query) -> Result<PlacedQuery> {
        loop {
            let mut placed = query.place(self.workers.as_deref()).await?;
            let Some(lease) = &placed.lease else {
                pin_files(&placed.plan, query.state.config());
                placed.plan = prepare_plan(placed.plan, |_| false)?;
                return Ok(placed);
            };
            if lease.gather(self.worker_wait_timeout).await? {
                return Ok(placed);
            }
        }
    }

    /// Gives the error back unless the statement may run again.
    pub fn allow_retry(&self, error: DataFusionError) -> Result<()> {
        match &self.workers {
            Some(workers) => workers.allow_retry(error, self.retries),
            None => Err(error),
        }
    }

    pub async fn read(
        self,
        query: Query,
        purpose: Purpose,
    ) -> Result<(SendableRecordBatchStream, Placement)> {
        let (rows, placement) = self.execute(&query).await?;
        if purpose != Purpose::Result || matches!(placement, Placement::Local(_)) {
            return Ok((rows, placement));
        }
        let schema = rows.schema();
        let rows = stream::once(self.hold_back(query, rows)).try_flatten();
        Ok((Box::pin(RecordBatchStreamAdapter::new(schema, rows)), placement))
    }

    async fn execute(&self, query: &Query) -> Result<(SendableRecordBatchStream, Placement)> {
        let placed = self.place(query).await?;
        Ok((self.start(query, &placed)?, placed.placement))
    }

    pub(super) fn start(&self, query: &Query, placed: &PlacedQuery) -> Result<SendableRecordBatchStream> {
        let PlacedQuery { placement, plan, context, may_count, .. } = placed;
        let workers = self.workers.as_ref().filter(|_| matches!(placement, Placement::Local(_)));
        let plan = workers.iter().fold(Arc::clone(plan), |plan, workers| workers.measured(plan));
        let note = workers.map(|workers| workers.note_local(&plan, *may_count));
        let rows = execute_stream(plan, Arc::clone(context))?;
        let schema = rows.schema();
        let rows = rows.take(batches_to_read(&query.logical)).inspect(move |_| {
            let _while_open = &note;
        });
        let rows = Box::pin(RecordBatchStreamAdapter::new(schema, rows));
        Ok(QueryMemory::of(query.state.config()).stoppable(rows))
    }

    async fn hold_back(
        self,
        mut query: Query,
        rows: SendableRecordBatchStream,
    ) -> Result<impl futures::Stream<Item = Result<RecordBatch>>> {
        let (most_bytes, mut rows) = (if self.retries == 0 { 0 } else { HELD_BYTES }, rows.fuse());
        loop {
            match first_batches(&mut rows, most_bytes).await {
                Ok(held) => return Ok(stream::iter(held).map(Ok).chain(rows.map_err(note_rows_sent))),
                Err(error) => self.allow_retry(error)?,
            }
            drop(rows);
            // Operators keep what they have computed, so the plan cannot run twice.
            query = Query::plan(query.state, &query.spec, query.logical, Purpose::Result).await?;
            rows = self.execute(&query).await?.0.fuse();
        }
    }
}

/// Once an INSERT has given its count it has taken effect, so no later error may start it over.
pub(crate) fn batches_to_read(plan: &LogicalPlan) -> usize {
    if matches!(plan, LogicalPlan::Dml(_)) { 1 } else { usize::MAX }
}

async fn first_batches(
    rows: &mut stream::Fuse<SendableRecordBatchStream>,
    most_bytes: usize,
) -> Result<Vec<RecordBatch>> {
    let (mut batches, mut bytes) = (Vec::new(), 0);
    while bytes <= most_bytes
        && let Some(batch) = rows.try_next().await?
    {
        if batch.num_rows() > 0 {
            bytes += get_record_batch_memory_size(&batch).max(batch.num_rows());
            batches.push(batch);
        }
    }
    Ok(batches)
}

fn note_rows_sent(error: DataFusionError) -> DataFusionError {
    match ErrorKind::of(&error) {
        ErrorKind::WorkerLost => error.context(
            "the result is incomplete, so discard its rows; this statement changes nothing, and is safe to retry",
        ),
        _ => error,
    }
}
