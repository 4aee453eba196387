//! Step 1: read a snapshot from the caches, the API server and the coordinators' last reports.

use anyhow::Context as _;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Secret, ServiceAccount};
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client};
use querycluster_api::{QueryCluster, QueryClusterSpec};
use querycluster_config::wire::{AUTHORITY_KEY, CLUSTER_LABEL, TOKEN_KEY};

use super::context::Context;
use super::coordinator_client::Credentials;
use super::references::{Reference, ReferenceKind, references};
use super::scale_spec::ScaleSpec;
use super::snapshot::{SecretsOutcome, Snapshot};
use crate::model::names::{ADMIN_SUFFIX, CONFIG_SUFFIX, COORDINATOR, MUTUAL_TLS_SUFFIX, is_valid_name};
use crate::model::object::NamespacedObject;
use crate::model::parent::Parent;
use crate::model::raw::Raw;
use crate::resources::{cluster_has_tls, secret_value};
use crate::runtime::api;
use crate::runtime::cache::{Caches, get_cached, list_cached};

pub async fn fetch(
    context: &Context,
    parent: Parent,
    cluster: &Raw<QueryCluster>,
    secrets: SecretsOutcome,
) -> anyhow::Result<Snapshot> {
    let (client, caches, namespace) = (&context.client, &context.caches, parent.namespace.as_str());
    let spec = cluster.parse_spec::<QueryClusterSpec>();
    let missing_reference = match &spec {
        Ok(spec) if !spec.suspend => first_missing_reference(client, namespace, spec).await?,
        _ => None,
    };
    let config_map =
        api::get(client, &caches.config_maps, namespace, &parent.child_name(CONFIG_SUFFIX)).await?;

    let pods = list_cached(&caches.pods, namespace, CLUSTER_LABEL, &parent.cluster);
    let mut deployments = list_cached(&caches.deployments, namespace, CLUSTER_LABEL, &parent.cluster);
    deployments.retain(|deployment| parent.owns(deployment.as_ref()));
    let credentials = credentials(caches, &parent);
    let has_tls = cluster_has_tls(&pods, !cluster.spec["tls"].is_null());
    Ok(Snapshot {
        spec,
        scale: ScaleSpec::parse(&cluster.spec)?,
        default_image: context.default_image.clone(),
        defaults: context.global.defaults.state(),
        namespace_labels: context
            .global
            .namespace_labels(namespace)
            .context("the namespace is not in the cache yet")?,
        missing_reference,
        secrets,
        config_map,
        service: get_cached(&caches.services, namespace, &parent.cluster),
        service_account: get_cached(&caches.service_accounts, namespace, &parent.child_name(COORDINATOR)),
        role_binding: get_cached(&caches.role_bindings, namespace, &parent.child_name(COORDINATOR)),
        deployments,
        reports: context.poller.latest(&pods, &credentials),
        pods,
        service_ca: has_tls.then_some(credentials.ca_certificate),
        now: Timestamp::now(),
        parent,
    })
}

fn credentials(caches: &Caches, parent: &Parent) -> Credentials {
    let text = |suffix, key| {
        let secret = get_cached(&caches.secrets, &parent.namespace, &parent.child_name(suffix));
        let value = secret.as_ref().and_then(|secret| secret_value(secret, key));
        String::from_utf8_lossy(value.unwrap_or_default()).trim().to_owned()
    };
    Credentials {
        token: text(ADMIN_SUFFIX, TOKEN_KEY),
        ca_certificate: text(MUTUAL_TLS_SUFFIX, AUTHORITY_KEY),
    }
}

async fn first_missing_reference(
    client: &Client,
    namespace: &str,
    spec: &QueryClusterSpec,
) -> kube::Result<Option<Reference>> {
    for reference in references(spec) {
        let name = &reference.name;
        let found = match reference.kind {
            ReferenceKind::ConfigMap => exists::<ConfigMap>(client, namespace, name).await,
            ReferenceKind::PersistentVolumeClaim => {
                exists::<PersistentVolumeClaim>(client, namespace, name).await
            }
            ReferenceKind::Secret => exists::<Secret>(client, namespace, name).await,
            ReferenceKind::ServiceAccount => exists::<ServiceAccount>(client, namespace, name).await,
        };
        if !found? {
            return Ok(Some(reference));
        }
    }
    Ok(None)
}

async fn exists<K: NamespacedObject>(client: &Client, namespace: &str, name: &str) -> kube::Result<bool> {
    let api = Api::<K>::namespaced(client.clone(), namespace);
    Ok(is_valid_name(name) && api.get_metadata_opt(name).await?.is_some())
}
