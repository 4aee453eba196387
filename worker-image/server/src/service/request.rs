//! One request of a signed-in caller: its session, and the calls that run no query.

use std::sync::Arc;
use std::time::Duration;

use querycluster_config::{ClusterConfig, QueryProgress, Session};
use querycluster_engine::{
    CatalogTree, Description, ErrorKind, ListRequest, Overrides, Parameters, QueryError, QueueKind, Services,
    SessionRequest, SqlSession,
};
use tokio_util::sync::CancellationToken;

use super::connection::{Attachment, SpareSession};
use super::deadline::Deadline;
use super::history::{Audited, QueryHandle, shortened};
use super::{Headers, Identity, Origin, QueryService, Result, provenance};
use crate::distributed::{Ids, Trace};

const MAX_REQUEST_ID_BYTES: usize = 200;

pub struct RequestContext {
    pub(super) service: Arc<QueryService>,
    pub(super) identity: Identity,
    pub(super) config: Arc<ClusterConfig>,
    pub(super) headers: Headers,
    /// What the client's earlier requests have `SET`. The protocol keeps it between them.
    pub overrides: Overrides,
    pub(super) origin: Origin,
    /// These three are a lasting connection's.
    pub(super) timeout: Option<Duration>,
    pub(super) cancel: CancellationToken,
    pub(super) attachment: Option<Attachment>,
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

    pub(super) fn profile(&self) -> Result<Option<String>> {
        self.identity.caller.profile(self.headers.profile()?).map_err(|why| ErrorKind::Denied.error(why))
    }

    /// The request's input to the session merge, from its headers and overrides. A refusal shows in the history.
    pub fn request_for(&self, sql: &str) -> Result<SessionRequest> {
        self.session_request().inspect_err(|error| self.start_query(None, None, sql).failed(&error.message))
    }

    fn session_request(&self) -> Result<SessionRequest> {
        let profile = self.profile()?;
        let inherited = self.config.session_for(profile.as_deref());
        let inherited = inherited.map_err(|problem| ErrorKind::Invalid.error(problem.to_string()))?;
        let layer = self.headers.layer(inherited.forward_headers)?;
        Ok(SessionRequest { name: "request".to_owned(), profile, layer, overrides: self.overrides.clone() })
    }

    /// The merge of all layers.
    pub fn session(&self) -> Result<Session> {
        Ok(self.open_session()?.session.session().clone())
    }

    /// The overrides after `SET` of each value, or `RESET` where there is none.
    pub fn overrides_after(&self, changes: Vec<(String, Option<String>)>) -> Result<Overrides> {
        let mut session = self.open_session()?.session;
        changes.into_iter().try_for_each(|(key, value)| session.set(&key, value))?;
        Ok(session.request().overrides.clone())
    }

    /// What the caller may know of.
    pub async fn list(&self, request: ListRequest) -> Result<CatalogTree> {
        let session = self.open_session()?.session;
        self.plan(QueueKind::Queries, async { Ok(session.list(request).await?) }).await
    }

    /// Without `parameters`, those that the script needs are found. SQL that is refused here shows in the history.
    pub async fn describe(&self, sql: &str, parameters: Option<&Parameters>) -> Result<Described> {
        let (description, opened) = self.describe_in_session(sql, parameters).await?;
        Ok(Described { description, overrides: opened.session.request().overrides.clone() })
    }

    pub(super) async fn describe_in_session(
        &self,
        sql: &str,
        parameters: Option<&Parameters>,
    ) -> Result<(Description, SpareSession)> {
        let record = |session: &Session, tables, error: &QueryError| {
            let mut query = self.start_query(None, self.profile().ok().flatten(), sql);
            query.tables = tables;
            self.note_session(&query, session, &self.inherited_session());
            query.failed(&error.message);
        };
        let mut opened = self
            .open_session()
            .inspect_err(|error| record(&self.inherited_session(), Default::default(), error))?;
        let session = &mut opened.session;
        session.named_tables = Default::default();
        let described = self.describe_with(session, sql, parameters).await;
        Ok((
            described.inspect_err(|error| record(session.session(), session.named_tables.clone(), error))?,
            opened,
        ))
    }

