//! A quicker way to compute an operator's rows, which holds only for some inputs. From the first batch that it does not
//! hold for, DataFusion's operator takes over.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::common::Result;
use datafusion::physical_plan::metrics::{BaselineMetrics, Count, MetricBuilder, RecordOutput};
use futures::{StreamExt, TryStreamExt, stream};

use super::Rows;
use super::stand_in::Part;
use crate::memory::compact_batch;

pub(super) trait Shortcut: Send + 'static {
    /// The metric that counts the rows that it has read.
    const METRIC: &str;

    /// The output for the first so many rows. The others come again with the next batch. `None` gives up for good.
    fn apply(&mut self, batch: &RecordBatch) -> Result<Option<(RecordBatch, usize)>>;
}

type Operator = Box<dyn FnOnce(Rows) -> Result<Rows> + Send>;

/// `operator` gets the rows that the shortcut has left, if need be none.
pub(super) fn while_it_holds<S: Shortcut>(shortcut: S, rows: Rows, part: &Part, operator: Operator) -> Rows {
    let running = Running {
        shortcut,
        rows: rows.fuse().boxed(),
        left_over: None,
        operator,
        metrics: BaselineMetrics::new(&part.metrics, part.partition),
        read: MetricBuilder::new(&part.metrics).counter(S::METRIC, part.partition),
    };
    stream::try_unfold(Some(running), Running::next).try_flatten().boxed()
}

struct Running<S> {
    shortcut: S,
    rows: Rows,
    left_over: Option<RecordBatch>,
    operator: Operator,
    metrics: BaselineMetrics,
    read: Count,
}

impl<S: Shortcut> Running<S> {
    async fn next(running: Option<Self>) -> Result<Option<(Rows, Option<Self>)>> {
        let Some(mut this) = running else { return Ok(None) };
        while let Some(batch) = this.rows.try_next().await? {
            if batch.num_rows() == 0 {
                continue;
            }
            match this.add(batch)? {
                Some(output) if output.num_rows() == 0 => {}
                Some(output) => return Ok(Some((stream::iter([Ok(output)]).boxed(), Some(this)))),
                None => break,
            }
        }
        let rest = stream::iter(this.left_over.map(Ok)).chain(this.rows).boxed();
        Ok(Some(((this.operator)(rest)?, None)))
    }

    fn add(&mut self, mut batch: RecordBatch) -> Result<Option<RecordBatch>> {
        let _timer = self.metrics.elapsed_compute().timer();
        if let Some(earlier) = self.left_over.take() {
            batch = concat_batches(&batch.schema(), [&earlier, &batch])?;
        }
        let Some((output, read)) = self.shortcut.apply(&batch)? else {
            self.left_over = Some(batch);
            return Ok(None);
        };
        if read < batch.num_rows() {
            // A slice would keep the text of every batch before it.
            self.left_over = Some(compact_batch(&batch.slice(read, batch.num_rows() - read))?);
        }
        self.read.add(read);
        Ok(Some(output.record_output(&self.metrics)))
    }
}
