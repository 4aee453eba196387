//! How long a task lives on its worker, and its last message.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion_distributed::{
    ExecuteTaskRequest, MaybeEncoded, ProducerHead, SetPlanRequest, TaskKey, Worker, WorkerChannel,
};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use http::HeaderMap;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::task::AbortOnDropHandle;

/// Well within the ten minutes after which a worker forgets a task that nobody has asked for.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(120);
const METRICS_TIMEOUT: Duration = Duration::from_secs(1);
const EVICTION_INTERVAL: Duration = Duration::from_millis(100);

/// Sets the task again and again, with no plan. The worker refuses that, but only after it has looked the task up.
pub fn keep_alive(
    connect: impl Fn() -> Result<Box<dyn WorkerChannel>> + Send + 'static,
    headers: HeaderMap,
    task: &SetPlanRequest,
    context: Arc<TaskContext>,
) -> AbortOnDropHandle<Result<()>> {
    let (task_key, url) = (task.task_key, task.target_worker_url.clone());
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            tokio::time::sleep(KEEPALIVE_INTERVAL).await;
            let again = SetPlanRequest {
                task_key,
                task_count: 0,
                plan: MaybeEncoded::Encoded(Vec::new()),
                work_unit_feed_declarations: Vec::new(),
                target_worker_url: url.clone(),
                query_start_time_ns: 0,
            };
            let (mut client, nothing) = (connect()?, stream::empty().boxed());
            let _refusal = client
                .coordinator_channel(headers.clone(), again, nothing, Default::default(), &context)
                .await;
        }
    }))
}

/// datafusion-distributed stops listening to a query that fails or is cancelled, just before its tasks send
/// their metrics.
pub fn read_to_end<T: Send + 'static>(mut messages: BoxStream<'static, T>) -> UnboundedReceiverStream<T> {
    let (sender, receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let forward = async {
            while let Some(message) = messages.next().await {
                let _unread = sender.send(message);
            }
        };
        tokio::select! {
            () = forward => {}
            () = sender.closed().then(|()| tokio::time::sleep(METRICS_TIMEOUT)) => {}
        }
    });
    receiver.into()
}

/// datafusion-distributed's cache drops an ended task, with its memory and spill files, only on the next
/// access. So this keeps accessing it, by asking for a task that does not exist.
pub async fn evict_ended_tasks(worker: Worker) {
    let task_key = TaskKey { query_id: uuid::Uuid::nil(), stage_id: 0, task_number: 0 };
    loop {
        let nothing = ExecuteTaskRequest {
            task_key,
            target_partition_start: 0,
            target_partition_end: 0,
            producer_head: ProducerHead::None,
        };
        let _ = tokio::time::timeout(
            EVICTION_INTERVAL,
            worker.execute_task(nothing).then(|_| std::future::pending::<()>()),
        )
        .await;
    }
}
