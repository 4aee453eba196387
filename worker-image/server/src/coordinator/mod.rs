//! The coordinator's state, and its two ports.

mod access;
mod configs;
mod http;
pub mod kubernetes;
mod queries;
mod queue;
mod system;

use std::sync::Arc;

use anyhow::Result;
use arrow_flight::flight_service_server::FlightServiceServer;
use querycluster_config::{ClusterConfig, Verdict};
use querycluster_engine::{Engine, Services};
use tokio::net::TcpListener;
use tokio::sync::watch;

pub use self::access::{Access, AdminLogin, Login};
pub use self::queries::{QueryLog, RunningQuery};
pub use self::queue::{Capacity, Queue, Turn};
use crate::distributed::{Channels, Cluster, Membership};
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
    /// Keeps a full cluster open to inspection.
    pub system_queue: Queue,
    certificates: Certificates,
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
    pub fn new(engine: Engine, access: Access, certificates: Certificates, in_kubernetes: bool) -> Arc<Self> {
        let membership = watch::Sender::default();
        let queries = Arc::new(QueryLog::default());
        let services = Services {
            engine: Arc::new(engine),
            workers: Some(Arc::new(Cluster::new(
                membership.subscribe(),
                Channels::on_this_runtime(certificates.internal.clone()),
                in_kubernetes,
            ))),
            system: Some(Arc::new(system::Tables {
                membership: membership.subscribe(),
                queries: Arc::clone(&queries),
            })),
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
            system_queue: Queue::default(),
            certificates,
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

    pub async fn serve(
        self: &Arc<Self>,
        process: &Process,
        flight: TcpListener,
        http: Option<TcpListener>,
    ) -> Result<()> {
        let Certificates { internal, for_clients } = &self.certificates;
        let security = for_clients
            .clone()
            .map_or(Security::Plain, |own| Security::ForClients { own, internal: internal.clone() });
        if let Some(listener) = http {
            let coordinator = Arc::clone(self);
            process.serve_http(listener, security.clone(), http::routes(Arc::clone(self)), move || {
                coordinator.not_ready()
            });
        }
        let service = FlightServiceServer::new(FlightSql::new(Arc::clone(self)));
        process
            .serve_grpc(
                flight,
                security,
                service.max_decoding_message_size(MAX_REQUEST_BYTES),
                Patience::WITH_CLIENTS,
            )
            .await
    }

    /// Workers play no part: without them a coordinator still answers what is local, and says what
    /// it is waiting for.
    fn not_ready(&self) -> Option<&'static str> {
        if self.access.borrow().roster.is_none() {
            return Some("the users have not been read yet");
        }
        let Certificates { internal, for_clients } = &self.certificates;
        if internal.iter().chain(for_clients).any(|files| files.identity().is_none()) {
            return Some("a certificate is missing or unusable; the log says why");
        }
        self.config.borrow().is_none().then_some("there is no valid config yet")
    }
}
