//! A SQL session: the merged layers, and what its statements add to them.

mod calls;
mod changes;
mod connection;
mod copy;
mod definitions;
mod explain;
mod merged;
mod postgres;
mod queries;
mod run;
mod script;
mod settings;
mod statement;
mod validate;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::sql::parser::Statement;
use querycluster_config::{Caller, ClusterConfig, Layer, Session};
use uuid::Uuid;

pub use self::changes::{IfExists, Ingest};
pub use self::connection::Temporaries;
use self::merged::MergedSession;
use self::script::Step;
pub use self::script::{QueueKind, Script, StatementKind};
pub use self::settings::{Overrides, split_list};
use self::statement::Mode;
pub use self::validate::{check_catalogs, validate};
use crate::catalog::{Catalog, CatalogTree, ListRequest, Loader, NamedTables, SystemTables};
use crate::common::committing::Committing;
use crate::common::error::denied;
use crate::execution::{Engine, Placement, Workers};
use crate::memory::QueryMemory;
use crate::postgres::PostgresConnection;
use crate::sql;
use crate::sql::Parameters;
use crate::tables::row_filter::FilterContext;

/// What sessions run on.
#[derive(Clone)]
pub struct Services {
    pub engine: Arc<Engine>,
    pub workers: Option<Arc<dyn Workers>>,
    pub system: Option<Arc<dyn SystemTables>>,
}

/// The client's input to the session merge.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SessionRequest {
    /// Names the layer in `system.session` and in refusals.
    pub name: String,
    pub profile: Option<String>,
    pub layer: Layer,
    pub overrides: Overrides,
}

/// What a script would return, found without reading a row or writing a file.
pub struct Description {
    /// Empty if the last statement returns no rows, or follows a write that it may depend on.
    pub schema: SchemaRef,
    pub parameters: Vec<Field>,
    pub writes: bool,
    /// For each statement, whether it changes a catalog other than `main`.
    pub changes_catalog: Vec<bool>,
    /// Whether it ends with `SET` or `RESET`, which is of use only to a later request.
    pub ends_with_variable: bool,
    /// Whether it ends by making a table, a view or a prepared statement, which end with the session.
    pub ends_with_definition: bool,
}

/// The result of a statement.
pub struct StatementResult {
    pub rows: SendableRecordBatchStream,
    /// How many rows it wrote or changed, if it is a statement that does so.
    pub written: Option<u64>,
    /// Absent if the statement runs no query.
    pub placement: Option<Placement>,
}

pub struct SqlSession {
    services: Services,
    config: Arc<ClusterConfig>,
    caller: Caller,
    request: SessionRequest,
    merged: MergedSession,
    /// The session without the request's layer, if a row filter may need it.
    inherited: Option<MergedSession>,
    catalog: Catalog,
    /// `PREPARE` statements by name. Each `EXECUTE` plans again, so they outlast a change of session.
    prepared: HashMap<String, Statement>,
    text_uses: sql::TextUses,
    opened_locations: Arc<Mutex<BTreeSet<String>>>,
    /// Whoever may stop a script puts their own here.
    pub committing: Committing,
    /// So does whoever keeps an audit trail.
    pub named_tables: NamedTables,
    /// Present if the client speaks the Postgres protocol.
    postgres: Option<PostgresConnection>,
    /// Whether a statement has set out to change rows, files or a catalog.
    has_written: bool,
    /// Whether one has made something that ends with the session.
    has_defined: bool,
    /// The session of the script's latest statement other than `SET` and `RESET`.
    ran_with: Option<Session>,
}

impl SqlSession {
    pub fn new(
        services: Services,
        config: Arc<ClusterConfig>,
        caller: Caller,
        request: SessionRequest,
    ) -> Result<Self> {
        let request = SessionRequest {
            profile: caller.profile(request.profile.as_deref()).map_err(denied)?,
            ..request
        };
        let id = Uuid::new_v4().to_string();
        let build = |request: &SessionRequest| MergedSession::new(&services, &config, &caller, request, &id);
        let merged = build(&request)?;
        let inherited = config
            .has_row_filters()
            .then(|| build(&SessionRequest { profile: request.profile.clone(), ..SessionRequest::default() }))
            .transpose()?;
        let catalog = services.engine.declared_catalog.of(&config)?;
        Ok(Self {
            services,
            config,
            caller,
            request,
            merged,
            inherited,
            catalog,
            prepared: HashMap::new(),
            text_uses: Default::default(),
            opened_locations: Arc::default(),
            committing: Committing::default(),
            named_tables: NamedTables::default(),
            postgres: None,
            has_written: false,
            has_defined: false,
            ran_with: None,
        })
    }

