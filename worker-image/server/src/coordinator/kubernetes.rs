//! Following the cluster's ConfigMap, admin Secret, roster and worker pods. A mounted volume would take a
//! minute to show a change. While the API server is away, what was last seen stays in force.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, reflector};
use kube::{Api, Client, Resource, ResourceExt};
use querycluster_config::wire::*;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::configs::{self, Offered};
use super::{AdminLogin, Coordinator};
use crate::distributed::Member;
use crate::serving::Process;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub fn follow(
    coordinator: &Arc<Coordinator>,
    process: &Process,
    client: Client,
    cluster: &str,
    revision: &str,
) {
    let named =
        |suffix: &str| watcher::Config::default().fields(&format!("metadata.name={cluster}-{suffix}"));
    let (offers, offered) = watch::channel(Offered::default());
    process.compute.spawn(configs::keep(Arc::clone(coordinator), revision.to_owned(), offered));

    let this = Arc::clone(coordinator);
    tokio::spawn(watch_all(client.clone(), named("config"), move |maps: &[Arc<ConfigMap>]| {
        // A deleted ConfigMap is drift that the operator repairs; until then nothing changes.
        let Some(data) = maps.first().and_then(|map| map.data.as_ref()) else { return };
        let requested = data.get(WORKERS_KEY).and_then(|count| count.parse().ok());
        this.membership
            .send_modify(|membership| membership.requested = requested.unwrap_or(membership.requested));
        let offer = Offered {
            candidate: data.get(CANDIDATE_KEY).cloned(),
            accepted: data.get(ACCEPTED_KEY).cloned(),
        };
        offers.send_if_modified(|offered| std::mem::replace(offered, offer.clone()) != offer);
    }));

    let this = Arc::clone(coordinator);
    tokio::spawn(watch_all(client.clone(), named("admin"), move |secrets: &[Arc<Secret>]| {
        this.access.send_modify(|access| access.admin = AdminLogin::with_token(value(secrets, TOKEN_KEY)));
    }));

    let this = Arc::clone(coordinator);
    tokio::spawn(watch_all(client.clone(), named(ROSTER_SUFFIX), move |secrets: &[Arc<Secret>]| {
        // One that is deleted or damaged is drift too.
        if let Some(roster) = value(secrets, ROSTER_KEY).and_then(|json| serde_json::from_slice(json).ok()) {
            this.access.send_modify(|access| access.roster = Some(roster));
        }
    }));

    let this = Arc::clone(coordinator);
    let workers = format!("{CLUSTER_LABEL}={cluster},{COMPONENT_LABEL}=worker,{REVISION_LABEL}={revision}");
    tokio::spawn(watch_all(
        client,
        watcher::Config::default().labels(&workers),
        move |pods: &[Arc<Pod>]| {
            let mut members: Vec<Member> = pods.iter().filter_map(|pod| member(pod)).collect();
            members.sort_by(|a, b| a.name.cmp(&b.name));
            this.membership.send_modify(|membership| membership.members = members);
        },
    ));
}

fn value<'a>(secrets: &'a [Arc<Secret>], key: &str) -> Option<&'a [u8]> {
    Some(&secrets.first()?.data.as_ref()?.get(key)?.0)
}

fn member(pod: &Pod) -> Option<Member> {
    let status = pod.status.as_ref().filter(|_| pod.metadata.deletion_timestamp.is_none())?;
    status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    let address = SocketAddr::new(status.pod_ip.as_ref()?.parse().ok()?, FLIGHT_PORT);
    Some(Member { name: pod.name_any(), address: address.to_string() })
}

/// Calls `changed` with all the matching objects, after each change.
async fn watch_all<K>(client: Client, config: watcher::Config, changed: impl Fn(&[Arc<K>]))
where
    K: Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>,
    K: Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let events = watcher::watcher(Api::<K>::default_namespaced(client), config);
    let mut events =
        std::pin::pin!(events.modify(|object| object.managed_fields_mut().clear()).reflect(writer));
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(_) | Event::Delete(_) | Event::InitDone) => changed(&store.state()),
            Ok(Event::Init | Event::InitApply(_)) => {}
            Err(error) => {
                tracing::warn!(kind = %K::kind(&()), %error, "cannot watch; trying again");
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
}
