//! Makes slow operators cancellable. DataFusion joins a whole batch to all of the other side without yielding, which
//! can take hours. So such an operator gets its input in slices that take about `TIME_SLICE` each.

use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::Rows;

const MIN_SLICE_ROWS: usize = 1;
const TIME_SLICE: Duration = Duration::from_millis(100);

pub(super) fn paced(batches: Rows) -> Rows {
    let pacer =
        Pacer { batches, rest: None, slice_rows: MIN_SLICE_ROWS, last: None, yielded_at: Instant::now() };
    stream::try_unfold(pacer, Pacer::next).boxed()
}

struct Pacer {
    batches: Rows,
    rest: Option<RecordBatch>,
    slice_rows: usize,
    /// When the last slice was handed over, and its rows.
    last: Option<(Instant, usize)>,
    yielded_at: Instant,
}

impl Pacer {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        if let Some((handed_over_at, rows)) = self.last {
            self.slice_rows = next_slice_rows(rows, handed_over_at.elapsed());
        }
        if self.yielded_at.elapsed() > TIME_SLICE {
            tokio::task::yield_now().await;
            self.yielded_at = Instant::now();
        }
        let batch = match self.rest.take() {
            Some(rest) => Some(rest),
            None => self.batches.try_next().await?,
        };
        let Some(batch) = batch else { return Ok(None) };
        let (all, rows) = (batch.num_rows(), batch.num_rows().min(self.slice_rows));
        self.rest = (rows < all).then(|| batch.slice(rows, all - rows));
        self.last = Some((Instant::now(), rows));
        Ok(Some((if rows < all { batch.slice(0, rows) } else { batch }, self)))
    }
}

/// As many rows as would take `TIME_SLICE`, at the rate of the last slice.
fn next_slice_rows(last_rows: usize, took: Duration) -> usize {
    ((last_rows as f64 * TIME_SLICE.div_duration_f64(took)) as usize).max(MIN_SLICE_ROWS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_is_sized_to_take_a_moment() {
        assert_eq!(next_slice_rows(100, TIME_SLICE / 4), 400);
        assert_eq!(next_slice_rows(100, TIME_SLICE * 4), 25);
        assert_eq!(next_slice_rows(100, TIME_SLICE * 1000), MIN_SLICE_ROWS);
        assert_eq!(next_slice_rows(0, Duration::ZERO), MIN_SLICE_ROWS);
    }
}
