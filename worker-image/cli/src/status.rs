//! `qc status`.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use querycluster_api::{EffectiveSession, FieldSource, SessionSource};
use querycluster_config::Locks;
use querycluster_config::wire::{CLUSTER_LABEL, COMPONENT_LABEL};

use crate::encoding::sanitize;
use crate::kubernetes::{Cluster, KubeArgs, is_ready};
use crate::output::table;

#[derive(clap::Args)]
pub struct Args {
    /// The QueryCluster's name. The exit code is 1 unless it is Ready
    cluster: String,
    #[command(flatten)]
    kube_args: KubeArgs,
}

pub async fn run(Args { cluster: name, kube_args }: Args) -> Result<()> {
    let cluster = Cluster::find(&kube_args, &name).await?;
    let status = cluster.resource.status.clone().unwrap_or_default();
    writeln!(stdout(), "Endpoint: {}", status.endpoint.as_deref().unwrap_or("none yet"))?;
    let conditions = status.conditions.iter();
    let rows = conditions
        .map(|one| [&one.type_, &one.status, &one.reason, &one.message].map(String::clone).to_vec());
    table(&["condition", "status", "reason", "message"], &rows.collect::<Vec<_>>())?;
    let workers = cluster.pods(&format!("{CLUSTER_LABEL}={name},{COMPONENT_LABEL}=worker")).await?;
    table(&["worker", "state", "restarts", "node"], &workers.iter().map(worker_row).collect::<Vec<_>>())?;
    let session = status.effective_session.unwrap_or_default();
    let entries = session.sources.iter().map(|entry| session_row(entry, &session));
    let limits = status.effective_limits.iter().map(|field| field_row("limit", field));
    let pod_fields = status.effective_pod_template.iter().map(|field| field_row("podTemplate", field));
    let entries: Vec<_> = entries.chain(limits).chain(pod_fields).collect();
    table(&["kind", "name", "value", "source"], &entries)?;
    if !session.locked.is_empty() {
        let Locks { extensions, settings, headers } = session.locked;
        writeln!(stdout(), "Locked: {}", sanitize(&[extensions, settings, headers].concat().join(", ")))?;
    }
    let generation = cluster.resource.metadata.generation;
    let mut current = status.conditions.iter().filter(|one| one.observed_generation == generation);
    ensure!(current.any(|one| one.type_ == "Ready" && one.status == "True"), "{name} is not Ready");
    Ok(())
}

fn worker_row(pod: &Pod) -> Vec<String> {
    let containers = || pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let waiting =
        containers().find_map(|container| container.state.as_ref()?.waiting.as_ref()?.reason.as_deref());
    let state = match waiting {
        _ if pod.metadata.deletion_timestamp.is_some() => "Draining",
        _ if is_ready(pod) => "Ready",
        reason => reason.unwrap_or("Starting"),
    };
    let restarts: i32 = containers().map(|container| container.restart_count).sum();
    let node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
    vec![pod.name_any(), state.to_owned(), restarts.to_string(), node.unwrap_or_default()]
}

fn session_row(
    SessionSource { kind, name, source, source_name }: &SessionSource,
    session: &EffectiveSession,
) -> Vec<String> {
    let value = match kind.as_str() {
        "setting" => session.settings.get(name),
        "header" => session.headers.get(name),
        _ => None,
    };
    vec![kind.clone(), name.clone(), value.cloned().unwrap_or_default(), format!("{source} {source_name}")]
}

fn field_row(
    kind: &str,
    FieldSource { name, value, source, source_name, locked_by }: &FieldSource,
) -> Vec<String> {
    let source = source.iter().zip(source_name).map(|(level, name)| format!("{level} {name}"));
    let notes: Vec<_> = source.chain(locked_by.iter().map(|name| format!("locked by {name}"))).collect();
    vec![kind.to_owned(), name.clone(), value.clone().unwrap_or_default(), notes.join(", ")]
}
