//! Asking coordinators what they serve. Each is asked in a task of its own, with a request that it
//! holds open until it has news, so a silent pod never holds up a reconcile.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::ResourceExt;
use kube::runtime::reflector::{ObjectRef, Store};
use querycluster_api::QueryCluster;
use querycluster_config::Report;
use querycluster_config::wire::{CLUSTER_LABEL, HTTP_PORT, INTERNAL_NAME, REPORT_PATH};

use crate::model::names::COORDINATOR;
use crate::model::object::has_component;
use crate::model::raw::Raw;
use crate::resources::has_tls;
use crate::runtime::queue::Trigger;

/// Longer than a coordinator holds a request open.
const REPORT_TIMEOUT: Duration = Duration::from_secs(15);
const SERVICE_TIMEOUT: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// One failure is no news: the pod may be starting, or a step behind on a new token.
const FAILURES_UNTIL_SILENT: u32 = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Heard {
    NotYet,
    Silent(String),
    Report(Report),
}

#[derive(Clone, Debug, Default)]
pub struct Hearsay {
    /// By pod name.
    pub staying: BTreeMap<String, Heard>,
    /// Terminating coordinators still have queries, but no say on a config.
    pub leaving: Vec<Heard>,
}

impl Hearsay {
    pub fn get(&self, pod: &str) -> Option<&Heard> {
        self.staying.get(pod)
    }

    pub fn report(&self, pod: &str) -> Option<&Report> {
        match self.get(pod)? {
            Heard::Report(report) => Some(report),
            _ => None,
        }
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.staying.keys().filter_map(|pod| self.report(pod))
    }

    /// Any coordinator may refuse a config, and only a ready one may approve it.
    pub fn verdicts(&self, is_ready: impl Fn(&str) -> bool) -> impl Iterator<Item = &Report> {
        let refuses =
            |report: &Report| report.verdict.as_ref().is_some_and(|verdict| !verdict.problems.is_empty());
        self.staying
            .keys()
            .filter_map(move |pod| self.report(pod).filter(|report| refuses(report) || is_ready(pod)))
    }

    /// The queries that want workers. `None` if that is not known, and none is known of.
    pub fn demand(&self, is_ready: impl Fn(&str) -> bool) -> Option<usize> {
        let told = |heard: &Heard| if let Heard::Report(report) = heard { report.demand } else { None };
        // One that is silent and not ready is sent no queries.
        let staying = self.staying.iter().filter(|(pod, heard)| is_ready(pod) || told(heard).is_some());
        let all: Vec<_> = staying.map(|(_, heard)| heard).chain(&self.leaving).map(told).collect();
        let known = all.iter().flatten().sum();
        (known > 0 || (!all.is_empty() && all.iter().all(Option::is_some))).then_some(known)
    }
}

/// What it takes to ask a cluster's coordinators.
#[derive(Clone, Default)]
pub struct Keys {
    pub token: String,
    /// The certificate of the cluster's own authority.
    pub authority: String,
}

#[derive(Clone)]
pub struct Reports {
    clusters: Trigger<Raw<QueryCluster>>,
    pods: Store<Pod>,
    /// By pod UID: what to ask with, and the last answer.
    listeners: Arc<Mutex<HashMap<String, (Keys, Heard)>>>,
}

impl Reports {
    pub fn new(clusters: Trigger<Raw<QueryCluster>>, pods: Store<Pod>) -> Self {
        Self { clusters, pods, listeners: Arc::default() }
    }

    /// What each running coordinator among `pods` last said. One that is new is asked from now on.
    pub fn listen(&self, pods: &[Arc<Pod>], keys: &Keys) -> Hearsay {
        let mut listeners = self.listeners.lock().expect("no panic while locked");
        let mut hearsay = Hearsay::default();
        for pod in pods.iter().filter(|pod| address(pod).is_some()) {
            let listener = listeners.entry(pod.uid().unwrap_or_default()).or_insert_with(|| {
                tokio::spawn(self.clone().poll(Arc::clone(pod)));
                (Keys::default(), Heard::NotYet)
            });
            listener.0.clone_from(keys);
            match pod.metadata.deletion_timestamp {
                None => drop(hearsay.staying.insert(pod.name_any(), listener.1.clone())),
                Some(_) => hearsay.leaving.push(listener.1.clone()),
            }
        }
        hearsay
    }

