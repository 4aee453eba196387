//! The coordinator's verdict on a config.

use std::sync::Arc;

use datafusion::error::DataFusionError;
use futures::{StreamExt, stream};
use querycluster_config::{Caller, ClusterConfig, Problem, TableName};

use super::{Services, SessionRequest, SqlSession};
use crate::common::error::message;

const TABLES_AT_ONCE: usize = 8;

/// Builds every session, and opens every storage, table and view. Empty if all of them work.
pub async fn validate(services: &Services, config: &Arc<ClusterConfig>) -> Vec<Problem> {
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
    if !problems.is_empty() {
        return problems;
    }

    let check = |(path, name): (String, String)| async move {
        let name = TableName::parse(&name).expect("the config's names are valid");
        let checked = async { open_session(None)?.loader().check(&name).await };
        checked.await.err().map(|error| problem(path, error))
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
        let problems: Vec<_> = results.into_iter().flatten().collect();
        if !problems.is_empty() {
            return problems;
        }
    }
    Vec::new()
}
