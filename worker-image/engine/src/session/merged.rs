//! From a request to its merged session.

use std::sync::Arc;

use datafusion::common::{Result, plan_err};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use querycluster_config::{
    Caller, Catalog, ClusterConfig, DEFAULT_CATALOG, Grants, Layer, Level, Problem, Session, Source,
    did_you_mean, parse_location, table_root,
};

use super::{Services, SessionRequest};
use crate::common::error::{BadEntry, denied, find_cause, invalid};
use crate::common::options::{Distribution, QcOptions};
use crate::common::session_spec::{Paths, SessionSpec};
use crate::execution::{Engine, Workers};
use crate::extensions::settings;
use crate::tables::row_filter::SessionView;

/// A merged session, and DataFusion's state for it.
pub(super) struct MergedSession {
    pub session: Session,
    pub spec: SessionSpec,
    pub state: SessionState,
    pub workers: Option<Arc<dyn Workers>>,
    /// Absent for the admin.
    pub grants: Option<Grants>,
}

impl MergedSession {
    pub fn view(&self) -> SessionView<'_> {
        SessionView { session: &self.session, spec: &self.spec, state: &self.state }
    }

    pub fn new(
        services: &Services,
        config: &ClusterConfig,
        caller: &Caller,
        request: &SessionRequest,
        id: &str,
    ) -> Result<Self> {
        let source = Source::new(Level::Job, &request.name);
        let session = config.session_of(caller, request.profile.as_deref()).map_err(invalid)?;
        let layer = request.overrides.applied_to(&request.layer);
        let session = session.merge(&source, &layer).map_err(|problem| invalid(source.locate(problem)))?;
        let chooses_workers =
            session.settings.get(settings::WORKER_URLS).is_some_and(|(_, by)| *by == source);
        if chooses_workers && *caller != Caller::Admin {
            return Err(denied(format!("only the admin may set {}", settings::WORKER_URLS)));
        }
        let grants = config.grants(caller, request.profile.as_deref()).map_err(invalid)?;
        if let Some((name, by)) =
            session.settings.get(settings::CATALOG).filter(|(name, _)| name != DEFAULT_CATALOG)
        {
            let is_hidden = *by == source && grants.as_ref().is_some_and(|grants| !grants.has_catalog(name));
            if is_hidden || config.catalog(name).is_none() {
                let why =
                    format!("setting {:?} cannot be {name:?}: there is no such catalog", settings::CATALOG);
                return Err(invalid(by.locate(Problem::new("settings", why))));
            }
        }
        let query_memory =
            config.limits_of(request.profile.as_deref()).query_memory.map(|limit| limit.bytes());
        let spec = spec_of(&session, config, grants.clone(), query_memory, &services.engine)?;

        let mut settings = SessionConfig::new();
        if let Some(workers) = &services.workers {
            workers.add_options(&mut settings);
        }
        let builder = SessionStateBuilder::new_with_default_features()
            .with_config(settings)
            .with_session_id(id.to_owned());
        let state = services.engine.session(builder, &spec).map_err(|error| {
            // Add which layer the entry is from.
            let name = find_cause::<BadEntry>(&error).map(|bad| bad.name.as_str());
            let message = crate::common::error::message(&error);
            match session.entries().find(|entry| Some(entry.name) == name) {
                Some(entry) => {
                    invalid(entry.source.locate(Problem::new(format!("{}s", entry.kind.as_str()), message)))
                }
                None => error,
            }
        })?;
        check_names(&session, &services.engine, &state)?;
        let workers = workers_of(&state, services)?;
        Ok(Self { session, spec, state, workers, grants })
    }
}

pub(super) fn workers_of(state: &SessionState, services: &Services) -> Result<Option<Arc<dyn Workers>>> {
    let QcOptions { worker_urls, distribution, .. } = QcOptions::of(state.config_options());
    let names_workers = worker_urls.as_ref().is_some_and(|list| !list.trim().is_empty());
    match (worker_urls, &services.workers) {
        (Some(list), Some(workers)) => workers.at_urls(list).map(Some),
        (_, None) if names_workers || *distribution == Distribution::Always => plan_err!(
            "`exec` runs in one process and has no workers, so qc.distribution cannot be always, \
             and qc.worker_urls must be empty"
        ),
        (_, workers) => Ok(workers.clone()),
    }
}

/// Defaults that differ between processes are fixed here, so that workers get the same ones.
fn spec_of(
    session: &Session,
    config: &ClusterConfig,
    grants: Option<Grants>,
    query_memory: Option<usize>,
    engine: &Engine,
) -> Result<SessionSpec> {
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
    let filtered = config.tables.iter().filter(|table| table.row_filter.is_some());
    let withheld = filtered.filter_map(|table| parse_location(&table.location).ok().map(table_root));
    let withheld = withheld.chain(config.catalogs.iter().flat_map(Catalog::filtered_directories));
    let paths = grants.map(|Grants { read, write, .. }| {
        let withheld = if read.is_empty() && write.is_empty() { Vec::new() } else { withheld.collect() };
        Paths { read, write, tables: Vec::new(), withheld }
    });
    Ok(SessionSpec {
        extensions,
        plugins,
        settings,
        headers,
        storage: config.storage.clone(),
        paths,
        query_memory,
    })
}

/// A misspelt opt-out or lock would otherwise do nothing, silently.
fn check_names(session: &Session, engine: &Engine, state: &SessionState) -> Result<()> {
    for (field, names) in
        [("withoutExtensions", &session.opted_out), ("locked.extensions", &session.locked_extensions)]
    {
        for (name, source) in names {
            let locate =
                |error| invalid(source.locate(Problem::new(field, crate::common::error::message(&error))));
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
