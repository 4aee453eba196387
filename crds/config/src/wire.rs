//! Names and addresses that more than one program has to agree on.

use std::net::IpAddr;

pub const FLIGHT_PORT: u16 = 50051;
pub const HTTP_PORT: u16 = 8080;
pub const POSTGRES_PORT: u16 = 5432;
/// Where a cluster's coordinators ask each other about their queries, over mutual TLS.
pub const PEER_PORT: u16 = 50052;
pub const REPORT_PATH: &str = "/api/v1/report";
/// A POST of a `JobAction` to this and `/QUERY_ID` is answered with a `JobState`, and a GET with its
/// `Progress` or null.
pub const JOBS_PATH: &str = "/api/v1/jobs";

/// The ConfigMap's key for the newest config, which coordinators check.
pub const CANDIDATE_KEY: &str = "candidate.json";
/// The ConfigMap's key for the last config that they found valid, which they serve.
pub const ACCEPTED_KEY: &str = "accepted.json";
/// The ConfigMap's key for the number of requested workers. It is kept apart from the config, so
/// that scaling works while an edit is being refused.
pub const WORKERS_KEY: &str = "workers";
/// The most workers that an autoscaling cluster can get, pools included.
pub const MAX_WORKERS_KEY: &str = "maxWorkers";
/// These are `true` or `false`, and are kept apart for the same reason.
pub const AUTOSCALES_KEY: &str = "autoscales";
pub const SUSPENDED_KEY: &str = "suspended";
/// The ConfigMap has this key while its namespace is being deleted.
pub const ENDING_KEY: &str = "ending";
/// The admin Secret's key.
pub const TOKEN_KEY: &str = "token";
/// The Secret `CLUSTER-qc-users` holds the `Roster` under this key.
pub const ROSTER_SUFFIX: &str = "qc-users";
pub const ROSTER_KEY: &str = "roster.json";

/// The keys of a TLS Secret, as cert-manager writes them.
pub const CERTIFICATE_KEY: &str = "tls.crt";
pub const PRIVATE_KEY_KEY: &str = "tls.key";
pub const AUTHORITY_KEY: &str = "ca.crt";
/// The name in the certificate that a cluster's own authority issues. It is never looked up. On the
/// client ports, the operator and jobs ask for it, and get that certificate in place of `spec.tls`.
pub const INTERNAL_NAME: &str = "querycluster.internal";

pub const PROFILE_HEADER: &str = "x-qc-profile";
pub const EXTENSIONS_HEADER: &str = "x-qc-extensions";
pub const WITHOUT_EXTENSIONS_HEADER: &str = "x-qc-without-extensions";
pub const SETTING_HEADER_PREFIX: &str = "x-qc-set-";

/// The Flight action that runs a `JobRequest` and answers with a `JobResult`.
pub const RUN_JOB_ACTION: &str = "RunJob";
/// The Flight action that answers with a `SignInClient`. It needs no token.
pub const SIGN_IN_ACTION: &str = "GetSignInClient";
/// The Flight action that answers with a `QueryProgress` or null, for the caller's running query whose
/// [`PROGRESS_KEY_HEADER`] is that of this call.
pub const PROGRESS_ACTION: &str = "GetProgress";
pub const PROGRESS_KEY_HEADER: &str = "qc-progress-key";
/// The Flight action whose first answer is a value for [`HELD_SESSION_HEADER`]. While the call is open, the coordinator
/// keeps what the statements with that header define.
pub const HOLD_SESSION_ACTION: &str = "HoldSession";
pub const HELD_SESSION_HEADER: &str = "qc-held-session";
/// The whole message of the error for a session that is not held here. Nothing has run.
pub const NO_HELD_SESSION: &str = "this coordinator does not hold the session, or no longer does";

/// A plugin that could not be copied from its image leaves the cause in a file with this after its name.
pub const STAGING_ERROR_SUFFIX: &str = ".error";

pub const CLUSTER_LABEL: &str = "querycluster.dev/cluster";
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
pub const REVISION_LABEL: &str = "querycluster.dev/revision";

/// The `qc` shell sends this header, since without a held session it repeats its user's definitions before each
/// statement. With this value, it leaves out those that were answered with [`CHANGED_CATALOG`].
pub const RESENDS_DEFINITIONS: (&str, &str) = ("qc-resends-definitions", "temporary");
/// In the answer to a statement whose effect is kept by a catalog.
pub const CHANGED_CATALOG: &str = "qc-changed-catalog";

/// In a pod: every address of the family that the pod's own address has, since a mesh or a port-forward
/// comes in on loopback.
pub fn bind_address(bind: Option<IpAddr>, pod_ip: Option<IpAddr>) -> IpAddr {
    bind.unwrap_or(match pod_ip {
        None => std::net::Ipv4Addr::LOCALHOST.into(),
        Some(IpAddr::V4(_)) => std::net::Ipv4Addr::UNSPECIFIED.into(),
        Some(IpAddr::V6(_)) => std::net::Ipv6Addr::UNSPECIFIED.into(),
    })
}
