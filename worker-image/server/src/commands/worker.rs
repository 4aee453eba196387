use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use querycluster_config::wire::FLIGHT_PORT;
use querycluster_engine::Engine;

use crate::distributed::{Channels, Tasks};
use crate::process::ResourceArgs;
use crate::{distributed, serving};

/// What a worker prints before its address, once it takes tasks.
pub const LISTENING: &str = "worker listening on ";

#[derive(clap::Args)]
pub struct Args {
    /// What node_name() returns
    #[arg(long, env = "QC_NODE_NAME", default_value = "worker")]
    name: String,
    /// The address to listen on. Default: loopback. Whoever can reach it can run any plan
    #[arg(long)]
    bind: Option<IpAddr>,
    #[arg(long, env = "QC_POD_IP", hide = true)]
    pod_ip: Option<IpAddr>,
    /// The port for tasks; 0 picks a free one
    #[arg(long, default_value_t = FLIGHT_PORT)]
    port: u16,
    /// The port for /healthz, /readyz and /metrics. Default: none
    #[arg(long)]
    http_port: Option<u16>,
    /// Holds a directory for each credentialsSecret, with a file for each of its keys
    #[arg(long, env = "QC_CREDENTIALS_DIR", value_name = "DIR")]
    credentials_dir: Option<PathBuf>,
    /// Stop when standard input closes, as it does however the parent ends
    #[arg(long, hide = true)]
    stop_with_parent: bool,
    /// A plugin to load; a worker's must be the same file as its coordinator's
    #[arg(long = "plugin", value_name = "PATH")]
    plugins: Vec<PathBuf>,
    #[command(flatten)]
    resources: ResourceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let engine = Engine::new(&args.name, args.resources.resources(args.credentials_dir))?;
    let engine = Arc::new(engine.with_plugins(args.plugins, super::try_plugin::in_child));
    serving::run(&args.resources, async |process| {
        let bind = serving::bind_address(args.bind, args.pod_ip);
        let listener = serving::listen(bind, args.port).await?;
        let tasks = Tasks::default();
        if let Some(port) = args.http_port {
            let loading = Arc::clone(&engine);
            let not_ready = move || {
                (!loading.has_loaded_plugins()).then_some("a plugin cannot be loaded; the log says why")
            };
            let (engine, tasks) = (Arc::clone(&engine), tasks.clone());
            let routes = axum::Router::new()
                .route("/metrics", axum::routing::get(async move || metrics(&engine, &tasks)));
            process.serve_http(serving::listen(bind, port).await?, routes, not_ready);
        }
        if args.stop_with_parent {
            let stopping = process.stopping.clone();
            std::thread::spawn(move || {
                let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                stopping.cancel();
            });
        }
        println!("{LISTENING}grpc://{}", listener.local_addr()?);
        let worker = distributed::worker(engine, Channels::on_this_runtime(), tasks);
        process.compute.spawn(distributed::sweep(worker.clone()));
        process.serve_grpc(listener, worker.into_worker_server(), serving::Patience::WITH_OWN_PROCESSES).await
    })
}

fn metrics(engine: &Engine, tasks: &Tasks) -> String {
    let gauges = [
        ("querycluster_tasks", tasks.count()),
        ("querycluster_memory_reserved_bytes", engine.reserved_bytes()),
    ];
    gauges.map(|(name, value)| format!("# TYPE {name} gauge\n{name} {value}\n")).concat()
}
