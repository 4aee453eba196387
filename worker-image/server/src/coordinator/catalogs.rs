//! Asks the served config's catalogs whether they answer, for the cluster's conditions.

use std::sync::Arc;
use std::time::Duration;

use querycluster_engine::check_catalogs;

use super::Coordinator;

const INTERVAL: Duration = Duration::from_secs(10);

pub async fn watch(coordinator: Arc<Coordinator>) {
    let mut served = coordinator.service.config.subscribe();
    loop {
        let config = served.borrow_and_update().as_ref().map(|served| Arc::clone(&served.config));
        let problems = match config.filter(|config| !config.catalogs.is_empty()) {
            Some(config) => Some(check_catalogs(&coordinator.service.services, &config).await),
            None => None,
        };
        if *coordinator.catalog_problems.borrow() != problems {
            problems.iter().flatten().for_each(|problem| tracing::warn!("{problem}"));
            coordinator.catalog_problems.send_replace(problems);
        }
        let _ = tokio::time::timeout(INTERVAL, served.changed()).await;
    }
}
