//! What the work queues and the HTTP server share.

use tokio::sync::watch;

use crate::runtime::metrics::Metrics;

#[derive(Clone)]
pub struct OperatorState {
    pub is_leader: watch::Receiver<bool>,
    pub metrics: Metrics,
}
