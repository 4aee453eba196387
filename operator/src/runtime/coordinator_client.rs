//! HTTP requests to coordinators.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use k8s_openapi::api::core::v1::Service;
use querycluster_config::wire::{AUTHORITY_KEY, HTTP_PORT, INTERNAL_NAME, JOBS_PATH, REPORT_PATH, TOKEN_KEY};
use querycluster_config::{JobAction, JobState, Progress, Report};
use reqwest::{Method, StatusCode};

use super::cache::{Caches, get_cached};
use crate::model::names::{ADMIN_SUFFIX, MUTUAL_TLS_SUFFIX};
use crate::model::parent::Parent;
use crate::model::secrets::secret_value;

/// Longer than a coordinator holds a request open.
const REPORT_TIMEOUT: Duration = Duration::from_secs(15);
const JOB_TIMEOUT: Duration = Duration::from_secs(3);
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub struct Credentials {
    pub token: String,
    pub ca_certificate: String,
}

impl Credentials {
    pub fn of(caches: &Caches, parent: &Parent) -> Self {
        let text = |suffix, key| {
            let secret = get_cached(&caches.secrets, &parent.namespace, &parent.child_name(suffix));
            let value = secret.as_ref().and_then(|secret| secret_value(secret, key));
            value.map(|value| String::from_utf8_lossy(value).trim().to_owned()).unwrap_or_default()
        };
        Self { token: text(ADMIN_SUFFIX, TOKEN_KEY), ca_certificate: text(MUTUAL_TLS_SUFFIX, AUTHORITY_KEY) }
    }

    fn request(
        &self,
        method: Method,
        address: SocketAddr,
        has_tls: bool,
        path: &str,
    ) -> reqwest::Result<reqwest::RequestBuilder> {
        let ca_certificate = has_tls.then_some(self.ca_certificate.as_str());
        Ok(request(method, address, ca_certificate, path)?.bearer_auth(&self.token))
    }
}

pub async fn job_state(
    address: SocketAddr,
    has_tls: bool,
    credentials: &Credentials,
    query_id: &str,
    action: JobAction,
) -> reqwest::Result<JobState> {
    let request = credentials.request(Method::POST, address, has_tls, &format!("{JOBS_PATH}/{query_id}"))?;
    let response = request.json(&action).timeout(JOB_TIMEOUT).send().await?;
    // An older image keeps no outcomes.
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(JobState::Unknown);
    }
    response.error_for_status()?.json().await
}

pub async fn job_progress(
    address: SocketAddr,
    has_tls: bool,
    credentials: &Credentials,
    query_id: &str,
) -> reqwest::Result<Option<Progress>> {
    let request = credentials.request(Method::GET, address, has_tls, &format!("{JOBS_PATH}/{query_id}"))?;
    request.timeout(PROGRESS_TIMEOUT).send().await?.error_for_status()?.json().await
}

/// A long poll: the coordinator answers once its report differs from `last`.
pub async fn next_report(
    address: SocketAddr,
    has_tls: bool,
    credentials: &Credentials,
    last: Option<&Report>,
) -> reqwest::Result<Report> {
    let path = format!("{REPORT_PATH}?after={}", last.map(Report::digest).unwrap_or_default());
    let request = credentials.request(Method::GET, address, has_tls, &path)?;
    request.timeout(REPORT_TIMEOUT).send().await?.error_for_status()?.json().await
}

/// A Service starts to answer up to a second after its pods are ready.
pub async fn probe_service(service: Option<&Service>, ca_certificate: Option<&str>) -> bool {
    let ip = service.and_then(|service| service.spec.as_ref()?.cluster_ip.as_ref()?.parse::<IpAddr>().ok());
    let Some(address) = ip.map(|ip| SocketAddr::new(ip, HTTP_PORT)) else { return false };
    let response = async {
        request(Method::GET, address, ca_certificate, "/readyz")?.timeout(PROBE_TIMEOUT).send().await
    };
    response.await.is_ok_and(|response| response.status().is_success())
}

/// With a `ca_certificate`, uses TLS and trusts only that CA. Connections are not reused: an open one would
/// not show whether a Service accepts new ones.
fn request(
    method: Method,
    address: SocketAddr,
    ca_certificate: Option<&str>,
    path: &str,
) -> reqwest::Result<reqwest::RequestBuilder> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(1))
        .tls_built_in_root_certs(false);
    let Some(ca_certificate) = ca_certificate else {
        return Ok(client.build()?.request(method, format!("http://{address}{path}")));
    };
    let client = client.add_root_certificate(reqwest::Certificate::from_pem(ca_certificate.as_bytes())?);
    Ok(client
        .resolve(INTERNAL_NAME, address)
        .build()?
        .request(method, format!("https://{INTERNAL_NAME}:{}{path}", address.port())))
}
