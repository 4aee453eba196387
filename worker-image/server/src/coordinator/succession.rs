//! How one coordinator makes way for another.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::peers::Peer;

/// A Deployment replaces a deleted pod within moments, or never.
const REPLACEMENT_APPEARS: Duration = Duration::from_secs(1);
/// A replacement may have an image to pull, or no node to go to.
const REPLACEMENT_STARTS: Duration = Duration::from_secs(60);
/// A Service follows its pods up to a second late.
const SERVICE_FOLLOWS: Duration = Duration::from_secs(2);
const LAST_CALLS: Duration = Duration::from_secs(5);

/// Returns when a stopping coordinator may send its clients away: once the Service would take them
/// elsewhere, or there is nowhere to wait for. Until then it goes on as before, since a Service with no
/// ready pod still uses a terminating one.
pub async fn handed_over(stopping: &CancellationToken, mut peers: watch::Receiver<Vec<Peer>>) {
    stopping.cancelled().await;
    let mut any = async |within, holds: fn(&Peer) -> bool| {
        matches!(timeout(within, peers.wait_for(|peers| peers.iter().any(holds))).await, Ok(Ok(_)))
    };
    if any(REPLACEMENT_APPEARS, |peer| !peer.is_terminating).await
        && any(REPLACEMENT_STARTS, Peer::takes_clients).await
    {
        sleep(SERVICE_FOLLOWS).await;
    }
}

/// Returns when the cluster is being deleted. Its queries must not hold that up for the whole grace period.
pub async fn abandoned(stopping: &CancellationToken, mut is_ending: watch::Receiver<bool>) {
    stopping.cancelled().await;
    // A ConfigMap that is deleted by mistake is back at once.
    loop {
        drop(is_ending.wait_for(|is_ending| *is_ending).await);
        if timeout(LAST_CALLS, is_ending.wait_for(|is_ending| !is_ending)).await.is_err() {
            return tracing::warn!("ending the open calls, since the cluster is being deleted");
        }
    }
}

/// Whether a new coordinator leaves the clients to another revision. It does until it has a worker,
/// so a revision whose workers never start takes nothing over.
pub fn defers(revision: &str, peers: &[Peer], lacks_workers: bool) -> bool {
    lacks_workers && peers.iter().any(|peer| peer.takes_clients() && peer.revision != revision)
}
