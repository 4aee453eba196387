//! The coordinator's verdict on a config.

use std::sync::Arc;

use datafusion::error::DataFusionError;
use futures::{StreamExt, stream};
use querycluster_config::{Caller, ClusterConfig, Format, Problem, Table, TableName, Verdict};

use super::{Services, SessionRequest, SqlSession};
use crate::catalog::is_catalog_failure;
use crate::common::error::message;
use crate::sql;

const TABLES_AT_ONCE: usize = 8;

/// Builds every session, and opens every storage, table and view. The verdict's digest is left empty.
pub async fn validate(services: &Services, config: &Arc<ClusterConfig>) -> Verdict {
    let mut warnings = Vec::new();
    let problems = problems(services, config, &mut warnings).await;
    Verdict { digest: String::new(), problems, warnings }
}

/// One for each catalog that does not answer. That is no fault of the config.
pub async fn check_catalogs(services: &Services, config: &Arc<ClusterConfig>) -> Vec<Problem> {
    match SqlSession::new(services.clone(), Arc::clone(config), Caller::Admin, SessionRequest::default()) {
        Ok(session) => session.loader().catalog_problems().await,
        Err(error) => vec![Problem::new("spec.catalogs", message(&error))],
    }
}

/// For a table at whose location is a lake table of this format.
fn warning(table: &Table, format: Format) -> Option<String> {
    match (table.format, table.file_fields().next()) {
        (Some(plain), _) if !plain.is_lake() => Some(format!(
            "{} is a {format} table, but its format says to read every file, deleted rows included; remove `format`",
            table.name
        )),
        (None, Some(field)) => {
            Some(format!("{} is a {format} table, so its `{field}` has no effect", table.name))
        }
        _ => None,
    }
}

async fn problems(
    services: &Services,
    config: &Arc<ClusterConfig>,
    warnings: &mut Vec<Problem>,
) -> Vec<Problem> {
    let problem = |path: String, error: DataFusionError| Problem::new(path, message(&error));
    let open_session = |profile| {
        SqlSession::new(
            services.clone(),
            Arc::clone(config),
            Caller::Admin,
            SessionRequest { profile, ..SessionRequest::default() },
        )
    };
    if let Err(problem) = config.validate().and_then(|()| services.engine.plugins.extensions()) {
        return vec![problem];
    }
    for profile in [None].into_iter().chain(config.profiles.keys().cloned().map(Some)) {
        if let Err(error) = open_session(profile) {
            return vec![problem(String::new(), error)];
        }
    }
    let mut problems = Vec::new();
    for (index, storage) in config.storage.iter().enumerate() {
        let checked = services.engine.caches.connections.check(storage).await;
        problems.extend(checked.err().map(|error| problem(format!("spec.storage[{index}]"), error)));
    }
    for (index, catalog) in config.catalogs.iter().enumerate() {
        for (at, filter) in catalog.row_filters.iter().enumerate() {
            let path = format!("spec.catalogs[{index}].rowFilters[{at}].filter");
            problems.extend(sql::expression(&filter.filter).err().map(|error| problem(path, error)));
        }
    }
    if !problems.is_empty() {
        return problems;
    }

    let check = |(path, name): (String, String)| async move {
        let name = TableName::parse(&name).expect("the config's names are valid");
        let checked = async { open_session(None)?.loader().check(&name).await };
        (path, checked.await)
    };
    let tables = config
        .tables
        .iter()
        .enumerate()
        .map(|(at, table)| (format!("spec.tables[{at}]"), table.name.clone()));
    let views =
        config.views.iter().enumerate().map(|(at, view)| (format!("spec.views[{at}]"), view.name.clone()));
    // A broken table breaks its views, which would only repeat its problem.
    for group in [tables.collect::<Vec<_>>(), views.collect()] {
        let results: Vec<_> = stream::iter(group).map(check).buffered(TABLES_AT_ONCE).collect().await;
        for (at, (path, checked)) in results.into_iter().enumerate() {
            match checked {
                Ok(format) => warnings.extend(
                    format
                        .and_then(|format| warning(&config.tables[at], format))
                        .map(|why| Problem::new(path, why)),
                ),
                Err(error) if is_catalog_failure(&error) => warnings.push(problem(path, error)),
                Err(error) => problems.push(problem(path, error)),
            }
        }
        if !problems.is_empty() {
            return problems;
        }
    }
    Vec::new()
}
