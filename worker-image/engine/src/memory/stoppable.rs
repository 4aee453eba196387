//! A stopped query must free its memory even while nobody reads its rows.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::task::AtomicWaker;
use futures::{StreamExt, stream};

use super::query::stopped;
use super::{QueryMemory, used_bytes_of};

/// A batch is copied as it is encoded, and a few wait to be sent.
const BATCHES_IN_FLIGHT: usize = 6;

impl QueryMemory {
    /// For rows that leave the process. They are dropped as soon as the query is stopped, and end with that error.
    pub fn stoppable(self: &Arc<Self>, rows: SendableRecordBatchStream) -> SendableRecordBatchStream {
        let (schema, waker) = (rows.schema(), Arc::new(AtomicWaker::new()));
        let open = Arc::new(Mutex::new(Some((rows, self.buffer("a result"), self.running()))));
        let dropper = SpawnedTask::spawn({
            let (query, open, waker) = (Arc::clone(self), Arc::downgrade(&open), Arc::clone(&waker));
            async move {
                query.stopped().await;
                open.upgrade().map(|open| open.lock().unwrap_or_else(PoisonError::into_inner).take());
                waker.wake();
            }
        });
        let (query, mut has_ended) = (Arc::clone(self), false);
        let rows = stream::poll_fn(move |context| {
            let _while_open = &dropper;
            waker.register(context.waker());
            let mut open = open.lock().unwrap_or_else(PoisonError::into_inner);
            let Some((rows, in_flight, _)) = open.as_mut() else {
                let was_over = std::mem::replace(&mut has_ended, true);
                return Poll::Ready((!was_over).then(|| Err(stopped())));
            };
            let next = std::task::ready!(rows.poll_next_unpin(context));
            match &next {
                Some(Ok(batch)) => {
                    let bytes = used_bytes_of(batch);
                    in_flight.resize(bytes * BATCHES_IN_FLIGHT);
                    query.note(bytes);
                }
                Some(Err(_)) => {}
                None => (*open, has_ended) = (None, true),
            }
            Poll::Ready(next)
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, rows))
    }
}
