use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use querycluster_config::wire::FLIGHT_PORT;
use querycluster_engine::{Engine, validate};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;

use super::worker::LISTENING;
use crate::coordinator::{Access, Coordinator, Served};
use crate::distributed::{Member, Membership, parse_worker_urls};
use crate::process::ResourceArgs;
use crate::{manifests, serving};

const RESTART_PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Files or directories with a QueryCluster, QueryDefaults and Secrets
    #[arg(value_name = "MANIFEST")]
    manifests: Vec<PathBuf>,
    /// How many worker processes to start. Default: as many as the QueryCluster asks for
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=256))]
    workers: Option<u16>,
    /// Use workers that were started by hand: grpc://host:port,grpc://host:port
    #[arg(long, value_name = "LIST", conflicts_with = "workers")]
    worker_urls: Option<String>,
    /// The port for Flight SQL, on loopback; 0 picks a free one
    #[arg(long, default_value_t = FLIGHT_PORT)]
    port: u16,
    /// The port for HTTP, on loopback. Default: none
    #[arg(long)]
    http_port: Option<u16>,
    /// The admin token. Default: none, so any user of this machine may connect
    #[arg(long, env = "QC_TOKEN", hide_env_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    token: Option<String>,
    /// For each process.
    #[command(flatten)]
    resources: ResourceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let manifests = manifests::read(&args.manifests)?;
    let by_hand = args.worker_urls.as_deref().map(parse_worker_urls).transpose().map_err(anyhow::Error::msg);
    let by_hand = by_hand.context("--worker-urls")?;
    let to_start = match by_hand {
        Some(_) => 0,
        None => args.workers.map_or(manifests.requested_workers(), usize::from),
    };
    let by_hand = by_hand.unwrap_or_default();
    let requested = to_start + by_hand.len();
    let mut config = manifests.config()?;
    config.declares_workers |= requested > 0;
    let config = Arc::new(config);
    let secrets = manifests::mount_secrets(&manifests)?;
    let engine = Engine::new("coordinator", args.resources.resources(Some(secrets.path().to_owned())))?;

    serving::run(&args.resources, async |process| {
        let coordinator =
            Coordinator::new(engine, args.token.clone().map_or_else(Access::open, Access::Token));
        let (services, checked) = (coordinator.services.clone(), Arc::clone(&config));
        let problems = process.compute.spawn(async move { validate(&services, &checked).await }).await?;
        if !problems.is_empty() {
            bail!(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
        }
        coordinator.config.send_replace(Some(Served { digest: String::new(), config }));
        coordinator.membership.send_replace(Membership { requested, members: by_hand });

        let launcher = Launcher { resources: args.resources.clone(), secrets: secrets.path().to_owned() };
        let started =
            try_join_all((0..to_start).map(|index| launcher.start(format!("worker-{index}")))).await?;
        // Dropping the set ends the workers, so they outlast the queries that are being drained.
        let mut supervisors = JoinSet::new();
        for (member, child) in started {
            coordinator.membership.send_modify(|membership| membership.members.push(member.clone()));
            supervisors.spawn(launcher.clone().supervise(Arc::clone(&coordinator), member, child));
        }

        let flight = serving::listen(Ipv4Addr::LOCALHOST.into(), args.port).await?;
        let http = match args.http_port {
            Some(port) => Some(serving::listen(Ipv4Addr::LOCALHOST.into(), port).await?),
            None => None,
        };
        println!("serving Flight SQL on grpc://{} with {requested} workers", flight.local_addr()?);
        let served = coordinator.serve(&process, flight, http).await;
        supervisors.shutdown().await;
        served
    })
}

#[derive(Clone)]
struct Launcher {
    resources: ResourceArgs,
    secrets: PathBuf,
}

impl Launcher {
    async fn start(&self, name: String) -> Result<(Member, Child)> {
        let mut child =
            self.command(&std::env::current_exe()?, &name).spawn().context("cannot start a worker")?;
        let line = BufReader::new(child.stdout.take().expect("piped")).lines().next_line().await?;
        let address = line.as_deref().and_then(|line| line.strip_prefix(LISTENING));
        let mut members = parse_worker_urls(address.unwrap_or_default()).map_err(anyhow::Error::msg)?;
        let member = members.pop().with_context(|| format!("{name} ended as it started"))?;
        tracing::info!(name, pid = child.id(), "started a worker");
        Ok((Member { name, ..member }, child))
    }

    fn command(&self, program: &Path, name: &str) -> Command {
        let ResourceArgs { threads, memory_bytes, spill_dir, spill_bytes } = &self.resources;
        let mut command = Command::new(program);
        command.args(["worker", "--port=0", "--stop-with-parent", "--name", name]);
        command.arg("--credentials-dir").arg(&self.secrets);
        command.args(threads.map(|threads| format!("--threads={threads}")));
        command.args(memory_bytes.map(|bytes| format!("--memory-bytes={bytes}")));
        command.args(spill_bytes.map(|bytes| format!("--spill-bytes={bytes}")));
        command.envs(spill_dir.iter().map(|dir| ("QC_SPILL_DIR", dir)));
        // In a group of its own, a worker does not get the Ctrl-C that is meant for us.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        command
    }

    /// Does for a worker process what a Deployment does for a pod.
    async fn supervise(self, coordinator: Arc<Coordinator>, mut member: Member, mut child: Child) {
        loop {
            // Waiting would close the pipe that keeps the worker going.
            let _lifeline = child.stdin.take();
            let status = child.wait().await;
            tracing::warn!(name = member.name, ?status, "a worker ended; starting it again");
            coordinator
                .membership
                .send_modify(|membership| membership.members.retain(|other| *other != member));
            (member, child) = loop {
                tokio::time::sleep(RESTART_PAUSE).await;
                match self.start(member.name.clone()).await {
                    Ok(started) => break started,
                    Err(error) => tracing::error!("{error:#}"),
                }
            };
            coordinator.membership.send_modify(|membership| membership.members.push(member.clone()));
        }
    }
}
