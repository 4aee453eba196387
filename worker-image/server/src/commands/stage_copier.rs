use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// `copier/main.rs`, linked statically.
const COPIER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/copier"));

#[derive(clap::Args)]
pub struct Args {
    /// The file to write
    target: PathBuf,
}

pub fn run(Args { target }: Args) -> Result<()> {
    fs::write(&target, COPIER)
        .and_then(|()| fs::set_permissions(&target, fs::Permissions::from_mode(0o755)))
        .with_context(|| format!("cannot write {}", target.display()))
}
