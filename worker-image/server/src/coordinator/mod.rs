//! The coordinator process: its ports, its readiness, and what it learns from Kubernetes for the query service.

mod catalogs;
mod configs;
pub mod handover;
mod http;
mod issuer;
pub mod kubernetes;
mod peers;
mod postgres_port;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use querycluster_config::{Problem, Verdict};
use querycluster_engine::Engine;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tower::ServiceExt;

use self::peers::Peers;
pub use self::postgres_port::PostgresPort;
use crate::distributed::{Channels, Cluster, Membership};
use crate::net::serving::{PingTimeout, Process};
use crate::net::tls::{Security, TlsFiles};
use crate::protocols::flight::FlightSql;
use crate::protocols::postgres::PostgresServer;
use crate::service::{Access, QueryService, keep_archive};

pub struct Coordinator {
    pub service: Arc<QueryService>,
    pub verdict: watch::Sender<Option<Verdict>>,
    pub catalog_problems: watch::Sender<Option<Vec<Problem>>>,
    pub membership: watch::Sender<Membership>,
    pub peers: Peers,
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

impl Coordinator {
    pub fn new(
        engine: Engine,
        access: Access,
        certificates: Certificates,
        revision: Option<String>,
    ) -> Arc<Self> {
        let membership = watch::Sender::default();
        let channels = Channels::on_this_runtime(certificates.internal.clone());
        let cluster = Cluster::new(membership.subscribe(), channels.clone(), revision.is_some());
        let peers = Peers::new(channels);
        Arc::new(Self {
            service: QueryService::new(engine, access, cluster, Arc::new(peers.clone())),
            verdict: Default::default(),
            catalog_problems: Default::default(),
            membership,
            peers,
            certificates,
            revision,
            has_taken_over: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        })
    }

    /// Takes clients until `close`, and returns when their calls have ended.
    pub async fn serve(
        self: &Arc<Self>,
        process: &Process,
        flight: TcpListener,
        http: Option<TcpListener>,
        postgres_port: PostgresPort,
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
        tokio::spawn(
            self.service
                .cluster
                .demand
                .clone()
                .keep_current(move || coordinator.service.admission.counts().1),
        );
        tokio::spawn(issuer::keep_keys_fresh(Arc::clone(&self.service)));
        let service = FlightSql(Arc::clone(&self.service)).into_service();
        let postgres =
            PostgresServer::new(Arc::clone(&self.service), security.clone(), process.compute.clone());
        let close = async {
            close.await;
            self.is_closed.store(true, Ordering::Relaxed);
            postgres.close();
            self.service.held_sessions.closed.cancel();
        };
        let drained = CancellationToken::new();
        let archiver = process.compute.spawn(keep_archive(Arc::clone(&self.service), drained.clone()));
        let served = async {
            process.serve_grpc(flight, security, service, PingTimeout::FOR_CLIENTS, close).await?;
            postgres.drained().await;
            if self.revision.is_some() {
                self.service.job_attempts.drained().await;
            }
            drained.cancel();
            Ok(archiver.await?)
        };
        // While it drains, the port still takes cancels.
        tokio::select! {
            served = served => served,
            () = postgres_port.accept(&postgres, &self.service) => Ok(()),
        }
    }

    /// Never returns. Without the cluster's certificate peers cannot be authenticated, so none is served.
    pub async fn serve_peers(&self, process: &Process, listener: TcpListener) -> Result<()> {
        let Some(certificate) = self.certificates.internal.clone() else {
            return std::future::pending().await;
        };
        let history = &self.service.history;
        let service =
            peers::routes(Arc::clone(&history.local), history.cancel_keys.clone()).into_service::<Body>();
        let service = service.map_response(|response| response.map(Body::new));
        let (security, never) = (Security::Mutual(certificate), std::future::pending());
        process.serve_grpc(listener, security, service, PingTimeout::FOR_OWN_PROCESSES, never).await
    }

    /// Once it has taken over, workers play no part: without them a coordinator still answers what is
    /// local, and says what it is waiting for.
    fn not_ready(&self) -> Option<&'static str> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Some("stopping");
        }
        if self.service.tokens.0.borrow().roster.is_none() {
            return Some("the users have not been read yet");
        }
        let Certificates { internal, for_clients } = &self.certificates;
        if internal.iter().chain(for_clients).any(|files| files.identity().is_none()) {
            return Some("a certificate is missing or unusable; the log says why");
        }
        if self.service.config.borrow().is_none() {
            return Some("there is no valid config yet");
        }
        if let Some(revision) =
            self.revision.as_ref().filter(|_| !self.has_taken_over.load(Ordering::Relaxed))
        {
            let membership = self.membership.borrow();
            let lacks_workers = membership.requested > 0 && membership.members.is_empty();
            if handover::waits_for_workers(revision, &self.peers.list.borrow(), lacks_workers) {
                return Some("an earlier revision serves until this one has a worker");
            }
            self.has_taken_over.store(true, Ordering::Relaxed);
        }
        None
    }
}
