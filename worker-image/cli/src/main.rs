//! `qc`: the QueryCluster client.

mod job;
mod sql;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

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
    /// The cluster's Flight SQL address: grpc://HOST:PORT, or grpc+tls://HOST:PORT
    #[arg(long, env = "QC_URL")]
    url: String,
    /// The token; the admin's is in the Secret CLUSTER-admin
    #[arg(long, env = "QC_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// With grpc+tls, the certificate of the authority to trust, in PEM. Default: the system's authorities
    #[arg(long, env = "QC_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// With grpc+tls, the name that the server's certificate must have. Default: the URL's host
    #[arg(long, env = "QC_TLS_SERVER_NAME", value_name = "NAME")]
    tls_server_name: Option<String>,
}

impl Target {
    async fn connect(&self) -> Result<Channel> {
        let endpoint = match self.url.split_once("://") {
            Some(("grpc+tls", address)) => {
                Endpoint::from_shared(format!("https://{address}"))?.tls_config(self.tls()?)?
            }
            Some(("grpc", _)) if self.ca_cert.is_some() => {
                bail!("--ca-cert needs a URL that starts with grpc+tls://")
            }
            Some(("grpc", address)) => Endpoint::from_shared(format!("http://{address}"))?,
            _ => bail!("--url must be grpc://HOST:PORT or grpc+tls://HOST:PORT"),
        };
        let endpoint = endpoint
            .connect_timeout(Duration::from_secs(5))
            .http2_keep_alive_interval(Duration::from_secs(10))
            .keep_alive_timeout(Duration::from_secs(20));
        endpoint.connect().await.with_context(|| format!("cannot connect to {}", self.url))
    }

    fn tls(&self) -> Result<ClientTlsConfig> {
        let config = self.tls_server_name.iter().fold(ClientTlsConfig::new(), ClientTlsConfig::domain_name);
        let Some(path) = &self.ca_cert else { return Ok(config.with_native_roots()) };
        let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(config.ca_certificate(Certificate::from_pem(pem)))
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
