//! What the controllers share: a queue that only the leader works off, a time limit, and backoff for each object.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use kube::Resource;
use kube::runtime::controller::{Action, Config, Controller};
use kube::runtime::reflector::{ObjectRef, Store};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::metrics::Metrics;

const AT_ONCE: u16 = 16;
/// The client has no read time-out of its own.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub trait Object:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Object for K {}

#[derive(Clone)]
pub struct Control {
    pub is_leader: watch::Receiver<bool>,
    pub metrics: Metrics,
}

/// The objects that need a look; `None` stands for all of them.
pub struct Queue<K: Object> {
    control: Control,
    sender: UnboundedSender<Option<ObjectRef<K>>>,
    receiver: UnboundedReceiver<Option<ObjectRef<K>>>,
}

#[derive(Clone)]
pub struct Trigger<K: Object>(UnboundedSender<Option<ObjectRef<K>>>);

impl<K: Object> Queue<K> {
    pub fn new(control: &Control) -> Self {
        let (sender, receiver) = unbounded_channel();
        Self { control: control.clone(), sender, receiver }
    }

    pub fn trigger(&self) -> Trigger<K> {
        Trigger(self.sender.clone())
    }

    pub async fn run<Reconcile>(
        self,
        store: Store<K>,
        reconcile: impl Fn(Arc<K>) -> Reconcile + Clone + Send + 'static,
    ) where
        Reconcile: Future<Output = anyhow::Result<Action>> + Send + 'static,
    {
        let all = store.clone();
        let wanted = UnboundedReceiverStream::new(self.receiver).flat_map(move |wanted| {
            let everything = || all.state().iter().map(|object| ObjectRef::from_obj(&**object)).collect();
            stream::iter(wanted.map_or_else(everything, |one| vec![one]))
        });
        let failures = Arc::new(Mutex::new(HashMap::new()));
        let (control, newest) = (self.control, store.clone());
        let attempt = |object: Arc<K>, failures: Arc<Mutex<HashMap<ObjectRef<K>, u32>>>| {
            let (reference, reconcile, newest) =
                (ObjectRef::from_obj(&*object), reconcile.clone(), newest.clone());
            let Control { mut is_leader, metrics } = control.clone();
            async move {
                drop(is_leader.wait_for(|leads| *leads).await);
                let Some(object) = newest.get(&reference) else { return Ok(Action::await_change()) };
                let start = Instant::now();
                let outcome = tokio::select! {
                    biased;
                    _ = is_leader.wait_for(|leads| !leads) => return Ok(Action::requeue(Duration::ZERO)),
                    done = tokio::time::timeout(TIME_LIMIT, reconcile(object)) => done.unwrap_or_else(|late| Err(late.into())),
                };
                let fault = outcome.as_ref().err().filter(|error| !is_conflict(error));
                fault.iter().for_each(|error| tracing::warn!(object = %reference, "{error:#}"));
                metrics.record(&K::kind(&()), start.elapsed(), fault.is_some());
                let mut failures = failures.lock().expect("no panic while locked");
                let earlier = failures.remove(&reference).unwrap_or(0);
                Ok::<_, std::convert::Infallible>(outcome.unwrap_or_else(|_| {
                    failures.insert(reference, earlier + 1);
                    Action::requeue(LONGEST_PAUSE.min(FIRST_PAUSE * (1 << earlier.min(10))))
                }))
            }
        };
        let controller = Controller::for_stream(stream::pending(), store)
            .with_config(Config::default().concurrency(AT_ONCE));
        controller
            .reconcile_on(wanted)
            .run(attempt, |_, never, _| match *never {}, failures)
            .for_each(async |_| {})
            .await;
    }
}

/// It only says that the cache was behind.
fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.is_conflict())
}

impl<K: Object> Trigger<K> {
    pub fn object(&self, reference: ObjectRef<K>) {
        // The queue goes only when the process ends.
        let _ = self.0.send(Some(reference));
    }

    pub fn all(&self) {
        let _ = self.0.send(None);
    }
}
