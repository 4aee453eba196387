//! `qc`: the QueryCluster client.

mod job;
mod sql;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tonic::transport::{Channel, Endpoint};

/// The QueryCluster client.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run SQL, and print the rows of its last statement.
    Sql(sql::Args),
    /// Run a QueryJob. The operator starts this, in the job's pod.
    #[command(hide = true)]
    JobRunner(job::Args),
}

#[derive(clap::Args)]
struct Target {
    /// The cluster's Flight SQL address: grpc://HOST:PORT
    #[arg(long, env = "QC_URL")]
    url: String,
    /// The token; the admin's is in the Secret CLUSTER-admin
    #[arg(long, env = "QC_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

impl Target {
    async fn connect(&self) -> Result<Channel> {
        let address = self.url.strip_prefix("grpc://").context("--url must be grpc://HOST:PORT")?;
        let endpoint = Endpoint::from_shared(format!("http://{address}"))?
            .connect_timeout(Duration::from_secs(5))
            .http2_keep_alive_interval(Duration::from_secs(10))
            .keep_alive_timeout(Duration::from_secs(20));
        endpoint.connect().await.with_context(|| format!("cannot connect to {}", self.url))
    }

    fn authorization(&self) -> Option<String> {
        self.token.as_ref().map(|token| format!("Bearer {}", token.trim()))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Sql(args) => sql::run(args).await,
        Command::JobRunner(args) => job::run(args).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
