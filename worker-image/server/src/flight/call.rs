//! One authenticated call.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::HeaderMap;
use querycluster_config::{Caller, ClusterConfig, Limits, Session};
use querycluster_engine::{Conversation, Job, Lane, Overrides, Services};
use tonic::metadata::AsciiMetadataValue;
use tonic::{Response, Status};

use super::sealed::{HOUR, Sealed, Signet};
use super::{headers, status};
use crate::coordinator::{Capacity, Coordinator, Login, RunningQuery, Turn, shortened};
use crate::distributed::{Ids, Trace};

const COOKIE: &str = "qc-session=";
/// The cookie of a client that has set nothing. That it comes back shows that the client keeps it.
const NOTHING_SET: &str = "new";
/// What clients can be relied on to keep.
const MAX_COOKIE_BYTES: usize = 4000;
const REQUEST_ID: &str = "x-request-id";
const MAX_REQUEST_ID_BYTES: usize = 200;
const SYSTEM_CAPACITY: Capacity = Capacity { running: 1, waiting: 200 };

impl Sealed for Overrides {
    const KIND: &str = "session cookie";
    const LIFETIME: Duration = HOUR.saturating_mul(24);
}

pub(super) struct Call {
    coordinator: Arc<Coordinator>,
    config: Arc<ClusterConfig>,
    headers: HeaderMap,
    login: Login,
    pub signet: Signet,
    /// What `SET` left in the client's cookie; absent if the client returned none.
    cookie: Option<Overrides>,
    cookie_is_aging: bool,
    changed_cookie: Option<Overrides>,
}

impl Call {
    pub fn new(coordinator: Arc<Coordinator>, headers: HeaderMap) -> Result<Self, Status> {
        let (login, config) = coordinator.authenticate(&headers).map_err(Status::unauthenticated)?;
        let config = config.ok_or_else(|| {
            Status::unavailable("the cluster has no valid config; see its ConfigValid condition")
        })?;
        headers::check_size(&headers).map_err(Status::invalid_argument)?;
        let signet = Signet { key: login.key.clone(), now: SystemTime::now() };
        let cookies = headers.get_all(http::header::COOKIE).into_iter().flat_map(|cookies| cookies.to_str());
        let cookie = cookies
            .flat_map(|cookies| cookies.split(';'))
            .find_map(|cookie| cookie.trim().strip_prefix(COOKIE));
        let (cookie, age) = match cookie.map(|cookie| cookie.trim_matches('"')) {
            None => None,
            Some(NOTHING_SET) => Some((Overrides::default(), Duration::ZERO)),
            Some(sealed) => Some(Overrides::unseal_with_age(sealed.as_bytes(), &signet)?),
        }
        .unzip();
        let cookie_is_aging = age.is_some_and(|age| age > HOUR);
        Ok(Self {
            coordinator,
            config,
            headers,
            login,
            signet,
            cookie,
            cookie_is_aging,
            changed_cookie: None,
        })
    }

    /// From here on, the call is that of the QueryJob's user. Only the admin's token runs jobs.
    pub fn for_job(mut self, user: Option<&str>) -> Result<Self, Status> {
        if self.login.caller != Caller::Admin {
            return Err(Status::permission_denied("only the admin's token runs a QueryJob"));
        }
        let caller = self
            .coordinator
            .access
            .borrow()
            .roster
            .as_ref()
            .map(|roster| roster.job_caller(&self.config.users, user));
        self.login.caller =
            caller.expect("the call was authenticated with it").map_err(Status::permission_denied)?;
        Ok(self)
    }

    pub fn bearer(&self) -> AsciiMetadataValue {
        format!("Bearer {}", self.login.pass()).parse().expect("a user's name is ASCII")
    }

    pub fn limits(&self) -> &Limits {
        &self.config.limits
    }

    pub fn job(&self) -> Result<Job, Status> {
        let asked = headers::profile(&self.headers).map_err(Status::invalid_argument)?;
        let profile = self.login.caller.profile(asked).map_err(Status::permission_denied)?;
        let session = self.config.session_for(profile.as_deref()).map_err(|problem| problem.to_string());
        let layer = session.and_then(|session| headers::layer(&self.headers, session.forward_headers));
        Ok(Job {
            name: "request".to_owned(),
            profile,
            layer: layer.map_err(Status::invalid_argument)?,
            overrides: self.cookie.clone().unwrap_or_default(),
        })
    }

