//! Why a pod is not ready.

use k8s_openapi::api::core::v1::{ContainerStatus, Event, Pod};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use crate::conditions::{Cause, Reason};

/// A pod that takes longer than this to get its containers may be stuck on a volume.
const USUAL_START: SignedDuration = SignedDuration::from_secs(4);

pub fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none() && conditions.any(|c| c.type_ == "Ready" && c.status == "True")
}

/// What the pod's status tells or, failing that, its Events.
pub async fn diagnose(client: &Client, pod: &Pod) -> kube::Result<Option<Cause>> {
    let waiting = pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Pending"));
    let slow = pod.creation_timestamp().is_some_and(|created| created.0 + USUAL_START < Timestamp::now());
    let cause = from_status(pod);
    if cause.is_some() || !(waiting && slow) {
        return Ok(cause);
    }
    let warnings = ListParams::default()
        .fields(&format!("involvedObject.uid={},type=Warning", pod.uid().unwrap_or_default()));
    let events = Api::<Event>::namespaced(client.clone(), &pod.namespace().unwrap_or_default())
        .list(&warnings)
        .await?;
    let about_volume =
        |event: &&Event| matches!(event.reason.as_deref(), Some("FailedMount" | "FailedAttachVolume"));
    let message = events.items.iter().rfind(about_volume).and_then(|event| event.message.as_ref());
    Ok(message.map(|message| {
        Cause::new(Reason::MountFailed, format!("pod {} cannot mount a volume: {message}", pod.name_any()))
    }))
}

fn from_status(pod: &Pod) -> Option<Cause> {
    let status = pod.status.as_ref()?;
    let unscheduled =
        status.conditions.iter().flatten().find(|c| c.reason.as_deref() == Some("Unschedulable"));
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let (reason, what) = match unscheduled {
        Some(condition) => {
            (Reason::Unschedulable, format!("cannot be scheduled: {}", text(&condition.message)))
        }
        None => containers.filter(|container| !container.ready).find_map(from_container)?,
    };
    Some(Cause::new(reason, format!("pod {} {what}", pod.name_any())))
}

fn from_container(container: &ContainerStatus) -> Option<(Reason, String)> {
    let state = container.state.as_ref()?;
    let waiting = state.waiting.as_ref().map(|waiting| (text(&waiting.reason), text(&waiting.message)));
    match waiting {
        Some((reason, message)) if reason.contains("Image") => Some((
            Reason::ImagePullFailed,
            format!("cannot pull the image {}: {reason}: {message}", container.image),
        )),
        Some((reason, message)) if reason.starts_with("CreateContainer") => {
            Some((Reason::PodRefused, format!("cannot create the container {}: {message}", container.name)))
        }
        _ if state.running.is_some() && container.restart_count < 2 => None,
        _ => {
            let ended =
                state.terminated.as_ref().or_else(|| container.last_state.as_ref()?.terminated.as_ref())?;
            let how = format!("exit code {}, {}", ended.exit_code, text(&ended.reason));
            let what = format!(
                "does not stay up: its container {} ended ({how}). {}",
                container.name,
                text(&ended.message)
            );
            Some((Reason::PodCrashed, what.trim_end().to_owned()))
        }
    }
}

fn text(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}
