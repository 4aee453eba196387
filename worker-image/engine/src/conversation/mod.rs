//! One request, script or shell: a merged session, and what its statements add to it.

mod built;
mod calls;
mod definitions;
mod explain;
mod running;
mod statement;
mod variables;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;
use querycluster_config::{Caller, ClusterConfig, Layer, Session, TableName};
use uuid::Uuid;

use self::built::Built;
pub use self::calls::Lane;
use self::statement::Mode;
pub use self::variables::{Overrides, split_list};
use crate::catalog::{Catalog, Loader};
use crate::error::denied;
use crate::row_filter::Policy;
use crate::{Engine, Parameters, Placement, SystemTables, Workers, sql};

/// What conversations run on.
#[derive(Clone)]
pub struct Services {
    pub engine: Arc<Engine>,
    pub workers: Option<Arc<dyn Workers>>,
    pub system: Option<Arc<dyn SystemTables>>,
}

/// What the client brings to the merge.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Job {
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
    /// Whether it ends with `SET` or `RESET`, which is of use only to a later request.
    pub ends_with_variable: bool,
    /// Whether it ends by making a table, a view or a prepared statement, which end with the conversation.
    pub ends_with_definition: bool,
}

/// The result of a statement.
pub struct Outcome {
    pub rows: SendableRecordBatchStream,
    /// How many rows a `COPY` wrote.
    pub written: Option<u64>,
    /// Absent if the statement runs no query.
    pub placement: Option<Placement>,
}

pub struct Conversation {
    services: Services,
    config: Arc<ClusterConfig>,
    caller: Caller,
    job: Job,
    built: Built,
    /// The session without the job's layer, if a row filter may need it.
    owners: Option<Built>,
    catalog: Catalog,
    /// `PREPARE` statements by name. Each `EXECUTE` plans again, so they outlast a change of session.
    prepared: HashMap<String, Statement>,
    text_uses: sql::TextUses,
}

impl Conversation {
    pub fn new(services: Services, config: Arc<ClusterConfig>, caller: Caller, job: Job) -> Result<Self> {
        let job = Job { profile: caller.profile(job.profile.as_deref()).map_err(denied)?, ..job };
        let id = Uuid::new_v4().to_string();
        let build = |job: &Job| Built::new(&services, &config, &caller, job, &id);
        let built = build(&job)?;
        let has_row_filters = config.tables.iter().any(|table| table.row_filter.is_some());
        let owners = has_row_filters
            .then(|| build(&Job { profile: job.profile.clone(), ..Job::default() }))
            .transpose()?;
        let catalog = Catalog::declared(&config)?;
        Ok(Self {
            services,
            config,
            caller,
            job,
            built,
            owners,
            catalog,
            prepared: HashMap::new(),
            text_uses: Default::default(),
        })
    }

    pub fn session(&self) -> &Session {
        &self.built.session
    }

    /// The job's layer with what `SET` and `RESET` have done so far.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Runs a script, and returns the result of its last statement.
    pub async fn run(&mut self, sql: &str, parameters: &Parameters) -> Result<Outcome> {
        // The cause may be a file that was replaced or removed, which the next attempt must see.
        let engine = Arc::clone(&self.services.engine);
        let refresh = move |error: &DataFusionError| {
            if !crate::is_callers_fault(error) {
                engine.listings.forget();
            }
        };
        let outcome = self.run_statements(sql, parameters).await.inspect_err(&refresh)?;
        let rows = RecordBatchStreamAdapter::new(outcome.rows.schema(), outcome.rows.inspect_err(refresh));
        Ok(Outcome { rows: Box::pin(rows), ..outcome })
    }

    fn parse(&mut self, sql: &str) -> Result<Vec<Statement>> {
        let mut statements = sql::parse(sql, &self.built.state)?;
        statements.iter_mut().for_each(|statement| self.text_uses.add_statement(statement));
        Ok(statements)
    }

    async fn run_statements(&mut self, sql: &str, parameters: &Parameters) -> Result<Outcome> {
        let mut statements = self.parse(sql)?;
        let last = statements.pop().expect("a script has a statement");
        let count = statements.len() + 1;
        let locate = |position| move |error| in_statement(error, position, count);
        for (statement, position) in statements.into_iter().zip(1..) {
            let finish = async {
                let outcome = self.perform(statement, &mut Mode::Run(parameters)).await?;
                outcome.rows.try_for_each(async |_| Ok(())).await
            };
            finish.await.map_err(locate(position))?;
        }
        let mut outcome = self.perform(last, &mut Mode::Run(parameters)).await.map_err(locate(count))?;
        if outcome.written.is_none() && outcome.placement.is_some() {
            for extension in self.services.engine.extensions()?.select(&self.built.spec.extensions)? {
                let options = self.built.state.config_options();
                outcome.rows = extension.watch_result(outcome.rows, options, &self.built.session);
            }
        }
        Ok(outcome)
    }

    /// Without `parameters`, those that the script needs are found.
    pub async fn describe(&mut self, sql: &str, parameters: Option<&Parameters>) -> Result<Description> {
        let statements = self.parse(sql)?;
        let count = statements.len();
        let first_write = statements.iter().position(statement::is_write);
        let ends_with_variable = statements.last().is_some_and(variables::is_assignment);
        let ends_with_definition = statements.last().is_some_and(definitions::is_definition);
        let mut mode = Mode::Describe { parameters, plans: Vec::new() };
        let mut schema = Arc::new(Schema::empty());
        for (index, statement) in statements.into_iter().enumerate() {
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
        let parameters = sql::positional_fields(&plans, &self.built.state)?;
        Ok(Description {
            schema,
            parameters,
            writes: first_write.is_some(),
            ends_with_variable,
            ends_with_definition,
        })
    }

    pub async fn tables(&self) -> Result<Vec<(TableName, Arc<dyn TableProvider>)>> {
        self.loader().all().await
    }

    pub(crate) fn loader(&self) -> Loader<'_> {
        Loader {
            catalog: &self.catalog,
            engine: &self.services.engine,
            state: &self.built.state,
            session: &self.built.session,
            config: &self.config,
            caller: &self.caller,
            grants: self.built.grants.as_ref(),
            policy: Policy {
                owners: self.owners.as_ref().unwrap_or(&self.built).view(),
                jobs: self.built.view(),
                is_admin: self.caller == Caller::Admin,
            },
            system: self.services.system.as_deref(),
            text_uses: &self.text_uses,
        }
    }
}

fn in_statement(error: DataFusionError, position: usize, count: usize) -> DataFusionError {
    if count == 1 { error } else { error.context(format!("statement {position} of {count}")) }
}
