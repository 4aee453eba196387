//! Labels, annotations and name suffixes. Those that other programs share are in `querycluster_config::wire`.

/// The field manager of our writes, and the value of our objects' managed-by label.
pub const MANAGER: &str = "querycluster-operator";

pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const JOB_LABEL: &str = "querycluster.dev/job";
pub const SCHEDULE_LABEL: &str = "querycluster.dev/schedule";
pub const POOL_LABEL: &str = "querycluster.dev/pool";
/// The pool label of `spec.workers`. It cannot clash, since a pool's name has no dot.
pub const MAIN_POOL: &str = "spec.workers";

pub const COORDINATOR: &str = "coordinator";
pub const WORKER: &str = "worker";

/// A digest of the pod's template, which tells whether a pod is up to date.
pub const TEMPLATE_ANNOTATION: &str = "querycluster.dev/template";

pub const CONFIG_SUFFIX: &str = "config";
pub const ADMIN_SUFFIX: &str = "admin";
pub const MUTUAL_TLS_SUFFIX: &str = "qc-mutual-tls";

/// Names from a spec go into request URLs, so they are checked first.
pub fn is_valid_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
