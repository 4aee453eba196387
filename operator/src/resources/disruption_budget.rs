//! The PodDisruptionBudget of the coordinators or of the workers.

use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::model::parent::Parent;

/// Allows a quarter of the pods, rounded up, to be unavailable. While a pod is stuck it allows all, or a node
/// drain would never end. An evicted pod still finishes its queries.
pub fn disruption_budget(parent: &Parent, component: &str, is_stuck: bool) -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::String(if is_stuck { "100%" } else { "25%" }.to_owned())),
        selector: Some(LabelSelector {
            match_labels: Some(parent.selector(component)),
            match_expressions: None,
        }),
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".to_owned()),
        min_available: None,
    };
    let metadata = parent.metadata(parent.child_name(&format!("qc-{component}")), component);
    PodDisruptionBudget { metadata, spec: Some(spec), status: None }
}
