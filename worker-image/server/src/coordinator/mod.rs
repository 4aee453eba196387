//! The coordinator's state, and its two ports.

mod access;
mod configs;
mod http;
pub mod kubernetes;
mod queries;
mod system;

use std::sync::Arc;

use anyhow::Result;
use arrow_flight::flight_service_server::FlightServiceServer;
use querycluster_config::{ClusterConfig, Verdict};
use querycluster_engine::{Engine, Services};
use tokio::net::TcpListener;
use tokio::sync::watch;

pub use self::access::{ADMIN, Access};
pub use self::queries::{QueryLog, RunningQuery};
use crate::distributed::{Channels, Cluster, Membership};
use crate::flight::FlightSql;
use crate::serving::{Patience, Process};

/// Room for the longest SQL, and for a ticket that holds a result.
const MAX_REQUEST_BYTES: usize = 8 << 20;

pub struct Coordinator {
    pub services: Services,
    pub access: watch::Sender<Access>,
    pub config: watch::Sender<Option<Served>>,
    pub verdict: watch::Sender<Option<Verdict>>,
    pub membership: watch::Sender<Membership>,
    pub queries: Arc<QueryLog>,
}

#[derive(Clone, PartialEq)]
pub struct Served {
    pub digest: String,
    pub config: Arc<ClusterConfig>,
}

impl Coordinator {
    pub fn new(engine: Engine, access: Access, in_kubernetes: bool) -> Arc<Self> {
        let membership = watch::Sender::default();
        let queries = Arc::new(QueryLog::default());
        let services = Services {
            engine: Arc::new(engine),
            workers: Some(Arc::new(Cluster::new(
                membership.subscribe(),
                Channels::on_this_runtime(),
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
        })
    }

    pub async fn serve(
        self: &Arc<Self>,
        process: &Process,
        flight: TcpListener,
        http: Option<TcpListener>,
    ) -> Result<()> {
        if let Some(listener) = http {
            let coordinator = Arc::clone(self);
            process.serve_http(listener, http::routes(Arc::clone(self)), move || coordinator.not_ready());
        }
        let service = FlightServiceServer::new(FlightSql::new(Arc::clone(self)));
        process
            .serve_grpc(flight, service.max_decoding_message_size(MAX_REQUEST_BYTES), Patience::WITH_CLIENTS)
            .await
    }

    /// Workers play no part: without them a coordinator still answers what is local, and says what
    /// it is waiting for.
    fn not_ready(&self) -> Option<&'static str> {
        if *self.access.borrow() == Access::Unknown {
            return Some("the admin Secret has no token");
        }
        self.config.borrow().is_none().then_some("there is no valid config yet")
    }
}
