//! Readers for a pod's status.

use k8s_openapi::api::core::v1::{Pod, PodCondition};

use crate::model::object::is_terminating;

pub fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

pub fn ready_condition(pod: &Pod) -> Option<&PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|condition| condition.type_ == "Ready")
}

pub fn is_ready(pod: &Pod) -> bool {
    !is_terminating(pod) && ready_condition(pod).is_some_and(|ready| ready.status == "True")
}

pub fn has_finished(pod: &Pod) -> bool {
    matches!(phase(pod), Some("Succeeded" | "Failed"))
}