    pub(super) async fn describe_with(
        &self,
        session: &mut SqlSession,
        sql: &str,
        parameters: Option<&Parameters>,
    ) -> Result<Description> {
        let script = session.parse(sql)?;
        self.plan(script.queue(), async { Ok(session.describe_script(script, parameters).await?) }).await
    }

    async fn plan<T>(&self, kind: QueueKind, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (user, limits) = (self.identity.caller.name(), &self.config.limits);
        let deadline = Deadline::from_now(&self.config, self.profile()?.as_deref(), self.timeout);
        tokio::select! {
            biased;
            cancelled = self.cancelled() => Err(cancelled),
            done = deadline.bound(self.service.admission.plan(kind, user, limits, work)) => done,
        }
    }

    pub(super) fn open_session(&self) -> Result<SpareSession> {
        self.open_traced(self.session_request()?, Trace::default())
    }

    pub(super) fn open_traced(&self, request: SessionRequest, trace: Trace) -> Result<SpareSession> {
        let workers = Arc::new(self.service.cluster.for_query(trace));
        let services = Services { workers: Some(workers), ..self.service.services.clone() };
        let (config, caller) = (&self.config, &self.identity.caller);
        let spare = self
            .attachment
            .as_ref()
            .and_then(|lent| lent.spare.lock().expect("no panic while locked").take());
        let mut opened = match spare.filter(|spare| spare.session.is_of(config, caller, &request)) {
            Some(spare) => spare,
            None => SpareSession::new(SqlSession::new(
                services.clone(),
                Arc::clone(config),
                caller.clone(),
                request,
            )?),
        };
        if let Some(Attachment { temporaries, postgres, .. }) = &self.attachment {
            opened.session.attach(services, temporaries, postgres.clone())?;
        } else if let Some(id) = self.headers.held_session()? {
            opened.session.restore(&self.service.held_sessions.get(id, caller.name())?);
        }
        Ok(opened)
    }

    /// Whether what this request defines outlasts it.
    pub fn has_held_session(&self) -> bool {
        matches!(self.headers.held_session(), Ok(Some(_)))
    }

    pub(super) fn keep_definitions(&self, session: &SqlSession) {
        if let (None, Ok(Some(id))) = (&self.attachment, self.headers.held_session()) {
            self.service.held_sessions.change(id, |temporaries| session.save(temporaries));
        }
    }

    /// Of the caller's query that came with the same key as this request.
    pub fn progress(&self) -> Option<QueryProgress> {
        self.service.history.local.progress_by_key(self.headers.progress_key()?, self.identity.caller.name())
    }

    /// The layers below the request's own, whose locks may be why that one is refused.
    fn inherited_session(&self) -> Session {
        self.session_request().map(|request| self.session_of(request.profile.as_deref())).unwrap_or_default()
    }

    pub(super) fn session_of(&self, profile: Option<&str>) -> Session {
        self.config.session_of(&self.identity.caller, profile).unwrap_or_default()
    }

    pub(super) fn note_session(&self, query: &QueryHandle, session: &Session, inherited: &Session) {
        query.set_session(provenance::entries(session, &[inherited, &self.config.session]));
    }

    pub(super) fn start_query(&self, id: Option<String>, profile: Option<String>, sql: &str) -> QueryHandle {
        let ids = Ids {
            query_id: id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()),
            request_id: self.headers.request_id().map(|id| shortened(id, MAX_REQUEST_ID_BYTES)),
            span: self.headers.parent_span(),
        };
        let progress_key = self.headers.progress_key().map(str::to_owned);
        let mut query = self.service.history.local.start(ids, self.identity.caller.name(), sql, progress_key);
        query.audited =
            self.config.audit.then(|| Audited { origin: self.origin, profile, sql: sql.to_owned() });
        query
    }
}
