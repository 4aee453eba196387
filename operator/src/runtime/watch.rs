//! Running a watch in the background.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::Api;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::{self, Store};
use kube::runtime::watcher::{self, Event};

use crate::model::object::Object;

/// Not kube's `default_backoff`: after an outage it can leave a cache stale for a minute, while the
/// leader is already acting on it.
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(super) enum Change<'a, K> {
    Object(&'a K),
    /// Anything may have changed. kube's `touched_objects` would miss what was deleted meanwhile.
    Relisted,
}

/// Returns once the cache has synced.
pub(super) async fn spawn_reflector<K: Object>(
    api: Api<K>,
    labels: &str,
    on_change: impl Fn(Change<K>) + Send + 'static,
) -> Store<K> {
    let (store, writer) = reflector::store();
    let events = watcher::watcher(api, watcher::Config::default().labels(labels));
    let events = events.modify(|object| object.meta_mut().managed_fields = None).reflect(writer);
    tokio::spawn(forward_changes(events.boxed(), on_change));
    store.wait_until_ready().await.expect("the watch never ends");
    store
}

/// Caches nothing.
pub(super) fn spawn_watcher<K: Object>(
    api: Api<K>,
    labels: &str,
    on_change: impl Fn(Change<K>) + Send + 'static,
) {
    let events = watcher::watcher(api, watcher::Config::default().labels(labels));
    tokio::spawn(forward_changes(events.boxed(), on_change));
}

async fn forward_changes<K: Object>(
    mut events: BoxStream<'static, watcher::Result<Event<K>>>,
    on_change: impl Fn(Change<K>),
) {
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(object) | Event::Delete(object)) => on_change(Change::Object(&object)),
            Ok(Event::InitDone) => on_change(Change::Relisted),
            Ok(Event::Init | Event::InitApply(_)) => {}
            Err(error) => {
                tracing::warn!(kind = %K::kind(&()), %error, "cannot watch; check the CRDs and the operator's RBAC");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }
}
