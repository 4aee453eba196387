//! The coordinator's state, and its two ports.

mod access;
mod configs;
mod console;
mod http;
pub mod kubernetes;
mod outcomes;
mod peers;
mod queries;
mod queue;
pub mod succession;
mod system;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use arrow_flight::flight_service_server::FlightServiceServer;
use querycluster_config::{ClusterConfig, Verdict};
use querycluster_engine::{Engine, Services};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::body::Body;
use tower::ServiceExt;

pub use self::access::{Access, AdminLogin, Login};
use self::peers::Peers;
pub use self::queries::{QueryLog, RunningQuery, shortened};
pub use self::queue::{Capacity, Queue, Turn};
use crate::distributed::{Channels, Cluster, Demand, Membership};
use crate::flight::FlightSql;
use crate::serving::{Patience, Process};
use crate::tls::{Security, TlsFiles};

/// Room for the longest SQL, and for a ticket that holds a result.
const MAX_REQUEST_BYTES: usize = 8 << 20;

pub struct Coordinator {
    pub services: Services,
    pub access: watch::Sender<Access>,
    pub config: watch::Sender<Option<Served>>,
    pub verdict: watch::Sender<Option<Verdict>>,
    pub membership: watch::Sender<Membership>,
    pub queries: Arc<QueryLog>,
    pub queue: Queue,
    /// By user, so that each can look into a cluster that the others have filled.
    pub system_queues: Mutex<HashMap<String, Queue>>,
    pub peers: Peers,
    pub cluster: Cluster,
    demand: Demand,
    certificates: Certificates,
    /// Absent outside Kubernetes.
    revision: Option<String>,
    has_taken_over: AtomicBool,
    is_closed: AtomicBool,
}

pub struct Certificates {
    /// For calls to workers.
    pub internal: Option<TlsFiles>,
    /// `spec.tls`.
    pub for_clients: Option<TlsFiles>,
}

#[derive(Clone, PartialEq)]
pub struct Served {
    pub digest: String,
    pub config: Arc<ClusterConfig>,
}

impl Coordinator {
    pub fn new(
        engine: Engine,
        access: Access,
        certificates: Certificates,
        revision: Option<String>,
    ) -> Arc<Self> {
        let membership = watch::Sender::default();
        let queries = QueryLog::new(engine.node_name());
        let channels = Channels::on_this_runtime(certificates.internal.clone());
        let cluster = Cluster::new(membership.subscribe(), channels.clone(), revision.is_some());
        let (demand, peers) = (cluster.demand.clone(), Peers { list: watch::Sender::default(), channels });
        let system = system::Tables {
            membership: membership.subscribe(),
            queries: Arc::clone(&queries),
            peers: peers.clone(),
        };
        let services = Services {
            engine: Arc::new(engine),
            workers: Some(Arc::new(cluster.clone())),
            system: Some(Arc::new(system)),
        };
        let access = watch::Sender::new(access);
        Arc::new(Self {
            services,
            access,
            config: Default::default(),
            verdict: Default::default(),
            membership,
            queries,
            queue: Queue::default(),
            system_queues: Mutex::default(),
            peers,
            cluster,
            demand,
            certificates,
            revision,
            has_taken_over: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        })
    }

    /// The caller, and the config that they were checked against.
    pub fn authenticate(
        &self,
        headers: &::http::HeaderMap,
    ) -> Result<(Login, Option<Arc<ClusterConfig>>), &'static str> {
        let config = self.config.borrow().as_ref().map(|served| Arc::clone(&served.config));
        let users = config.as_ref().map_or(&[][..], |config| &config.users);
        let login = self.access.borrow().authenticate(headers, users)?;
        Ok((login, config))
    }

    /// Takes clients until `close`, and returns when their calls have ended.
    pub async fn serve(
        self: &Arc<Self>,
        process: &Process,
        flight: TcpListener,
        http: Option<TcpListener>,
        close: impl Future<Output = ()>,
    ) -> Result<()> {
        let Certificates { internal, for_clients } = &self.certificates;
        let security = for_clients
            .clone()
            .map_or(Security::Plain, |own| Security::ForClients { own, internal: internal.clone() });
        if let Some(listener) = http {
            let coordinator = Arc::clone(self);
            process.serve_http(
                listener,
                security.clone(),
                http::routes(Arc::clone(self), process.compute.clone()),
                move || coordinator.not_ready(),
            );
        }
        let coordinator = Arc::clone(self);
        tokio::spawn(self.demand.clone().keep_current(move || coordinator.queue.counts().1));
        let service = FlightServiceServer::new(FlightSql::new(Arc::clone(self)))
            .max_decoding_message_size(MAX_REQUEST_BYTES);
        let close = async {
            close.await;
            self.is_closed.store(true, Ordering::Relaxed);
        };
        process.serve_grpc(flight, security, service, Patience::WITH_CLIENTS, close).await
    }

    /// Never ends. Without the cluster's certificate nobody could be told from a peer, so nobody is served.
    pub async fn serve_peers(&self, process: &Process, listener: TcpListener) -> Result<()> {
        let Some(certificate) = self.certificates.internal.clone() else {
            return std::future::pending().await;
        };
        let service = peers::routes(Arc::clone(&self.queries)).into_service::<Body>();
        let service = service.map_response(|response| response.map(Body::new));
        let (security, never) = (Security::Mutual(certificate), std::future::pending());
        process.serve_grpc(listener, security, service, Patience::WITH_OWN_PROCESSES, never).await
    }

    /// Once it has taken over, workers play no part: without them a coordinator still answers what is
    /// local, and says what it is waiting for.
    fn not_ready(&self) -> Option<&'static str> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Some("stopping");
        }
        if self.access.borrow().roster.is_none() {
            return Some("the users have not been read yet");
        }
        let Certificates { internal, for_clients } = &self.certificates;
        if internal.iter().chain(for_clients).any(|files| files.identity().is_none()) {
            return Some("a certificate is missing or unusable; the log says why");
        }
        if self.config.borrow().is_none() {
            return Some("there is no valid config yet");
        }
        if let Some(revision) =
            self.revision.as_ref().filter(|_| !self.has_taken_over.load(Ordering::Relaxed))
        {
            let membership = self.membership.borrow();
            let lacks_workers = membership.requested > 0 && membership.members.is_empty();
            if succession::defers(revision, &self.peers.list.borrow(), lacks_workers) {
                return Some("an earlier revision serves until this one has a worker");
            }
            self.has_taken_over.store(true, Ordering::Relaxed);
        }
        None
    }
}
