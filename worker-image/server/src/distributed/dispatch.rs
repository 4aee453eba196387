//! One query's calls to workers.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    MaybeEncoded, ProducerHead, SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use http::HeaderMap;
use querycluster_engine::Around;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use url::Url;
use uuid::Uuid;

use super::crew::Crew;
use super::subqueries::Subqueries;
use super::{Channels, Member, Plan, Trace};

/// Well within the ten minutes after which a worker forgets a task that nobody has asked for.
const REMINDER_INTERVAL: Duration = Duration::from_secs(120);
const WAIT_FOR_FIGURES: Duration = Duration::from_secs(1);
const ON_WORKER: &str = "on worker ";
const LOST: &str = " cannot be reached, or stopped answering";

#[derive(Clone)]
pub(super) struct Dispatch {
    channels: Channels,
    subqueries: Arc<HashMap<Uuid, Subqueries>>,
    /// Absent on a worker.
    errand: Option<Errand>,
    failure: watch::Sender<Option<Arc<DataFusionError>>>,
}

/// The coordinator's stake in the tasks that it sends.
#[derive(Clone)]
pub(super) struct Errand {
    pub crew: Crew,
    pub trace: Trace,
    pub may_count: bool,
}

impl Dispatch {
    pub fn new(channels: Channels) -> Self {
        Self { channels, subqueries: Arc::default(), errand: None, failure: watch::Sender::default() }
    }

    pub fn for_query(self, subqueries: HashMap<Uuid, Subqueries>, errand: Errand) -> Self {
        Self { subqueries: Arc::new(subqueries), errand: Some(errand), ..self }
    }

    /// The plan, failing as soon as any of its tasks is lost. The engine notices only when that
    /// task's rows are needed, which may be much later.
    pub fn watching(&self, plan: Plan) -> Plan {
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
        Arc::new(Around { runs: Arc::clone(&plan), shows: plan, change: Box::new(change) })
    }
}

/// The member, as it displays, that the error says was lost. Text is all that crosses from worker to worker.
pub(super) fn lost_member(error: &DataFusionError) -> Option<String> {
    let text = error.to_string();
    Some(text.split_once(LOST)?.0.rsplit_once("worker ")?.1.to_owned())
}

#[async_trait]
impl ChannelResolver for Dispatch {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        Ok(Box::new(Client { dispatch: self.clone(), member: Member::at(url) }))
    }
}

#[derive(Clone)]
struct Client {
    dispatch: Dispatch,
    member: Member,
}

impl Client {
    fn connect(&self) -> Result<Box<dyn WorkerChannel>> {
        self.dispatch.channels.client(&self.member)
    }

    /// The engine's errors name no worker.
    fn blame(&self) -> impl Fn(DataFusionError) -> DataFusionError + Send + use<> {
        let member = self.member.clone();
        move |error| match &error {
            DataFusionError::External(cause) if cause.is::<tonic::Status>() => {
                exec_datafusion_err!("worker {member}{LOST}: {}", root_cause(cause.as_ref()))
            }
            // This worker only passes on what another one did.
            _ if error.to_string().contains(ON_WORKER) || lost_member(&error).is_some() => error,
            _ => error.context(format!("{ON_WORKER}{member}")),
        }
    }

    fn fail_query(&self) -> impl Fn(DataFusionError) -> DataFusionError + Send + use<> {
        let (blame, failure) = (self.blame(), self.dispatch.failure.clone());
        move |error| {
            let error = Arc::new(blame(error));
            failure.send_modify(|first| *first = first.take().or(Some(Arc::clone(&error))));
            DataFusionError::Shared(error)
        }
    }

    /// Sets the task again, with no plan. The worker refuses that, but only after it has looked the task up.
    fn remind(
        &self,
        headers: HeaderMap,
        task: &SetPlanRequest,
        context: Arc<TaskContext>,
    ) -> AbortOnDropHandle<Result<()>> {
        let (this, task_key, url) = (self.clone(), task.task_key, task.target_worker_url.clone());
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(REMINDER_INTERVAL).await;
                let again = SetPlanRequest {
                    task_key,
                    task_count: 0,
                    plan: MaybeEncoded::Encoded(Vec::new()),
                    work_unit_feed_declarations: Vec::new(),
                    target_worker_url: url.clone(),
                    query_start_time_ns: 0,
                };
                let (mut client, nothing) = (this.connect()?, stream::empty().boxed());
                let _refusal = client
                    .coordinator_channel(headers.clone(), again, nothing, Default::default(), &context)
                    .await;
            }
        }))
    }
}

/// The engine stops listening to a query that fails or is cancelled, just before its tasks send their figures.
fn heard_out<T: Send + 'static>(mut messages: BoxStream<'static, T>) -> UnboundedReceiverStream<T> {
    let (sender, receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let forward = async {
            while let Some(message) = messages.next().await {
                let _unheard = sender.send(message);
            }
        };
        tokio::select! {
            () = forward => {}
            () = sender.closed().then(|()| tokio::time::sleep(WAIT_FOR_FIGURES)) => {}
        }
    });
    receiver.into()
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    root.downcast_ref::<tonic::Status>()
        .map_or_else(|| root.to_string(), |status| status.message().to_owned())
}

#[async_trait]
impl WorkerChannel for Client {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        mut task: SetPlanRequest,
        to_worker: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        if let (MaybeEncoded::Decoded(plan), Some(subqueries)) =
            (&mut task.plan, self.dispatch.subqueries.get(&task.task_key.query_id))
        {
            *plan = subqueries.bind(Arc::clone(plan)).map_err(self.fail_query())?;
        }
        let (key, errand) = (task.task_key, self.dispatch.errand.as_ref());
        if let (MaybeEncoded::Decoded(plan), Some(errand)) = (&task.plan, errand) {
            errand.trace.task_sent(key, plan, &self.member.name);
        }
        let reminder = self.remind(headers.clone(), &task, Arc::clone(context));
        let opened = self.connect()?.coordinator_channel(headers, task, to_worker, metrics, context).await;
        let messages = opened.map_err(self.fail_query())?.map_err(self.fail_query());
        errand.inspect(|errand| errand.crew.task_arrived());
        let counts = errand.filter(|errand| errand.may_count).map(|errand| errand.trace.clone());
        let messages = messages.inspect(move |message| {
            if let (Ok(WorkerToCoordinatorMsg::TaskMetrics(metrics)), Some(trace)) = (message, &counts) {
                trace.task_ended(key, &metrics.pre_order_plan_metrics);
            }
        });
        Ok(heard_out(messages.boxed())
            .inspect(move |_| {
                let _while_open = &reminder;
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
                streams.map_err(self.blame())?.into_iter().map(|rows| rows.map_err(self.blame()).boxed()),
            );
        }
        Ok(partitions)
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.connect()?.get_worker_info(request).await.map_err(self.blame())
    }
}
