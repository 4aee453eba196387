//! The operator: fetch, validate, render, apply, report. Only the first and the fourth touch the
//! API server.

mod cache;
mod causes;
mod cluster;
mod conditions;
mod control;
mod defaults;
mod job;
mod leader;
mod metrics;
mod raw;
mod render;

use std::io::IsTerminal;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use clap::Parser;
use futures::future::{OptionFuture, join, join_all};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use querycluster_config::wire::HTTP_PORT;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing_subscriber::EnvFilter;

use crate::cache::{Caches, Platform};
use crate::control::{Control, Queue};
use crate::leader::Election;
use crate::metrics::Metrics;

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
    /// A Lease in the operator's namespace: only the replica that holds it acts. Default: this one does
    #[arg(long, requires = "identity")]
    lease: Option<String>,
    /// Names this replica in the Lease
    #[arg(long, env = "QC_POD_NAME")]
    identity: Option<String>,
    /// The address that /healthz, /readyz and /metrics are served on
    #[arg(long, env = "QC_POD_IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let command = Command::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,querycluster=info".into());
    let subscriber = tracing_subscriber::fmt().with_env_filter(filter);
    match std::env::var("QC_LOG_FORMAT").as_deref() {
        Ok("json") => subscriber.json().flatten_event(true).init(),
        _ => subscriber.with_ansi(std::io::stdout().is_terminal()).init(),
    }
    let client = Client::try_default().await.context("cannot find the Kubernetes API")?;
    match command {
        Command::Run(args) => run(client, args).await,
        Command::UpdateCrds => update_crds(client).await,
    }
}

async fn run(client: Client, args: RunArgs) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let lease = args.lease.clone().zip(args.identity.clone());
    let mut election = lease.map(|(name, identity)| Election::new(client.clone(), name, identity));
    let (leads, is_leader) = watch::channel(election.is_none());
    let (has_caches, is_ready) = watch::channel(false);
    let control = Control { is_leader, metrics: Metrics::new() };
    let listener = tokio::net::TcpListener::bind((args.bind, HTTP_PORT)).await?;
    tokio::spawn(axum::serve(listener, routes(control.clone(), is_ready.clone())).into_future());
    let campaign = async {
        drop(is_ready.clone().wait_for(|is_ready| *is_ready).await);
        OptionFuture::from(election.as_mut().map(|election| election.run(&leads))).await
    };
    // Every step leaves Kubernetes in a state that the next leader picks up from, so stopping is instant.
    tokio::select! {
        () = run_controllers(client, args, &control, has_caches) => anyhow::bail!("the controllers ended"),
        Some(()) = campaign => unreachable!("an election never ends"),
        _ = terminate.recv() => leads.send_replace(false),
    };
    OptionFuture::from(election.as_ref().map(Election::resign)).await;
    Ok(())
}

fn routes(control: Control, is_ready: watch::Receiver<bool>) -> axum::Router {
    let readiness =
        async move || if *is_ready.borrow() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let metrics = async move || {
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], control.metrics.text(*control.is_leader.borrow()))
    };
    axum::Router::new()
        .route("/healthz", get("alive"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
}

async fn run_controllers(client: Client, args: RunArgs, control: &Control, has_caches: watch::Sender<bool>) {
    let scopes =
        if args.namespaces.is_empty() { vec![None] } else { args.namespaces.into_iter().map(Some).collect() };
    let (platform, defaults) = Platform::watch(&client, control).await;
    let platform = Arc::new(platform);
    let mut controllers = Vec::new();
    for namespace in scopes {
        let (clusters, jobs) = (Queue::new(control), Queue::new(control));
        let caches = Arc::new(Caches::watch(&client, namespace.as_deref(), &clusters, &jobs).await);
        let clusters = cluster::control(&client, &caches, &platform, clusters, &args.worker_image);
        controllers.push(join(clusters, job::control(&client, &caches, jobs, &args.worker_image)));
    }
    has_caches.send_replace(true);
    tracing::info!("watching");
    join(defaults::control(&client, &platform, defaults), join_all(controllers)).await;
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
