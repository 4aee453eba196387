//! One query's calls to workers.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    MaybeEncoded, ProducerHead, SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::future::OptionFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http::HeaderMap;
use querycluster_engine::MapStreamExec;
use tokio::sync::watch;
use url::Url;
use uuid::Uuid;

use super::lease::Lease;
use super::polling::Polling;
use super::progress::{Reading, TaskId, without_usage};
use super::repairs::subqueries::Subqueries;
use super::repairs::tasks::{keep_alive, read_to_end};
use super::task_error::{self, Loss};
use super::{Channels, Member, Plan, Trace, below_head};

#[derive(Clone)]
pub(super) struct Dispatcher {
    channels: Channels,
    subqueries: Arc<HashMap<Uuid, Subqueries>>,
    /// Absent on a worker.
    progress: Option<TaskProgress>,
    failure: watch::Sender<Option<Arc<DataFusionError>>>,
}

/// Where the coordinator notes the progress of the tasks that it sends.
#[derive(Clone)]
pub(super) struct TaskProgress {
    pub lease: Lease,
    pub trace: Trace,
    pub polling: Polling,
    pub may_count: bool,
    pub may_retry: bool,
}

impl Dispatcher {
    pub fn new(channels: Channels) -> Self {
        Self { channels, subqueries: Arc::default(), progress: None, failure: watch::Sender::default() }
    }

    pub fn for_query(self, subqueries: HashMap<Uuid, Subqueries>, progress: TaskProgress) -> Self {
        Self { subqueries: Arc::new(subqueries), progress: Some(progress), ..self }
    }

    /// The plan, failing as soon as any of its tasks is lost. datafusion-distributed notices only when that
    /// task's rows are needed, which may be much later.
    pub fn fail_on_task_loss(&self, plan: Plan) -> Plan {
        let failure = self.failure.clone();
        let change = move |rows: SendableRecordBatchStream| {
            let next = |(mut rows, failure): (SendableRecordBatchStream, watch::Sender<Option<_>>)| async move {
                let mut watcher = failure.subscribe();
                let batch = tokio::select! {
                    batch = rows.try_next() => batch?,
                    Ok(failed) = watcher.wait_for(Option::is_some) => {
                        return Err(DataFusionError::Shared(failed.clone().expect("it was waited for")));
                    }
                };
                Ok(batch.map(|batch| (batch, (rows, failure))))
            };
            stream::try_unfold((rows, failure.clone()), next).boxed()
        };
        Arc::new(MapStreamExec { runs: Arc::clone(&plan), shows: plan, change: Box::new(change) })
    }
}

#[async_trait]
impl ChannelResolver for Dispatcher {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        Ok(Box::new(Client { dispatcher: self.clone(), member: Member::at(url) }))
    }
}

#[derive(Clone)]
struct Client {
    dispatcher: Dispatcher,
    member: Member,
}

impl Client {
    fn connect(&self) -> Result<Box<dyn WorkerChannel>> {
        self.dispatcher.channels.client(&self.member)
    }

    fn with_worker(&self) -> impl Fn(DataFusionError) -> DataFusionError + Send + use<> {
        let member = self.member.clone();
        move |error| task_error::received(error, &member)
    }

    fn fail_query(&self) -> impl Fn(DataFusionError) -> DataFusionError + Send + use<> {
        let (with_worker, failure) = (self.with_worker(), self.dispatcher.failure.clone());
        move |error| {
            let error = Arc::new(with_worker(error));
            failure.send_modify(|first| *first = first.take().or(Some(Arc::clone(&error))));
            DataFusionError::Shared(error)
        }
    }
}

#[async_trait]
impl WorkerChannel for Client {
    async fn coordinator_channel(
        &mut self,
        mut headers: HeaderMap,
        mut task: SetPlanRequest,
        to_worker: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let (id, progress) = (TaskId::of(task.task_key), self.dispatcher.progress.as_ref());
        id.send(&mut headers);
        let mut followed = None;
        if let (MaybeEncoded::Decoded(plan), Some(progress)) = (&task.plan, progress) {
            let (body, poller) =
                (below_head(plan).unwrap_or(plan), progress.polling.follow(&id.plan, &self.member));
            followed =
                Some((progress.trace.task_sent(id, body, &self.member.name, progress.may_count), poller));
        }
        if let (MaybeEncoded::Decoded(plan), Some(subqueries)) =
            (&mut task.plan, self.dispatcher.subqueries.get(&task.task_key.query_id))
        {
            *plan = subqueries.bind(Arc::clone(plan)).map_err(self.fail_query())?;
        }
        let this = self.clone();
        let keepalive = keep_alive(move || this.connect(), headers.clone(), &task, Arc::clone(context));
        let mut channel = self.connect()?;
        // Nothing has been done yet, so starting over costs less than waiting for the connection to time out.
        let silenced = progress
            .filter(|progress| progress.may_retry)
            .map(|progress| progress.lease.silenced(&self.member));
        let opened = tokio::select! {
            biased;
            opened = channel.coordinator_channel(headers, task, to_worker, metrics, context) => opened,
            Some(()) = OptionFuture::from(silenced) => {
                Err(task_error::encode(task_error::lost(&self.member, Loss::Silent, "its heartbeats have stopped")))
            }
        };
        let messages = opened.map_err(self.fail_query())?.map_err(self.fail_query());
        progress.inspect(|progress| progress.lease.task_arrived(&self.member));
        let counts = progress.filter(|progress| progress.may_count).map(|progress| progress.trace.clone());
        let messages = messages.map_ok(move |mut message| {
            if let WorkerToCoordinatorMsg::TaskMetrics(metrics) = &mut message {
                let (nodes, followed) = (&mut metrics.pre_order_plan_metrics, followed.take());
                if let (Some(trace), Some((task, _)), Some(reading)) =
                    (&counts, &followed, Reading::of(nodes))
                {
                    trace.task_reported(&task.id, reading);
                }
                nodes.iter_mut().for_each(|node| *node = without_usage(node));
            }
            message
        });
        Ok(read_to_end(messages.boxed())
            .inspect(move |_| {
                let _while_open = &keepalive;
            })
            .boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        let ExecuteTaskRequest {
            task_key,
            target_partition_start: first,
            target_partition_end: end,
            producer_head,
        } = request;
        // The partitions of one call share a buffer. A merge of sorted ones may need the next row of
        // one while the others have filled it, so those get a call each.
        let step = if let ProducerHead::None = producer_head { 1 } else { (end - first).max(1) };
        let mut partitions = Vec::new();
        for start in (first..end).step_by(step) {
            let request = ExecuteTaskRequest {
                task_key,
                target_partition_start: start,
                target_partition_end: start + step,
                producer_head: producer_head.clone(),
            };
            let streams =
                self.connect()?.execute_task(headers.clone(), request, metrics.clone(), context).await;
            partitions.extend(
                streams
                    .map_err(self.with_worker())?
                    .into_iter()
                    .map(|rows| rows.map_err(self.with_worker()).boxed()),
            );
        }
        Ok(partitions)
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.connect()?.get_worker_info(request).await.map_err(self.with_worker())
    }
}
