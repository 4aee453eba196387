//! Connections to workers. The engine's own have no time limits, and its errors name no worker.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::HeaderMap;
use tokio::runtime::Handle;
use tonic::transport::{Channel, Endpoint};
use url::Url;

use super::Member;
use crate::serving::{MAX_HEADER_BYTES, PING_INTERVAL, PING_TIMEOUT};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEP_UNUSED: Duration = Duration::from_secs(300);
const WORKER_PREFIX: &str = "worker ";

/// One connection to each worker, shared by all queries.
#[derive(Clone)]
pub struct Channels {
    network: Handle,
    open: Arc<Mutex<HashMap<Url, (Channel, Instant)>>>,
}

impl Channels {
    /// The connections will be driven by the runtime that calls this.
    pub fn on_this_runtime() -> Self {
        Self { network: Handle::current(), open: Arc::default() }
    }

    fn channel(&self, url: &Url, member: &Member) -> Result<Channel> {
        let mut open = self.open.lock().expect("no panic while locked");
        if let Some((channel, used)) = open.get_mut(url) {
            *used = Instant::now();
            return Ok(channel.clone());
        }
        open.retain(|_, (_, used)| used.elapsed() < KEEP_UNUSED);
        let endpoint = Endpoint::from_shared(format!("http://{}", member.address))
            .map_err(|error| exec_datafusion_err!("worker {member} has a bad address: {error}"))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .http2_max_header_list_size(MAX_HEADER_BYTES);
        let _on_network = self.network.enter();
        Ok(open.entry(url.clone()).or_insert((endpoint.connect_lazy(), Instant::now())).0.clone())
    }
}

#[async_trait]
impl ChannelResolver for Channels {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let member = Member::at(url);
        let client = create_worker_client(BoxCloneSyncChannel::new(self.channel(url, &member)?));
        Ok(Box::new(Named { client, member }))
    }
}

/// A client whose errors say which worker they came from.
struct Named {
    client: Box<dyn WorkerChannel>,
    member: Member,
}

impl Named {
    fn blame(&self) -> impl Fn(DataFusionError) -> DataFusionError + Send + use<> {
        let member = self.member.clone();
        move |error| match &error {
            DataFusionError::External(cause) if cause.is::<tonic::Status>() => {
                exec_datafusion_err!(
                    "{WORKER_PREFIX}{member} cannot be reached, or stopped answering: {}",
                    root_cause(cause.as_ref())
                )
            }
            // This worker only passes on what another one did.
            _ if error.to_string().contains(WORKER_PREFIX) => error,
            _ => error.context(format!("on {WORKER_PREFIX}{member}")),
        }
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    root.downcast_ref::<tonic::Status>()
        .map_or_else(|| root.to_string(), |status| status.message().to_owned())
}

#[async_trait]
impl WorkerChannel for Named {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        plan: SetPlanRequest,
        to_worker: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let opened = self.client.coordinator_channel(headers, plan, to_worker, metrics, context).await;
        Ok(opened.map_err(self.blame())?.map_err(self.blame()).boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        let partitions =
            self.client.execute_task(headers, request, metrics, context).await.map_err(self.blame())?;
        Ok(partitions.into_iter().map(|rows| rows.map_err(self.blame()).boxed()).collect())
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.client.get_worker_info(request).await.map_err(self.blame())
    }
}
