//! The worker processes of `local`.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::worker::LISTENING;
use crate::distributed::{Channels, Member, Membership, parse_worker_urls, track_worker};
use crate::process::ResourceArgs;

const PAUSE: Duration = Duration::from_secs(1);
/// As in the image.
const KEEP_FREED_MEMORY: (&str, &str) = ("MIMALLOC_PURGE_DELAY", "10000");

#[derive(Clone)]
pub(super) struct Launcher {
    pub resources: ResourceArgs,
    pub secrets: PathBuf,
    pub plugins: Vec<PathBuf>,
    pub mutual_tls_dir: Option<PathBuf>,
    pub channels: Channels,
}

impl Launcher {
    pub async fn start(&self, name: String) -> Result<(Member, Child)> {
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
        let ResourceArgs { threads, memory_bytes, spill_dir, spill_bytes, cache_bytes, disk_cache_bytes } =
            &self.resources;
        let mut command = Command::new(program);
        command.args(["worker", "--port=0", "--stop-with-parent", "--name", name]);
        command.arg("--credentials-dir").arg(&self.secrets);
        command.args(self.plugins.iter().flat_map(|path| [Path::new("--plugin"), path]));
        command.args(threads.map(|threads| format!("--threads={threads}")));
        command.args(memory_bytes.map(|bytes| format!("--memory-bytes={bytes}")));
        command.args(spill_bytes.map(|bytes| format!("--spill-bytes={bytes}")));
        command.args(cache_bytes.map(|bytes| format!("--cache-bytes={bytes}")));
        command.args(disk_cache_bytes.map(|bytes| format!("--disk-cache-bytes={bytes}")));
        command.envs(self.mutual_tls_dir.iter().map(|dir| ("QC_MUTUAL_TLS_DIR", dir)));
        command.envs(spill_dir.iter().map(|dir| ("QC_SPILL_DIR", dir)));
        command.envs(std::env::var_os(KEEP_FREED_MEMORY.0).is_none().then_some(KEEP_FREED_MEMORY));
        // In a group of its own, a worker does not get the Ctrl-C that is meant for us.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        command
    }

    /// Does for a worker process what a Deployment and a readiness probe do for a pod.
    pub async fn supervise(
        self,
        membership: watch::Sender<Membership>,
        mut member: Member,
        mut child: Child,
    ) {
        loop {
            // Waiting would close the pipe that keeps the worker going.
            let _lifeline = child.stdin.take();
            let tracking = track_worker(self.channels.clone(), membership.clone(), member.clone());
            let status = child.wait().await;
            drop(tracking);
            tracing::warn!(name = member.name, ?status, "a worker ended; starting it again");
            (member, child) = loop {
                tokio::time::sleep(PAUSE).await;
                match self.start(member.name.clone()).await {
                    Ok(started) => break started,
                    Err(error) => tracing::error!("{error:#}"),
                }
            };
        }
    }
}