    /// The layers below the request's own, whose locks may be why that one is refused.
    pub fn inherited_session(&self) -> Session {
        let session = self.job().ok().and_then(|job| self.config.session_for(job.profile.as_deref()).ok());
        session.unwrap_or_default()
    }

    pub fn converse(&self, job: Job) -> Result<Conversation, Status> {
        self.converse_traced(job, Trace::default())
    }

    pub fn converse_traced(&self, job: Job, trace: Trace) -> Result<Conversation, Status> {
        let workers = Arc::new(self.coordinator.cluster.for_query(trace));
        let services = Services { workers: Some(workers), ..self.coordinator.services.clone() };
        Conversation::new(services, Arc::clone(&self.config), self.login.caller.clone(), job).map_err(status)
    }

    pub fn start_query(&self, id: Option<String>, sql: &str) -> RunningQuery {
        let request_id = self.headers.get(REQUEST_ID).and_then(|id| id.to_str().ok());
        let ids = Ids {
            query_id: id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
            request_id: request_id.map(|id| shortened(id, MAX_REQUEST_ID_BYTES)),
        };
        self.coordinator.queries.start(ids, self.login.caller.name(), sql)
    }

    pub fn join_queue(&self, lane: Lane) -> Result<Option<Turn>, Status> {
        let (user, limits) = (self.login.caller.name(), self.limits());
        let capacity =
            Capacity { running: limits.max_concurrent_queries(), waiting: limits.max_queued_queries() };
        match lane {
            Lane::Queries => self.coordinator.queue.join(user, capacity).map(Some),
            Lane::SystemTables => {
                let mut queues = self.coordinator.system_queues.lock().expect("no panic while locked");
                queues.entry(user.to_owned()).or_default().join(user, SYSTEM_CAPACITY).map(Some)
            }
            Lane::Call => Ok(None),
        }
    }

    /// Keeps what a script has `SET` for the client's later calls. If that is all the script is for
    /// and the client cannot keep it, it is refused.
    pub fn remember(&mut self, overrides: &Overrides, is_the_point: bool) -> Result<(), Status> {
        let Some(cookie) = &self.cookie else {
            return match is_the_point {
                false => Ok(()),
                true => Err(Status::invalid_argument(
                    "SET and RESET last beyond this request only for a client that returns cookies (ADBC: set \
                     adbc.flight.sql.rpc.with_cookie_middleware to true). Otherwise send `SET …; SELECT …` as one \
                     request, or the header x-qc-set-<key>",
                )),
            };
        };
        let bytes = overrides.seal(&self.signet).len();
        if bytes > MAX_COOKIE_BYTES {
            return Err(Status::invalid_argument(format!(
                "what has been SET takes {bytes} bytes as a cookie, and the limit is {MAX_COOKIE_BYTES}; use x-qc-set-<key> headers"
            )));
        }
        self.changed_cookie = Some(overrides.clone()).filter(|overrides| overrides != cookie);
        Ok(())
    }

    /// The `qc` shell keeps its user's definitions, and sends them before each later statement.
    pub fn resends_definitions(&self) -> bool {
        // The first shell did not say so. It is known by using tonic and, unlike Arrow's Rust client, keeping cookies.
        let agent = self.headers.get(http::header::USER_AGENT).and_then(|agent| agent.to_str().ok());
        let is_first_shell = self.cookie.is_some() && agent.is_some_and(|agent| agent.contains("tonic/"));
        is_first_shell || self.headers.contains_key("qc-resends-definitions")
    }

    /// Arrow's Go client, and so ADBC, reads cookies at the end of a stream, and never reads a DoPut to its end.
    pub fn drops_cookies_of_updates(&self) -> bool {
        let agent = self.headers.get(http::header::USER_AGENT).and_then(|agent| agent.to_str().ok());
        agent.is_some_and(|agent| agent.contains("grpc-go"))
    }

    pub fn respond<T>(&self, body: T) -> Result<Response<T>, Status> {
        let mut response = Response::new(body);
        // An unchanged cookie is seldom sent again, lest a slow call undo what a later one has set.
        let cookie = match (&self.changed_cookie, &self.cookie) {
            (Some(changed), _) => changed.seal(&self.signet),
            (None, Some(cookie)) if self.cookie_is_aging => cookie.seal(&self.signet),
            (None, None) => NOTHING_SET.to_owned(),
            (None, Some(_)) => return Ok(response),
        };
        response.metadata_mut().insert("set-cookie", format!("{COOKIE}{cookie}").parse().expect("base64"));
        Ok(response)
    }
}
