#[cfg(feature = "network")]
pub mod coordinator;
#[cfg(feature = "network")]
mod data_directory;
pub mod exec;
#[cfg(feature = "network")]
mod launcher;
#[cfg(feature = "network")]
pub mod local;
#[cfg(feature = "network")]
mod node;
#[cfg(feature = "network")]
pub mod stage_copier;
pub mod try_plugin;
#[cfg(feature = "network")]
pub mod worker;

use std::path::PathBuf;

use anyhow::Context;
use querycluster_engine::Engine;

use crate::process::ResourceArgs;

fn engine(
    name: &str,
    resources: &ResourceArgs,
    credentials_dir: Option<PathBuf>,
    plugins: Vec<PathBuf>,
) -> anyhow::Result<Engine> {
    if let Some(limit) = resources.memory_bytes {
        crate::allocator::avoid_huge_pages_if_small(limit);
        crate::allocator::return_freed_memory_near(limit, resources.threads())?;
    }
    let mut engine = Engine::new(name, resources.resources(credentials_dir))?;
    if let Some((directory, bytes)) = resources.disk_cache() {
        let failed = || format!("cannot make the disk cache in {}", directory.display());
        engine = engine.with_disk_cache(&directory, bytes).with_context(failed)?;
    }
    Ok(engine.with_plugins(plugins, try_plugin::in_child))
}
