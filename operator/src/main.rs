//! The operator: fetch, validate, render, apply, report. Only the first and the fourth touch the
//! API server.

mod cache;
mod causes;
mod cluster;
mod conditions;
mod control;
mod defaults;
mod job;
mod raw;
mod render;

use std::io::IsTerminal;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::routing::get;
use clap::Parser;
use futures::future::{join, join_all};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use querycluster_config::wire::HTTP_PORT;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::cache::{Caches, Platform};
use crate::control::Queue;

/// The field manager of our writes, and the value of our objects' managed-by label.
const MANAGER: &str = "querycluster-operator";

#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run the operator.
    Run(RunArgs),
    /// Bring the CRDs up to this version. The chart runs this, since Helm itself never updates them.
    UpdateCrds,
}

#[derive(clap::Args)]
struct RunArgs {
    /// The image of clusters that pin none
    #[arg(long)]
    worker_image: String,
    /// A namespace to watch; may be repeated. Default: all
    #[arg(long = "namespace")]
    namespaces: Vec<String>,
    /// The address that /healthz is served on
    #[arg(long, env = "QC_POD_IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let command = Command::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,querycluster=info".into());
    tracing_subscriber::fmt().with_env_filter(filter).with_ansi(std::io::stdout().is_terminal()).init();
    let client = Client::try_default().await.context("cannot find the Kubernetes API")?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Every step leaves Kubernetes in a state that the next start picks up from, so stopping is instant.
    match command {
        Command::Run(args) => {
            tokio::select! { ran = run(client, args) => ran, _ = terminate.recv() => Ok(()) }
        }
        Command::UpdateCrds => update_crds(client).await,
    }
}

async fn run(client: Client, args: RunArgs) -> Result<()> {
    let scopes =
        if args.namespaces.is_empty() { vec![None] } else { args.namespaces.into_iter().map(Some).collect() };
    let (platform, defaults) = Platform::watch(&client).await;
    let platform = Arc::new(platform);
    let mut controllers = Vec::new();
    for namespace in scopes {
        let (clusters, jobs) = (Queue::new(), Queue::new());
        let caches = Arc::new(Caches::watch(&client, namespace.as_deref(), &clusters, &jobs).await);
        let clusters = cluster::control(&client, &caches, &platform, clusters, &args.worker_image);
        controllers.push(join(clusters, job::control(&client, &caches, jobs, &args.worker_image)));
    }
    // It opens only now, so the pod is ready when the caches are.
    let listener = tokio::net::TcpListener::bind((args.bind, HTTP_PORT)).await?;
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/healthz", get("alive"))).into_future());
    tracing::info!("watching");
    join(defaults::control(&client, &platform, defaults), join_all(controllers)).await;
    anyhow::bail!("the controllers ended")
}

async fn update_crds(client: Client) -> Result<()> {
    let api = Api::<CustomResourceDefinition>::all(client);
    for crd in querycluster_api::crds() {
        let (name, params) = (crd.name_any(), PatchParams::apply(MANAGER).force());
        api.patch(&name, &params, &Patch::Apply(crd))
            .await
            .with_context(|| format!("cannot update {name}"))?;
        tracing::info!(name, "the CRD is up to date");
    }
    Ok(())
}
