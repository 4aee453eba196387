//! Snapshots for tests. A spec or a status is the inside of a YAML flow mapping.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use querycluster_api::{QueryCluster, QueryJob, QueryJobSpec};
use querycluster_config::JobState;

use super::attempt::Runner;
use super::snapshot::Snapshot;
use crate::model::fixtures::yaml;
use crate::model::parent::Parent;
use crate::model::raw::Raw;

const EPOCH: &str = "'1970-01-01T00:00:00Z'";

/// A cluster at generation 2, with this Ready condition.
pub fn cluster(spec: &str, status: &str, reason: &str, observed_generation: i64) -> Arc<Raw<QueryCluster>> {
    let ready = format!(
        "{{type: Ready, status: '{status}', reason: {reason}, message: why, \
         observedGeneration: {observed_generation}, lastTransitionTime: {EPOCH}}}"
    );
    Arc::new(yaml(&format!(
        "{{metadata: {{generation: 2}}, spec: {{{spec}}}, status: {{conditions: [{ready}]}}}}"
    )))
}

/// A job on a ready cluster, 100 seconds after its creation.
pub fn snapshot(spec: &str, status: &str, pod: Option<Pod>) -> Snapshot {
    let job: Raw<QueryJob> = yaml(&format!(
        "{{metadata: {{name: j, namespace: ns, uid: u, creationTimestamp: {EPOCH}}}, \
         spec: {{cluster: c, sql: SELECT 1, {spec}}}, status: {{{status}}}}}"
    ));
    let recorded =
        pod.clone().filter(|pod| pod.metadata.uid.as_deref() == job.status_field("queryId").as_str());
    Snapshot {
        runner: Runner {
            is_gone: recorded.is_none(),
            pod: recorded.map(Arc::new),
            is_on_lost_node: false,
            is_on_steady_node: true,
        },
        query_state: Some(JobState::Unknown),
        progress: None,
        pod_defaults: Ok(Default::default()),
        parent: Parent::new(&job, "c"),
        spec: job.parse_spec().unwrap_or_default(),
        parse_error: job.parse_spec::<QueryJobSpec>().err(),
        status: job.status().unwrap(),
        job: Arc::new(job),
        pod: pod.map(Arc::new),
        pod_failure: None,
        job_pods: Vec::new(),
        cluster: Some(cluster("", "True", "Available", 2)),
        cluster_pods: Vec::new(),
        cluster_configs: Default::default(),
        default_image: "v1".to_owned(),
        now: Timestamp::from_second(100).unwrap(),
    }
}
