//! Loading a damaged plugin crashes the process, so a child process tries it first.

use std::path::{Path, PathBuf};
use std::process::Command;

use querycluster_plugin_sdk::host::Library;

#[derive(clap::Args)]
pub struct Args {
    path: PathBuf,
}

pub fn run(Args { path }: Args) -> anyhow::Result<()> {
    // The parent will meet the same error, and report it.
    let _ = Library::load(&path, &std::fs::read(&path)?);
    Ok(())
}

pub fn in_child(path: &Path) -> Result<(), String> {
    let ended = std::env::current_exe()
        .and_then(|program| Command::new(program).arg("try-plugin").arg(path).output());
    let ended = ended.map_err(|error| format!("no process could be started to try it: {error}"))?;
    if ended.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&ended.stderr);
    Err(format!("it crashes as it is loaded ({}), so it may be damaged. {said}", ended.status)
        .trim_end()
        .to_owned())
}
