//! Connections to workers. The engine's own have no time limits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use datafusion::common::{Result, exec_datafusion_err};
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{GetWorkerInfoRequest, WorkerChannel};
use tokio::runtime::Handle;
use tonic::transport::{Channel, Endpoint};

use super::Member;
use crate::serving::MAX_HEADER_BYTES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(8);
const KEEP_UNUSED: Duration = Duration::from_secs(300);
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
/// HTTP/2's largest. With less, a few streams whose readers pause would stall every other query.
const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;

/// One connection to each worker, shared by all queries.
#[derive(Clone)]
pub struct Channels {
    network: Handle,
    open: Arc<Mutex<HashMap<String, (Channel, Instant)>>>,
}

impl Channels {
    /// The connections will be driven by the runtime that calls this.
    pub fn on_this_runtime() -> Self {
        Self { network: Handle::current(), open: Arc::default() }
    }

    /// A worker that does not answer pings takes ten seconds to say no.
    pub async fn answers(&self, member: &Member) -> bool {
        let ask = async { self.client(member)?.get_worker_info(GetWorkerInfoRequest {}).await };
        ask.await.is_ok()
    }

    pub(super) fn client(&self, member: &Member) -> Result<Box<dyn WorkerChannel>> {
        Ok(create_worker_client(BoxCloneSyncChannel::new(self.channel(member)?)))
    }

    fn channel(&self, member: &Member) -> Result<Channel> {
        let mut open = self.open.lock().expect("no panic while locked");
        if let Some((channel, used)) = open.get_mut(&member.address) {
            *used = Instant::now();
            return Ok(channel.clone());
        }
        open.retain(|_, (_, used)| used.elapsed() < KEEP_UNUSED);
        let endpoint = Endpoint::from_shared(format!("http://{}", member.address))
            .map_err(|error| exec_datafusion_err!("worker {member} has a bad address: {error}"))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .http2_max_header_list_size(MAX_HEADER_BYTES);
        let _on_network = self.network.enter();
        Ok(open.entry(member.address.clone()).or_insert((endpoint.connect_lazy(), Instant::now())).0.clone())
    }
}
