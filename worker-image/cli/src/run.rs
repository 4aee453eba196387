//! `qc run`.

use std::collections::BTreeSet;
use std::io::{IsTerminal, stderr};
use std::path::PathBuf;
use std::pin::pin;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, watch_object};
use kube::{Api, ResourceExt};
use querycluster_api::{JobPhase, QueryJob, QueryJobSpec, QueryJobStatus};
use querycluster_config::parse_strict;
use serde_json::json;

use crate::Interrupted;
use crate::encoding::sanitize;
use crate::kubernetes::{KubeArgs, api_error};
use crate::output::table;
use crate::sql::{BYTE_ORDER_MARK, read_file};

#[derive(clap::Args)]
pub struct Args {
    /// A QueryJob's manifest or, with --cluster, a file of SQL
    file: PathBuf,
    /// The QueryCluster that runs the file's SQL
    #[arg(long)]
    cluster: Option<String>,
    #[command(flatten)]
    kube_args: KubeArgs,
}

const PREVIEW_ROWS: usize = 20;

fn manifest(text: &str, cluster: Option<&str>) -> Result<DynamicObject> {
    let resource = ApiResource::erase::<QueryJob>(&());
    if let Some(cluster) = cluster {
        let spec = json!({"spec": {"cluster": cluster, "sql": text, "previewRows": PREVIEW_ROWS}});
        let mut job = DynamicObject::new("", &resource).data(spec);
        (job.metadata.name, job.metadata.generate_name) = (None, Some(format!("{cluster}-")));
        return Ok(job);
    }
    let job: DynamicObject =
        serde_saphyr::from_str(text).context("it is not one manifest; for a file of SQL, give --cluster")?;
    ensure!(job.types.as_ref().is_some_and(|types| types.kind == resource.kind), "it is not a QueryJob");
    // The API server would drop a misspelt field without a word.
    parse_strict::<QueryJobSpec>(&job.data["spec"]).map_err(|problem| anyhow!("in its spec, {problem}"))?;
    Ok(job)
}

pub async fn run(Args { file, cluster, mut kube_args }: Args) -> Result<()> {
    let job = manifest(read_file(&file)?.trim_start_matches(BYTE_ORDER_MARK), cluster.as_deref());
    let job = job.with_context(|| format!("cannot submit {}", file.display()))?;
    kube_args.namespace = kube_args.namespace.or(job.namespace());
    let client = kube_args.client().await?;
    let jobs = Api::default_namespaced_with(client.clone(), &ApiResource::erase::<QueryJob>(&()));
    let name = jobs.create(&PostParams::default(), &job).await.map_err(api_error)?.name_any();
    let status = tokio::select! {
        status = follow(Api::default_namespaced(client), &name) => status?,
        _ = tokio::signal::ctrl_c() => {
            return Err(Interrupted("the job goes on; set its spec.cancel to stop it")).context(name);
        }
    };
    if status.phase == JobPhase::Failed {
        bail!("{name} failed: {}", status.error.unwrap_or_default());
    }
    print_status(&format!(
        "{name} succeeded: {} rows in {}",
        status.rows.unwrap_or_default(),
        status.duration.unwrap_or_default()
    ));
    let names = Vec::from_iter(status.preview.iter().flat_map(|row| row.keys()).collect::<BTreeSet<_>>());
    let cells = status
        .preview
        .iter()
        .map(|row| names.iter().map(|name| row.get(*name).cloned().unwrap_or_default()).collect());
    if names.is_empty() { Ok(()) } else { table(&names, &cells.collect::<Vec<_>>()) }
}

fn print_status(line: &str) {
    if stderr().is_terminal() {
        eprintln!("{}", sanitize(line));
    }
}

async fn follow(jobs: Api<QueryJob>, name: &str) -> Result<QueryJobStatus> {
    let (mut changes, mut last_shown) = (pin!(watch_object(jobs, name).default_backoff()), String::new());
    loop {
        let progress = match changes.next().await.expect("a watch never ends") {
            Ok(None) => bail!("{name} was deleted"),
            Ok(Some(job)) => match job.status.unwrap_or_default() {
                status if matches!(status.phase, JobPhase::Succeeded | JobPhase::Failed) => {
                    return Ok(status);
                }
                status => {
                    let why = status.conditions.first().map_or("submitted", |condition| &condition.message);
                    let scanned = status.progress.as_ref().and_then(|progress| progress.scan_percent);
                    let scanned = scanned.map(|percent| format!(", {percent}% scanned")).unwrap_or_default();
                    format!("{name} is {:?}{scanned}: {why}", status.phase)
                }
            },
            Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) if matches!(&error, kube::Error::Api(status) if status.is_forbidden()) =>
            {
                return Err(api_error(error).context(format!("{name} was submitted, but cannot be followed")));
            }
            Err(error) => format!("waiting for Kubernetes: {error}"),
        };
        if progress != last_shown {
            print_status(&progress);
            last_shown = progress;
        }
    }
}
