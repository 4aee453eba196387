//! How a stopping coordinator hands its clients over to its replacement.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::peers::Peer;

/// A replacement may have an image to pull, or be unschedulable.
const REPLACEMENT_TIMEOUT: Duration = Duration::from_secs(60);
/// A Service's endpoints lag behind its pods by up to a second.
const ENDPOINTS_DELAY: Duration = Duration::from_secs(2);
/// Kubernetes looks at a namespace again five seconds after it has deleted its pods, and then not for minutes.
const DELETION_GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClusterState {
    Running,
    Suspended,
    Deleting,
}

/// Returns when a stopping coordinator may send its clients away: once the Service would take them
/// elsewhere, or no other will come. Until then it goes on as before, since a Service with no
/// ready pod still uses a terminating one.
pub async fn handed_over(
    stopping: &CancellationToken,
    mut peers: watch::Receiver<Vec<Peer>>,
    mut state: watch::Receiver<ClusterState>,
) {
    stopping.cancelled().await;
    let succeeded = async {
        drop(
            timeout(REPLACEMENT_TIMEOUT, peers.wait_for(|peers| peers.iter().any(Peer::takes_clients))).await,
        );
        sleep(ENDPOINTS_DELAY).await;
    };
    tokio::select! {
        () = succeeded => {}
        _ = state.wait_for(|state| *state != ClusterState::Running) => {}
    }
}

/// Returns when the cluster is being deleted. Its queries must not hold that up for the whole grace period.
pub async fn cluster_deleted(stopping: &CancellationToken, mut state: watch::Receiver<ClusterState>) {
    stopping.cancelled().await;
    // A ConfigMap that is deleted by mistake is back at once.
    loop {
        drop(state.wait_for(|state| *state == ClusterState::Deleting).await);
        if timeout(DELETION_GRACE, state.wait_for(|state| *state != ClusterState::Deleting)).await.is_err() {
            return tracing::warn!("ending the open calls, since the cluster is being deleted");
        }
    }
}

/// Whether a new coordinator leaves the clients to another revision. It does until it has a worker, so a
/// revision whose workers never start takes nothing over, even while the other's pod is being replaced.
pub fn waits_for_workers(revision: &str, peers: &[Peer], lacks_workers: bool) -> bool {
    lacks_workers && peers.iter().any(|peer| peer.revision != revision)
}
