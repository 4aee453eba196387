//! The query service. It decides who a caller is, which session they get, when their query may run and for how long,
//! and records how it ended. A protocol only translates to and from it.

mod admission;
mod auth;
mod deadline;
mod headers;
mod history;
mod jobs;
mod metrics;
mod peers;
mod query;
mod queue;
mod request;
mod system_tables;

use std::sync::Arc;
use std::time::SystemTime;

use querycluster_config::ClusterConfig;
use querycluster_engine::{Engine, ErrorKind, QueryError, Services};
use tokio::sync::watch;

use self::admission::Admission;
pub use self::auth::{Access, AdminLogin, Authenticator, Credentials, Identity, Tokens};
pub use self::headers::Headers;
pub use self::history::{History, QueryDetails, QueryRow, shortened};
pub use self::peers::{ClusterHistory, PeerHistory};
pub use self::query::QueryStream;
pub use self::request::{Described, RequestContext};
use crate::distributed::Cluster;

pub type Result<T> = std::result::Result<T, QueryError>;

pub struct QueryService {
    pub services: Services,
    pub cluster: Cluster,
    /// Absent until one is valid.
    pub config: watch::Sender<Option<ServedConfig>>,
    pub tokens: Tokens,
    /// Tried in order.
    authenticators: Vec<Box<dyn Authenticator>>,
    pub admission: Admission,
    pub history: ClusterHistory,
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
    /// The one that the identity was checked against.
    config: Option<Arc<ClusterConfig>>,
}

impl QueryService {
    pub fn new(engine: Engine, access: Access, cluster: Cluster, peers: Arc<dyn PeerHistory>) -> Arc<Self> {
        let history = ClusterHistory { local: History::new(engine.node_name()), peers };
        let system = system_tables::Tables { cluster: cluster.clone(), history: history.clone() };
        let services = Services {
            engine: Arc::new(engine),
            workers: Some(Arc::new(cluster.clone())),
            system: Some(Arc::new(system)),
        };
        let tokens = Tokens(watch::Sender::new(access));
        Arc::new(Self {
            services,
            cluster,
            config: watch::Sender::default(),
            authenticators: vec![Box::new(tokens.clone())],
            tokens,
            admission: Admission::default(),
            history,
        })
    }

    pub async fn sign_in(self: &Arc<Self>, credentials: Option<&Credentials>) -> Result<Client> {
        let config = self.config.borrow().as_ref().map(|served| Arc::clone(&served.config));
        let identity = auth::sign_in(&self.authenticators, credentials, config.as_deref()).await?;
        Ok(Client { service: Arc::clone(self), identity, config })
    }
}

impl Client {
    pub fn request(self, headers: Headers) -> Result<RequestContext> {
        let Self { service, identity, config } = self;
        identity.check_expiry(SystemTime::now())?;
        let missing = "the cluster has no valid config; see its ConfigValid condition";
        let config = config.ok_or_else(|| ErrorKind::Unavailable.error(missing))?;
        headers.check_size()?;
        Ok(RequestContext { service, identity, config, headers, overrides: Default::default() })
    }
}
