use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::Parent;

/// A quarter of the pods, rounded up, may be away at once. If those that are away are not coming back, a
/// node's drain would wait for good, so the budget gives way: an evicted pod still finishes its queries.
pub fn budget(parent: &Parent, component: &str, gives_way: bool) -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::String(if gives_way { "100%" } else { "25%" }.to_owned())),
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
