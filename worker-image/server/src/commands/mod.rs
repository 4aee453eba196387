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

use querycluster_engine::Engine;

use crate::process::ResourceArgs;

fn engine(
    name: &str,
    resources: &ResourceArgs,
    credentials_dir: Option<PathBuf>,
    plugins: Vec<PathBuf>,
) -> anyhow::Result<Engine> {
    if let Some(limit) = resources.memory_bytes {
        crate::allocator::return_freed_memory_near(limit, resources.threads())?;
    }
    Ok(Engine::new(name, resources.resources(credentials_dir))?.with_plugins(plugins, try_plugin::in_child))
}
