//! Everything that one reconcile decides on.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use querycluster_api::{QueryCluster, QueryJob, QueryJobSpec, QueryJobStatus};
use querycluster_config::{JobState, Problem, Progress};

use super::attempt::Runner;
use crate::model::conditions::Cause;
use crate::model::configs::Configs;
use crate::model::parent::Parent;
use crate::model::raw::Raw;
use crate::resources::PodDefaults;

pub struct Snapshot {
    pub job: Arc<Raw<QueryJob>>,
    pub parent: Parent,
    /// The default spec if there is a `parse_error`, since a running pod must still be followed.
    pub spec: QueryJobSpec,
    pub parse_error: Option<Problem>,
    pub status: QueryJobStatus,
    /// The current attempt's.
    pub pod: Option<Arc<Pod>>,
    pub pod_failure: Option<Cause>,
    /// These two are of a job that is running.
    pub runner: Runner,
    /// `Unknown` if the coordinators were not asked, and absent if one gave no answer.
    pub query_state: Option<JobState>,
    /// Present if it was due, and a coordinator has told it.
    pub progress: Option<Progress>,
    /// The pods of all attempts.
    pub job_pods: Vec<Arc<Pod>>,
    pub cluster: Option<Arc<Raw<QueryCluster>>>,
    pub cluster_pods: Vec<Arc<Pod>>,
    pub cluster_configs: Configs,
    pub default_image: String,
    pub pod_defaults: Result<PodDefaults, Problem>,
    pub now: Timestamp,
}
