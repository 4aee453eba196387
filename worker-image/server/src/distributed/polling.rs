//! Asks the workers of a running plan for their tasks' figures, and notes when one does not answer.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::tracking::MAX_SILENCE;
use super::{Channels, Member, Trace, progress};

/// A query that is over sooner costs no call.
const INTERVAL: Duration = Duration::from_secs(1);

type Poller = AbortOnDropHandle<()>;
/// A plan's id, and a worker's address.
type Key = (String, String);

#[derive(Clone)]
pub(super) struct Polling {
    channels: Channels,
    trace: Trace,
    may_count: bool,
    pollers: Arc<Mutex<HashMap<Key, Weak<Poller>>>>,
}

impl Polling {
    pub fn new(channels: Channels, trace: Trace, may_count: bool) -> Self {
        Self { channels, trace, may_count, pollers: Arc::default() }
    }

    /// The worker is asked for as long as any of its tasks of this plan holds the result.
    pub fn follow(&self, plan: &str, worker: &Member) -> Arc<Poller> {
        let mut pollers = self.pollers.lock().expect("no panic while locked");
        let known = pollers.entry((plan.to_owned(), worker.address.clone())).or_default();
        known.upgrade().unwrap_or_else(|| {
            let poller =
                Arc::new(Poller::new(tokio::spawn(self.clone().poll(plan.to_owned(), worker.clone()))));
            *known = Arc::downgrade(&poller);
            poller
        })
    }

    async fn poll(self, plan: String, worker: Member) {
        let mut stall = None;
        loop {
            sleep(INTERVAL).await;
            let (asked, mut call) = (Instant::now(), pin!(progress::ask(&self.channels, &worker, &plan)));
            let early = timeout(MAX_SILENCE, &mut call).await;
            if !matches!(early, Ok(Ok(_))) && stall.is_none() {
                stall = self.trace.stalled(&worker.name, asked);
            }
            let answer = match early {
                Ok(answer) => answer,
                Err(_) => call.await,
            };
            let Ok(readings) = answer else { continue };
            stall = None;
            for (id, reading) in readings.into_iter().filter(|_| self.may_count) {
                self.trace.task_reported(&id, reading);
            }
        }
    }
}
