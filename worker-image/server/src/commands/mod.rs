#[cfg(feature = "network")]
pub mod coordinator;
pub mod exec;
#[cfg(feature = "network")]
mod launcher;
#[cfg(feature = "network")]
pub mod local;
#[cfg(feature = "network")]
pub mod stage_copier;
pub mod try_plugin;
#[cfg(feature = "network")]
pub mod worker;
