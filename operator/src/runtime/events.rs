//! Publishing and reading Kubernetes Events.

use k8s_openapi::api::core::v1::{self, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client, ResourceExt};

use crate::model::conditions::Cause;
use crate::model::diagnosis::{failure_in_events, failure_in_status, is_slow_to_start};
use crate::model::names::MANAGER;
use crate::model::object::Object;

const MAX_NOTE_BYTES: usize = 1000;

/// An Event only repeats the status, so a failure to send it is just logged.
pub async fn publish<K: Object>(client: &Client, object: &K, cause: &Cause) {
    let event = Event {
        type_: if cause.reason.is_warning() { EventType::Warning } else { EventType::Normal },
        reason: format!("{:?}", cause.reason),
        note: Some(cause.truncated_message(MAX_NOTE_BYTES)),
        action: "Reconcile".to_owned(),
        secondary: None,
    };
    tracing::info!(kind = %K::kind(&()), name = object.meta().name, namespace = object.meta().namespace, reason = event.reason, "{}", cause.message);
    // A shared recorder would fold this into an earlier Event with the same reason, and lose the note.
    let recorder = Recorder::new(client.clone(), MANAGER.into());
    if let Err(error) = recorder.publish(&event, &object.object_ref(&())).await {
        tracing::warn!(%error, "cannot send an Event");
    }
}

/// Why a pod is not ready. Its Events cost a request, so they are read only if its status does not say.
pub async fn diagnose_pod(client: &Client, pod: &Pod) -> kube::Result<Option<Cause>> {
    let failure = failure_in_status(pod);
    if failure.is_some() || !is_slow_to_start(pod, Timestamp::now()) {
        return Ok(failure);
    }
    let warnings = ListParams::default()
        .fields(&format!("involvedObject.uid={},type=Warning", pod.uid().unwrap_or_default()));
    let api = Api::<v1::Event>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    Ok(failure_in_events(pod, &api.list(&warnings).await?.items))
}
