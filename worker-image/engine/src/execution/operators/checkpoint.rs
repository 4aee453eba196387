//! Where a running query lets others have its thread, notices that it has been dropped, and has its memory checked.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::stand_in::{Part, stand_in};
use super::{Plan, Rows};
use crate::memory::{Buffer, QueryMemory, Running, SLICE_BYTES, compact_batch, used_bytes_of};

const TIME_SLICE: Duration = Duration::from_millis(10);

/// Collected rows are copied to be joined, grouped, split between partitions, encoded and sent.
const COPIES: usize = 5;

/// What the next operator does with small batches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reader {
    Streams,
    /// It may gather them until it has `batch_size` rows, and then copy them into one, all unreported.
    Collects,
}

pub(super) fn after(node: Plan, reader: Reader) -> Result<Plan> {
    stand_in(Arc::clone(&node), (after, reader), move |part| Ok(checked(part.execute(&node)?, &part, reader)))
}

/// An aggregate's batches are slices of one array, which would be spilled or sent whole with each of them.
pub(super) fn compacting(node: Plan, reader: Reader) -> Result<Plan> {
    stand_in(Arc::clone(&node), (compacting, reader), move |part| {
        Ok(checked(part.execute(&node)?.map(|batch| compact_batch(&batch?)).boxed(), &part, reader))
    })
}

pub(super) fn checked(rows: Rows, part: &Part, reader: Reader) -> Rows {
    let memory = QueryMemory::of(part.context.session_config());
    let collected = (reader == Reader::Collects).then(|| Collected {
        room: memory.buffer("a batch of very wide rows (lower datafusion.execution.batch_size)"),
        batch_size: part.batch_size(),
        recent: VecDeque::new(),
        rows: 0,
        bytes: 0,
    });
    let checkpoint =
        Checkpoint { rows, _running: memory.running(), memory, collected, yielded_at: Instant::now() };
    stream::try_unfold(checkpoint, Checkpoint::next).fuse().boxed()
}

struct Checkpoint {
    rows: Rows,
    memory: Arc<QueryMemory>,
    _running: Running,
    collected: Option<Collected>,
    yielded_at: Instant,
}

impl Checkpoint {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        if self.yielded_at.elapsed() > TIME_SLICE {
            tokio::task::yield_now().await;
            self.yielded_at = Instant::now();
        }
        let Some(batch) = self.rows.try_next().await? else { return Ok(None) };
        let bytes = batch.get_array_memory_size();
        self.memory.check(bytes).await?;
        if let Some(collected) = &mut self.collected
            && (collected.rows > 0 || collected.is_wide(batch.num_rows(), bytes))
        {
            collected.add(&batch).await?;
        }
        Ok(Some((batch, self)))
    }
}

/// The latest batches of wide rows, as many as the reader may be holding.
struct Collected {
    room: Buffer,
    batch_size: usize,
    /// The rows and bytes of each.
    recent: VecDeque<(usize, usize)>,
    rows: usize,
    bytes: usize,
}

impl Collected {
    fn is_wide(&self, rows: usize, bytes: usize) -> bool {
        bytes > rows * (SLICE_BYTES / self.batch_size)
    }

    async fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let (rows, bytes) = (batch.num_rows(), used_bytes_of(batch));
        if self.rows == 0 && !self.is_wide(rows, bytes) {
            return Ok(());
        }
        self.recent.push_back((rows, bytes));
        (self.rows, self.bytes) = (self.rows + rows, self.bytes + bytes);
        while let Some((rows, bytes)) =
            self.recent.pop_front_if(|(rows, _)| self.rows - *rows >= self.batch_size)
        {
            (self.rows, self.bytes) = (self.rows - rows, self.bytes - bytes);
        }
        // A full batch is passed on as it is.
        self.room.keep_room(if rows * 2 > self.batch_size { self.bytes } else { self.bytes * COPIES }).await
    }
}
