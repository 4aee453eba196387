//! A work queue: kube's controller, plus leadership, a time-out and per-object backoff, which it lacks.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::reflector::{ObjectRef, Store};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::model::object::Object;
use crate::runtime::state::OperatorState;

const CONCURRENCY: u16 = 16;
/// The client has no read time-out of its own.
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

pub struct WorkQueue<K: Object> {
    state: OperatorState,
    trigger: Trigger<K>,
    one: UnboundedReceiver<ObjectRef<K>>,
    all: UnboundedReceiver<()>,
}

/// Adds to a queue. Sending fails only while the process exits, so errors are ignored.
#[derive(Clone)]
pub struct Trigger<K: Object> {
    one: UnboundedSender<ObjectRef<K>>,
    all: UnboundedSender<()>,
}

impl<K: Object> Trigger<K> {
    pub fn enqueue(&self, reference: ObjectRef<K>) {
        let _ = self.one.send(reference);
    }

    pub fn enqueue_all(&self) {
        let _ = self.all.send(());
    }
}

impl<K: Object> WorkQueue<K> {
    pub fn new(state: &OperatorState) -> Self {
        let ((send_one, one), (send_all, all)) = (unbounded_channel(), unbounded_channel());
        Self { state: state.clone(), trigger: Trigger { one: send_one, all: send_all }, one, all }
    }

    pub fn trigger(&self) -> Trigger<K> {
        self.trigger.clone()
    }

    pub async fn run<Reconcile>(
        self,
        store: Store<K>,
        reconcile: impl Fn(Arc<K>) -> Reconcile + Clone + Send + 'static,
    ) where
        Reconcile: Future<Output = anyhow::Result<Action>> + Send + 'static,
    {
        let runner = Runner { state: self.state, store: store.clone(), failures: Mutex::default() };
        let attempt = |object: Arc<K>, runner: Arc<Runner<K>>| {
            let (reference, reconcile) = (ObjectRef::from_obj(&*object), reconcile.clone());
            async move { Ok::<_, Infallible>(runner.reconcile_as_leader(reference, reconcile).await) }
        };
        Controller::for_stream(stream::pending(), store)
            .with_config(Config::default().concurrency(CONCURRENCY))
            .reconcile_on(UnboundedReceiverStream::new(self.one))
            .reconcile_all_on(UnboundedReceiverStream::new(self.all))
            .run(attempt, |_, never, _| match *never {}, Arc::new(runner))
            .for_each(async |_| {})
            .await;
    }
}

struct Runner<K: Object> {
    state: OperatorState,
    store: Store<K>,
    /// Consecutive failures, by object.
    failures: Mutex<HashMap<ObjectRef<K>, u32>>,
}

impl<K: Object> Runner<K> {
    async fn reconcile_as_leader<Reconcile: Future<Output = anyhow::Result<Action>>>(
        &self,
        reference: ObjectRef<K>,
        reconcile: impl FnOnce(Arc<K>) -> Reconcile,
    ) -> Action {
        let mut is_leader = self.state.is_leader.clone();
        drop(is_leader.wait_for(|is_leader| *is_leader).await);
        // The object may have changed while this replica was on standby.
        let Some(object) = self.store.get(&reference) else { return Action::await_change() };
        let start = Instant::now();
        let result = tokio::select! {
            biased;
            _ = is_leader.wait_for(|is_leader| !is_leader) => return Action::requeue(Duration::ZERO),
            done = tokio::time::timeout(RECONCILE_TIMEOUT, reconcile(object)) => done.unwrap_or_else(|elapsed| Err(elapsed.into())),
        };
        let error = result.as_ref().err().filter(|error| !is_conflict(error));
        if let Some(error) = error {
            tracing::warn!(object = %reference, "{error:#}");
        }
        self.state.metrics.record(&K::kind(&()), start.elapsed(), error.is_some());
        let mut failures = self.failures.lock().expect("no panic while locked");
        let previous = failures.remove(&reference).unwrap_or(0);
        result.unwrap_or_else(|_| {
            failures.insert(reference, previous + 1);
            Action::requeue(MAX_BACKOFF.min(MIN_BACKOFF * (1 << previous.min(10))))
        })
    }
}

/// A conflict only means that the cache was stale, so it is retried without being reported.
fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.is_conflict())
}