    /// Ends when the pod does.
    async fn poll(self, pod: Arc<Pod>) {
        let uid = pod.uid().unwrap_or_default();
        let cluster =
            ObjectRef::new(&pod.labels()[CLUSTER_LABEL]).within(&pod.namespace().unwrap_or_default());
        let current = || self.pods.get(&ObjectRef::from_obj(&pod)).filter(|now| now.uid() == pod.uid());
        let mut failures = 0;
        while let Some(address) = current().and_then(|pod| address(&pod)) {
            let (keys, last) = self.listeners.lock().expect("no panic while locked")[&uid].clone();
            let heard = match ask(address, has_tls(&pod), &keys, &last).await {
                Ok(report) => {
                    failures = 0;
                    Heard::Report(report)
                }
                Err(error) => {
                    failures += 1;
                    tokio::time::sleep(LONGEST_PAUSE.min(FIRST_PAUSE * failures)).await;
                    if failures < FAILURES_UNTIL_SILENT {
                        continue;
                    } else {
                        Heard::Silent(error.without_url().to_string())
                    }
                }
            };
            if heard != last {
                self.listeners
                    .lock()
                    .expect("no panic while locked")
                    .entry(uid.clone())
                    .and_modify(|entry| entry.1 = heard);
                self.clusters.enqueue(cluster.clone());
            }
        }
        self.listeners.lock().expect("no panic while locked").remove(&uid);
    }

    /// A Service starts to answer up to a second after its pods are ready.
    pub async fn answers(&self, service: Option<&Service>, authority: Option<&String>) -> bool {
        let ip =
            service.and_then(|service| service.spec.as_ref()?.cluster_ip.as_ref()?.parse::<IpAddr>().ok());
        let Some(address) = ip.map(|ip| SocketAddr::new(ip, HTTP_PORT)) else { return false };
        let response = async { get(address, authority, "/readyz")?.timeout(SERVICE_TIMEOUT).send().await };
        response.await.is_ok_and(|response| response.status().is_success())
    }
}

async fn ask(address: SocketAddr, has_tls: bool, keys: &Keys, last: &Heard) -> reqwest::Result<Report> {
    let after = if let Heard::Report(report) = last { report.digest() } else { String::new() };
    let request = get(address, has_tls.then_some(&keys.authority), &format!("{REPORT_PATH}?after={after}"))?;
    request.bearer_auth(&keys.token).timeout(REPORT_TIMEOUT).send().await?.error_for_status()?.json().await
}

/// With an `authority`, over TLS and trusting it alone. Each request has its own connection: a kept one
/// would say nothing about whether a Service takes new ones.
fn get(
    address: SocketAddr,
    authority: Option<&String>,
    path: &str,
) -> reqwest::Result<reqwest::RequestBuilder> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(1))
        .tls_built_in_root_certs(false);
    let Some(authority) = authority else {
        return Ok(client.build()?.get(format!("http://{address}{path}")));
    };
    let client = client.add_root_certificate(reqwest::Certificate::from_pem(authority.as_bytes())?);
    Ok(client
        .resolve(INTERNAL_NAME, address)
        .build()?
        .get(format!("https://{INTERNAL_NAME}:{}{path}", address.port())))
}

fn address(pod: &Pod) -> Option<SocketAddr> {
    let is_coordinator = has_component(pod, COORDINATOR);
    let status = pod.status.as_ref().filter(|_| is_coordinator)?;
    status.phase.as_ref().filter(|phase| *phase == "Running")?;
    Some(SocketAddr::new(status.pod_ip.as_ref()?.parse().ok()?, HTTP_PORT))
}
