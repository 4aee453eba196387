//! One request, script or shell: a merged session, and what its statements add to it.

mod definitions;
mod explain;
mod running;
mod statement;
mod variables;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_err};
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionConfig;
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;
use querycluster_config::{ClusterConfig, Layer, Level, Problem, Session, Source, TableName, did_you_mean};
use uuid::Uuid;

use self::statement::Mode;
pub use self::variables::{Overrides, split_list};
use crate::catalog::{Catalog, Loader};
use crate::error::refusal;
use crate::{
    Distribution, Engine, Parameters, Placement, QcOptions, SessionSpec, SystemTables, Workers, settings, sql,
};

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
    job: Job,
    built: Built,
    catalog: Catalog,
    /// `PREPARE` statements by name. Each `EXECUTE` plans again, so they outlast a change of session.
    prepared: HashMap<String, Statement>,
}

/// A merged session, and the engine's state for it.
struct Built {
    session: Session,
    spec: Arc<SessionSpec>,
    state: SessionState,
    workers: Option<Arc<dyn Workers>>,
}

impl Conversation {
    pub fn new(services: Services, config: Arc<ClusterConfig>, job: Job) -> Result<Self> {
        let built = Built::new(&services, &config, &job, &Uuid::new_v4().to_string())?;
        let catalog = Catalog::declared(&config)?;
        Ok(Self { services, config, job, built, catalog, prepared: HashMap::new() })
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

    async fn run_statements(&mut self, sql: &str, parameters: &Parameters) -> Result<Outcome> {
        let mut statements = sql::parse(sql, &self.built.state)?;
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
        let statements = sql::parse(sql, &self.built.state)?;
        let count = statements.len();
        let first_write = statements.iter().position(statement::is_write);
        let ends_with_variable = statements.last().is_some_and(variables::is_assignment);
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
        let parameters = sql::positional_fields(&plans)?;
        Ok(Description { schema, parameters, writes: first_write.is_some(), ends_with_variable })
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
            storage: &self.config.storage,
            system: self.services.system.as_deref(),
        }
    }
}

fn in_statement(error: DataFusionError, position: usize, count: usize) -> DataFusionError {
    if count == 1 { error } else { error.context(format!("statement {position} of {count}")) }
}

impl Built {
    fn new(services: &Services, config: &ClusterConfig, job: &Job, id: &str) -> Result<Self> {
        let source = Source::new(Level::Job, &job.name);
        let session = config.session_for(job.profile.as_deref()).map_err(refusal)?;
        let layer = job.overrides.applied_to(&job.layer);
        let session = session.merge(&source, &layer).map_err(|problem| refusal(source.locate(problem)))?;
        let spec = spec_of(&session, config, &services.engine)?;

        let mut settings = SessionConfig::new();
        if let Some(workers) = &services.workers {
            workers.add_options(&mut settings);
        }
        let builder = SessionStateBuilder::new_with_default_features()
            .with_config(settings)
            .with_session_id(id.to_owned());
        let state = services.engine.session(builder, &spec).map_err(|error| {
            // The engine's message quotes the entry; add where to find it.
            let message = crate::message(&error);
            match session.entries().find(|entry| {
                message.split(';').next().unwrap_or_default().contains(&format!("{:?}", entry.name))
            }) {
                Some(entry) => {
                    refusal(entry.source.locate(Problem::new(format!("{}s", entry.kind.as_str()), message)))
                }
                None => error,
            }
        })?;
        check_names(&session, &services.engine, &state)?;
        let QcOptions { worker_urls, distribution, .. } = QcOptions::of(state.config_options());
        let names_workers = worker_urls.as_ref().is_some_and(|list| !list.trim().is_empty());
        let workers = match (worker_urls, &services.workers) {
            (Some(list), Some(workers)) => Some(workers.at_urls(list)?),
            (_, None) if names_workers || *distribution == crate::Distribution::Always => {
                return plan_err!(
                    "`exec` runs in one process and has no workers, so qc.distribution cannot be always, \
                     and qc.worker_urls must be empty"
                );
            }
            (_, workers) => workers.clone(),
        };
        Ok(Self { session, spec: Arc::new(spec), state, workers })
    }
}

/// Defaults that differ between processes are settled here, so that workers get the same ones.
fn spec_of(session: &Session, config: &ClusterConfig, engine: &Engine) -> Result<SessionSpec> {
    let Layer { extensions, mut settings, headers, .. } = session.to_layer();
    // An opt-out takes the extension's settings from earlier layers with it.
    settings.retain(|key, _| {
        let opted_out = key.split_once('.').and_then(|(prefix, _)| session.opted_out.get_key_value(prefix));
        opted_out.is_none_or(|(name, by)| session.has_extension(name) || session.settings[key].1 == *by)
    });
    let distribution = if config.declares_workers { Distribution::Auto } else { Distribution::Off };
    settings.entry(settings::DISTRIBUTION.to_owned()).or_insert(distribution.to_string());
    // With one partition DataFusion plans no exchange, which leaves nothing to distribute.
    settings.entry(settings::TARGET_PARTITIONS.to_owned()).or_insert(engine.threads().max(2).to_string());
    let plugins = engine.extensions()?.plugin_digests(&extensions);
    Ok(SessionSpec { extensions, plugins, settings, headers, storage: config.storage.clone() })
}

/// A misspelt opt-out or lock would otherwise do nothing, silently.
fn check_names(session: &Session, engine: &Engine, state: &SessionState) -> Result<()> {
    for (field, names) in
        [("withoutExtensions", &session.opted_out), ("locked.extensions", &session.locked_extensions)]
    {
        for (name, source) in names {
            let locate = |error| refusal(source.locate(Problem::new(field, crate::message(&error))));
            engine.extensions()?.find(name).map_err(locate)?;
        }
    }
    if session.locked_settings.is_empty() {
        return Ok(());
    }
    let mut known = engine.extensions()?.option_names();
    known.extend(settings::values(state.config_options()).into_keys());
    match session.idle_setting_locks(&known).next() {
        Some((pattern, source)) => {
            let message = format!("{pattern:?} matches no setting{}", did_you_mean(pattern, &known));
            plan_err!("{}", source.locate(Problem::new("locked.settings", message)))
        }
        None => Ok(()),
    }
}
