use querycluster_config::{ClusterConfig, Level, Problem, Source};

use crate::{Platform, QueryClusterSpec};

/// The config of the cluster `name`. Its revision is left empty.
pub fn coordinator_config(
    name: &str,
    spec: &QueryClusterSpec,
    platform: &Platform,
) -> Result<ClusterConfig, Problem> {
    if spec
        .workers
        .as_ref()
        .is_some_and(|workers| workers.replicas.is_some() && workers.autoscaling.is_some())
    {
        return Err(Problem::new("spec.workers", "set replicas or autoscaling, never both"));
    }
    let source = Source::new(Level::Cluster, name);
    let session =
        platform.session.clone().merge(&source, &spec.session).map_err(|problem| source.locate(problem))?;
    let storage = spec.storage.iter().enumerate().map(|(index, storage)| {
        storage.definition().map_err(|problem| problem.under(&format!("spec.storage[{index}]")))
    });
    let config = ClusterConfig {
        revision: String::new(),
        declares_workers: spec.workers.is_some() || !spec.worker_pools.is_empty(),
        autoscales: spec.autoscaling().is_some(),
        session,
        profiles: spec.profiles.clone(),
        users: spec.users.clone(),
        storage: storage.collect::<Result<_, _>>()?,
        tables: spec.tables.clone(),
        catalogs: spec.catalogs.clone(),
        views: spec.views.clone(),
        limits: platform.limits_with(&source, spec.limits.as_ref())?.limits,
        postgres: spec.postgres.clone(),
        oidc: spec.oidc.clone(),
        audit: spec.audit,
        history: spec.history.clone(),
    };
    config.validate()?;
    Ok(config)
}
