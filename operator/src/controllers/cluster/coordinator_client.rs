//! HTTP requests to coordinators.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use k8s_openapi::api::core::v1::Service;
use querycluster_config::Report;
use querycluster_config::wire::{HTTP_PORT, INTERNAL_NAME, REPORT_PATH};

/// Longer than a coordinator holds a request open.
const REPORT_TIMEOUT: Duration = Duration::from_secs(15);
const PROBE_TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub struct Credentials {
    pub token: String,
    pub ca_certificate: String,
}

/// A long poll: the coordinator answers once its report differs from `last`.
pub async fn next_report(
    address: SocketAddr,
    has_tls: bool,
    credentials: &Credentials,
    last: Option<&Report>,
) -> reqwest::Result<Report> {
    let path = format!("{REPORT_PATH}?after={}", last.map(Report::digest).unwrap_or_default());
    let request = get(address, has_tls.then_some(credentials.ca_certificate.as_str()), &path)?;
    request
        .bearer_auth(&credentials.token)
        .timeout(REPORT_TIMEOUT)
        .send()
        .await?
        .error_for_status()?
        .json()
        .await
}

/// A Service starts to answer up to a second after its pods are ready.
pub async fn probe_service(service: Option<&Service>, ca_certificate: Option<&str>) -> bool {
    let ip = service.and_then(|service| service.spec.as_ref()?.cluster_ip.as_ref()?.parse::<IpAddr>().ok());
    let Some(address) = ip.map(|ip| SocketAddr::new(ip, HTTP_PORT)) else { return false };
    let response = async { get(address, ca_certificate, "/readyz")?.timeout(PROBE_TIMEOUT).send().await };
    response.await.is_ok_and(|response| response.status().is_success())
}

/// With a `ca_certificate`, uses TLS and trusts only that CA. Connections are not reused: an open one would
/// not show whether a Service accepts new ones.
fn get(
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
        return Ok(client.build()?.get(format!("http://{address}{path}")));
    };
    let client = client.add_root_certificate(reqwest::Certificate::from_pem(ca_certificate.as_bytes())?);
    Ok(client
        .resolve(INTERNAL_NAME, address)
        .build()?
        .get(format!("https://{INTERNAL_NAME}:{}{path}", address.port())))
}
