//! Step 2: check the job's spec, and whether its cluster takes queries. Pure.

use querycluster_api::{QueryClusterSpec, QueryClusterStatus};

use super::snapshot::Snapshot;
use crate::model::conditions::{Cause, Reason, find_condition};

pub struct Validated {
    pub spec_error: Option<Cause>,
    /// The cluster's spec, or why the job has to wait for it.
    pub cluster: Result<QueryClusterSpec, String>,
}

pub fn validate(snapshot: &Snapshot) -> Validated {
    Validated {
        spec_error: snapshot.parse_error.as_ref().map(Cause::invalid_spec),
        cluster: ready_cluster(snapshot),
    }
}

fn ready_cluster(snapshot: &Snapshot) -> Result<QueryClusterSpec, String> {
    let name = &snapshot.spec.cluster;
    let Some(cluster) = &snapshot.cluster else {
        return Err(format!(
            "there is no QueryCluster {name:?} in the namespace {}",
            snapshot.parent.namespace
        ));
    };
    let status: QueryClusterStatus = cluster.status().unwrap_or_default();
    // A job that is applied together with an edit of its cluster waits for that edit.
    let ready = find_condition(&status.conditions, "Ready")
        .filter(|ready| ready.observed_generation == cluster.metadata.generation);
    match ready {
        Some(ready) if ready.status == "True" || Reason::ServingLastGoodConfig.matches(ready) => {
            cluster.parse_spec().map_err(|problem| format!("the QueryCluster {name:?} is invalid: {problem}"))
        }
        Some(ready) => Err(format!("the QueryCluster {name:?} is not ready: {}", ready.message)),
        None => Err(format!("the QueryCluster {name:?} is not ready")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controllers::job::fixtures::{cluster, snapshot};

    #[test]
    fn a_job_waits_until_the_clusters_current_generation_serves_queries() {
        let not_ready = r#"the QueryCluster "c" is not ready"#;
        for (cluster, expected) in [
            (Some(cluster("", "True", "Available", 2)), None),
            (Some(cluster("", "False", "ServingLastGoodConfig", 2)), None),
            (Some(cluster("", "True", "Available", 1)), Some(not_ready)),
            (Some(cluster("", "False", "Starting", 2)), Some(&format!("{not_ready}: why"))),
            (
                Some(cluster("sesion: {}", "False", "ServingLastGoodConfig", 2)),
                Some(r#"the QueryCluster "c" is invalid: spec.sesion: unknown field"#),
            ),
            (None, Some(r#"there is no QueryCluster "c" in the namespace ns"#)),
        ] {
            let validated = validate(&Snapshot { cluster, ..snapshot("", "", None) });
            assert_eq!(validated.cluster.err().as_deref(), expected);
        }
    }
}
