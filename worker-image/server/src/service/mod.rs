//! The query service. It decides who a caller is, which session they get, when their query may run and for how long,
//! and records how it ended. A protocol only translates to and from it.

mod admission;
mod archive;
mod audit;
mod auth;
mod cancel_keys;
mod connection;
mod deadline;
mod headers;
mod held_sessions;
mod history;
mod job_attempts;
mod jobs;
mod metrics;
mod peers;
mod provenance;
mod query;
mod query_record;
mod queue;
mod request;
mod system_tables;

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use querycluster_config::ClusterConfig;
use querycluster_engine::{Engine, ErrorKind, QueryError, Services};
use tokio::sync::{Semaphore, watch};

use self::admission::Admission;
use self::archive::Archive;
pub use self::archive::keep_archive;
use self::audit::Event;
pub use self::audit::Origin;
use self::auth::Throttle;
pub use self::auth::{
    Access, AdminLogin, Authenticator, Credentials, Identity, KubernetesIssuer, SingleSignOn, Tokens,
};
pub use self::cancel_keys::{CancelKey, CancelKeys};
pub use self::connection::Connection;
pub use self::headers::Headers;
use self::held_sessions::HeldSessions;
pub use self::history::{History, shortened};
use self::job_attempts::JobAttempts;
pub use self::peers::{ClusterHistory, PeerHistory};
pub use self::query::QueryStream;
pub use self::query_record::{QueryDetails, QueryRow};
pub use self::request::{Described, RequestContext};
use crate::distributed::Cluster;

const MAX_NAME_BYTES: usize = 256;

pub type Result<T> = std::result::Result<T, QueryError>;

pub struct QueryService {
    pub services: Services,
    pub cluster: Cluster,
    /// Absent until one is valid.
    pub config: watch::Sender<Option<ServedConfig>>,
    pub tokens: Tokens,
    pub single_sign_on: SingleSignOn,
    throttle: Throttle,
    spare_sessions: Arc<Semaphore>,
    /// Tried in order.
    authenticators: Vec<Box<dyn Authenticator>>,
    pub admission: Admission,
    pub history: ClusterHistory,
    pub job_attempts: JobAttempts,
    pub held_sessions: HeldSessions,
}

#[derive(Clone, PartialEq)]
pub struct ServedConfig {
    pub digest: String,
    pub config: Arc<ClusterConfig>,
}

/// A caller who has signed in.
#[derive(Clone)]
pub struct Client {
    service: Arc<QueryService>,
    pub identity: Identity,
    origin: Origin,
    /// The one that the identity was checked against.
    config: Option<Arc<ClusterConfig>>,
}

impl QueryService {
    pub fn new(engine: Engine, access: Access, cluster: Cluster, peers: Arc<dyn PeerHistory>) -> Arc<Self> {
        let history = ClusterHistory {
            local: History::new(engine.node_name()),
            cancel_keys: CancelKeys::default(),
            peers,
            archive: Archive::default(),
        };
        let system = system_tables::Tables { cluster: cluster.clone(), history: history.clone() };
        let services = Services {
            engine: Arc::new(engine),
            workers: Some(Arc::new(cluster.clone())),
            system: Some(Arc::new(system)),
        };
        let tokens = Tokens(watch::Sender::new(access));
        let single_sign_on = SingleSignOn::new(tokens.clone());
        Arc::new(Self {
            services,
            cluster,
            config: watch::Sender::default(),
            authenticators: vec![Box::new(tokens.clone()), Box::new(single_sign_on.clone())],
            single_sign_on,
            throttle: Throttle::default(),
            spare_sessions: Arc::new(Semaphore::new(connection::SPARE_SESSIONS)),
            tokens,
            admission: Admission::default(),
            history,
            job_attempts: JobAttempts::default(),
            held_sessions: HeldSessions::default(),
        })
    }

    pub fn served_config(&self) -> Option<Arc<ClusterConfig>> {
        self.config.borrow().as_ref().map(|served| Arc::clone(&served.config))
    }

    pub async fn sign_in(
        self: &Arc<Self>,
        credentials: Option<&Credentials>,
        origin: Origin,
    ) -> Result<Client> {
        let config = self.served_config();
        let signed_in = auth::sign_in(&self.authenticators, credentials, config.as_deref()).await;
        // A browser always tries without credentials first.
        if let (Err(error), Some(Credentials { user, .. })) = (&signed_in, credentials) {
            self.refuse(user.as_deref(), origin, error).await;
        }
        Ok(Client { service: Arc::clone(self), identity: signed_in?, origin, config })
    }

    /// Records a refused sign-in, and holds its answer back.
    pub async fn refuse(&self, user: Option<&str>, origin: Origin, error: &QueryError) {
        if self.served_config().is_some_and(|config| config.audit) {
            let user = user.map(|user| shortened(user, MAX_NAME_BYTES));
            audit::write(
                origin,
                Event::SignIn { user: user.as_deref(), outcome: "refused", error: &error.message },
            );
        }
        if let (ErrorKind::Unauthenticated, Some(address)) = (error.kind, origin.address) {
            tokio::time::sleep(self.throttle.delay(address.ip(), Instant::now())).await;
        }
    }
}

impl Client {
    /// Those that it may ask for, with its default first. `None` stands for no profile.
    pub fn profiles(&self) -> Vec<Option<String>> {
        self.config.as_ref().map(|config| config.profiles_of(&self.identity.caller)).unwrap_or_default()
    }

    pub fn request(self, headers: Headers) -> Result<RequestContext> {
        let Self { service, identity, origin, config } = self;
        identity.check_expiry(SystemTime::now())?;
        let missing = "the cluster has no valid config; see its ConfigValid condition";
        let config = config.ok_or_else(|| ErrorKind::Unavailable.error(missing))?;
        headers.check_size()?;
        Ok(RequestContext {
            service,
            identity,
            config,
            headers,
            overrides: Default::default(),
            origin,
            timeout: None,
            cancel: Default::default(),
            attachment: None,
        })
    }
}
