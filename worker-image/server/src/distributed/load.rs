//! How busy a worker is.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http_body_util::BodyExt;
use querycluster_engine::Engine;
use serde::{Deserialize, Serialize};

use super::{Channels, Member, Tasks};
use crate::allocator::allocated_bytes;
use crate::net::metrics::Scrape;

pub(super) const PATH: &str = "/querycluster.Worker/Load";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub struct Load {
    tasks: usize,
    allocated_bytes: usize,
    reserved_bytes: usize,
    spill_bytes: u64,
    limit_bytes: Option<usize>,
}

impl Load {
    /// `None` if the worker does not answer.
    pub async fn ask(channels: &Channels, worker: &Member) -> Option<Self> {
        let answer = async {
            let body = channels.post(worker, PATH, Vec::new()).await.ok()?.into_body();
            serde_json::from_slice(&body.collect().await.ok()?.to_bytes()).ok()
        };
        tokio::time::timeout(ANSWER_TIMEOUT, answer).await.ok()?
    }
}

/// A worker's own view.
#[derive(Clone)]
pub struct Gauges {
    pub engine: Arc<Engine>,
    pub tasks: Tasks,
    sent_bytes: Arc<AtomicU64>,
}

impl Gauges {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, tasks: Tasks::default(), sent_bytes: Arc::default() }
    }

    pub(super) fn count_sent(&self, bytes: usize) {
        self.sent_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn load(&self) -> Load {
        Load {
            tasks: self.tasks.count(),
            allocated_bytes: allocated_bytes(),
            reserved_bytes: self.engine.reserved_bytes(),
            spill_bytes: self.engine.spilled_bytes(),
            limit_bytes: self.engine.memory_limit(),
        }
    }

    pub fn scrape(&self) -> Scrape {
        let mut scrape = Scrape::of(&self.engine);
        scrape.gauge("tasks", "Tasks whose plans are in memory", self.tasks.count());
        scrape.counter(
            "shuffled_bytes",
            "Sent to other workers and to coordinators",
            self.sent_bytes.load(Relaxed),
        );
        scrape
    }
}
