//! Arguments shared by the coordinator and the worker.

use std::path::PathBuf;

use anyhow::Result;
use querycluster_engine::Engine;

use crate::net::tls::TlsFiles;
use crate::process::ResourceArgs;

#[derive(clap::Args)]
pub struct NodeArgs {
    /// Holds a directory for each credentialsSecret, with a file for each of its keys
    #[arg(long, env = "QC_CREDENTIALS_DIR", value_name = "DIR")]
    credentials_dir: Option<PathBuf>,
    /// A plugin to load; a worker's must be the same file as its coordinator's
    #[arg(long = "plugin", value_name = "PATH")]
    plugins: Vec<PathBuf>,
    #[command(flatten)]
    pub mutual_tls: MutualTlsArgs,
    #[command(flatten)]
    pub resources: ResourceArgs,
}

#[derive(clap::Args, Clone)]
pub struct MutualTlsArgs {
    /// Holds ca.crt, and tls.crt and tls.key for the name querycluster.internal. With it, coordinator and
    /// workers talk only to holders of a certificate from that authority. Default: no TLS between them
    #[arg(long, env = "QC_MUTUAL_TLS_DIR", value_name = "DIR")]
    pub mutual_tls_dir: Option<PathBuf>,
}

impl NodeArgs {
    pub fn engine(&self, name: &str) -> Result<Engine> {
        super::engine(name, &self.resources, self.credentials_dir.clone(), self.plugins.clone())
    }
}

impl MutualTlsArgs {
    pub fn follow(&self) -> Option<TlsFiles> {
        self.mutual_tls_dir.clone().map(|dir| TlsFiles::follow(dir, true))
    }
}