    pub fn session(&self) -> &Session {
        &self.merged.session
    }

    /// As it was when the script last did any work. A later `RESET` does not change it.
    pub fn session_as_run(&self) -> &Session {
        self.ran_with.as_ref().unwrap_or(self.session())
    }

    pub fn memory(&self) -> Arc<QueryMemory> {
        QueryMemory::of(self.merged.state.config())
    }

    /// The request's layer with what `SET` and `RESET` have done so far.
    pub fn request(&self) -> &SessionRequest {
        &self.request
    }

    pub fn parse(&self, sql: &str) -> Result<Script> {
        Script::parse(sql, &self.merged.state)
    }

    /// Parses and runs a script.
    pub async fn run(&mut self, sql: &str, parameters: &Parameters) -> Result<StatementResult> {
        self.run_script(self.parse(sql)?, parameters).await
    }

    /// Parses and describes a script.
    pub async fn describe(&mut self, sql: &str, parameters: Option<&Parameters>) -> Result<Description> {
        self.describe_script(self.parse(sql)?, parameters).await
    }

    fn begin(&mut self, Script(mut steps): Script) -> Vec<Step> {
        steps.iter_mut().for_each(|step| self.text_uses.add_statement(&mut step.statement));
        self.ran_with = None;
        self.has_defined |= steps.iter().any(|step| step.kind == StatementKind::Definition);
        steps
    }

    /// Without `parameters`, those that the script needs are found.
    pub async fn describe_script(
        &mut self,
        script: Script,
        parameters: Option<&Parameters>,
    ) -> Result<Description> {
        let (mut first_write, mut last, mut changes_catalog) = (None, None, Vec::new());
        let mut statements = self.begin(script);
        let hints = self.parameter_hints(&mut statements, parameters.is_some());
        let count = statements.len();
        let mut mode = Mode::Describe { parameters, plans: Vec::new() };
        let mut schema = Arc::new(Schema::empty());
        for (index, statement) in statements.into_iter().enumerate() {
            let is_lasting = changes::is_lasting(&statement.statement, &self.merged.state);
            changes_catalog.push(is_lasting);
            last = Some(if is_lasting { StatementKind::Write } else { statement.kind });
            first_write = first_write.or((last == Some(StatementKind::Write)).then_some(index));
            match self.perform(statement, &mut mode).await {
                Ok(outcome) => schema = outcome.rows.schema(),
                // It may read what the write will make.
                Err(_) if first_write.is_some_and(|write| write < index) => {
                    schema = Arc::new(Schema::empty())
                }
                Err(error) => return Err(in_statement(error, index + 1, count)),
            }
        }
        let Mode::Describe { plans, .. } = mode else { unreachable!("the mode stays") };
        let parameters =
            hints.apply(self.with_instants(sql::positional_fields(&plans, &self.merged.state)?, plans)?);
        Ok(Description {
            schema,
            parameters,
            writes: first_write.is_some(),
            changes_catalog,
            ends_with_variable: last == Some(StatementKind::Setting),
            ends_with_definition: last == Some(StatementKind::Definition),
        })
    }

    pub async fn list(&self, request: ListRequest) -> Result<CatalogTree> {
        self.loader().list(request).await
    }

    pub(crate) fn loader(&self) -> Loader<'_> {
        Loader {
            catalog: &self.catalog,
            caches: &self.services.engine.caches,
            extensions: self.services.engine.extensions().expect("the session was built with them"),
            state: &self.merged.state,
            session: &self.merged.session,
            config: &self.config,
            caller: &self.caller,
            grants: self.merged.grants.as_ref(),
            policy: FilterContext {
                inherited: self.inherited.as_ref().unwrap_or(&self.merged).view(),
                requested: self.merged.view(),
                is_admin: self.caller == Caller::Admin,
            },
            system: self.services.system.as_deref(),
            text_uses: &self.text_uses,
            opened_locations: &self.opened_locations,
            named_tables: self.named_tables.clone(),
            rest_clients: &self.services.engine.rest_clients,
            snapshots: Default::default(),
            found: Default::default(),
        }
    }
}

fn in_statement(error: DataFusionError, position: usize, count: usize) -> DataFusionError {
    if count == 1 { error } else { error.context(format!("statement {position} of {count}")) }
}
