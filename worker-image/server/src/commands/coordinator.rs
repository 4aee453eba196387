use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use querycluster_config::wire::{FLIGHT_PORT, HTTP_PORT};
use querycluster_engine::Engine;

use crate::coordinator::{Access, Coordinator, kubernetes};
use crate::process::ResourceArgs;
use crate::serving;

#[derive(clap::Args)]
pub struct Args {
    /// The QueryCluster, in the pod's namespace
    #[arg(long)]
    cluster: String,
    /// The revision of this pod; it uses only configs and workers of the same one
    #[arg(long)]
    revision: String,
    /// What node_name() returns
    #[arg(long, env = "QC_NODE_NAME")]
    name: String,
    #[arg(long, env = "QC_POD_IP", hide = true)]
    pod_ip: IpAddr,
    /// Holds a directory for each credentialsSecret, with a file for each of its keys
    #[arg(long, env = "QC_CREDENTIALS_DIR", value_name = "DIR")]
    credentials_dir: Option<PathBuf>,
    /// A plugin to load; a worker's must be the same file as its coordinator's
    #[arg(long = "plugin", value_name = "PATH")]
    plugins: Vec<PathBuf>,
    #[command(flatten)]
    resources: ResourceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let engine = Engine::new(&args.name, args.resources.resources(args.credentials_dir))?
        .with_plugins(args.plugins, super::try_plugin::in_child);
    serving::run(&args.resources, async |process| {
        let bind = serving::bind_address(None, Some(args.pod_ip));
        let (flight, http) =
            (serving::listen(bind, FLIGHT_PORT).await?, serving::listen(bind, HTTP_PORT).await?);
        let coordinator = Coordinator::new(engine, Access::Unknown, true);
        let client = kube::Client::try_from(kube::Config::incluster()?)?;
        kubernetes::follow(&coordinator, &process, client, &args.cluster, &args.revision);
        coordinator.serve(&process, flight, Some(http)).await
    })
}
