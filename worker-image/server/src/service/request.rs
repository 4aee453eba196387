//! One request of a signed-in caller: its session, and the calls that run no query.

use std::sync::Arc;

use querycluster_config::{ClusterConfig, Session};
use querycluster_engine::{
    CatalogTree, Description, ErrorKind, ListRequest, Overrides, Parameters, QueryError, QueueKind, Services,
    SessionRequest, SqlSession,
};

use super::deadline::Deadline;
use super::history::{QueryHandle, shortened};
use super::{Headers, Identity, QueryService, Result};
use crate::distributed::{Ids, Trace};

const MAX_REQUEST_ID_BYTES: usize = 200;

pub struct RequestContext {
    pub(super) service: Arc<QueryService>,
    pub(super) identity: Identity,
    pub(super) config: Arc<ClusterConfig>,
    pub(super) headers: Headers,
    /// What the client's earlier requests have `SET`. The protocol keeps it between them.
    pub overrides: Overrides,
}

pub struct Described {
    pub description: Description,
    /// What would be set after the script.
    pub overrides: Overrides,
}

impl RequestContext {
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The request's input to the session merge, from its headers and overrides.
    pub fn session_request(&self) -> Result<SessionRequest> {
        let profile = self.identity.caller.profile(self.headers.profile()?);
        let profile = profile.map_err(|why| ErrorKind::Denied.error(why))?;
        let inherited = self.config.session_for(profile.as_deref());
        let inherited = inherited.map_err(|problem| ErrorKind::Invalid.error(problem.to_string()))?;
        let layer = self.headers.layer(inherited.forward_headers)?;
        Ok(SessionRequest { name: "request".to_owned(), profile, layer, overrides: self.overrides.clone() })
    }

    /// The merge of all layers.
    pub fn session(&self) -> Result<Session> {
        Ok(self.open_session()?.session().clone())
    }

    /// The overrides after `SET` of each value, or `RESET` where there is none.
    pub fn overrides_after(&self, changes: Vec<(String, Option<String>)>) -> Result<Overrides> {
        let mut session = self.open_session()?;
        changes.into_iter().try_for_each(|(key, value)| session.set(&key, value))?;
        Ok(session.request().overrides.clone())
    }

    /// What the caller may know of.
    pub async fn list(&self, request: ListRequest) -> Result<CatalogTree> {
        let session = self.open_session()?;
        self.plan(QueueKind::Queries, async { Ok(session.list(request).await?) }).await
    }

    /// Without `parameters`, those that the script needs are found. SQL that is refused here shows in the history.
    pub async fn describe(&self, sql: &str, parameters: Option<&Parameters>) -> Result<Described> {
        let record = |session: &Session, error: &QueryError| {
            let query = self.start_query(None, sql);
            query.set_session(session);
            query.failed(&error.message);
        };
        let mut session =
            self.open_session().inspect_err(|error| record(&self.inherited_session(), error))?;
        let describe = async {
            let script = session.parse(sql)?;
            self.plan(script.queue(), async { Ok(session.describe_script(script, parameters).await?) }).await
        };
        let description = describe.await.inspect_err(|error| record(session.session(), error))?;
        Ok(Described { description, overrides: session.request().overrides.clone() })
    }

    async fn plan<T>(&self, kind: QueueKind, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (user, limits) = (self.identity.caller.name(), &self.config.limits);
        Deadline::from_now(limits).bound(self.service.admission.plan(kind, user, limits, work)).await
    }

    fn open_session(&self) -> Result<SqlSession> {
        self.open_traced(self.session_request()?, Trace::default())
    }

    pub(super) fn open_traced(&self, request: SessionRequest, trace: Trace) -> Result<SqlSession> {
        let workers = Arc::new(self.service.cluster.for_query(trace));
        let services = Services { workers: Some(workers), ..self.service.services.clone() };
        Ok(SqlSession::new(services, Arc::clone(&self.config), self.identity.caller.clone(), request)?)
    }

    /// The layers below the request's own, whose locks may be why that one is refused.
    pub(super) fn inherited_session(&self) -> Session {
        let request = self.session_request().ok();
        request
            .and_then(|request| self.config.session_for(request.profile.as_deref()).ok())
            .unwrap_or_default()
    }

    pub(super) fn start_query(&self, id: Option<String>, sql: &str) -> QueryHandle {
        let ids = Ids {
            query_id: id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
            request_id: self.headers.request_id().map(|id| shortened(id, MAX_REQUEST_ID_BYTES)),
        };
        self.service.history.local.start(ids, self.identity.caller.name(), sql)
    }
}
