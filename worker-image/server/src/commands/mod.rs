#[cfg(feature = "network")]
pub mod coordinator;
pub mod exec;
#[cfg(feature = "network")]
pub mod local;
#[cfg(feature = "network")]
pub mod worker;
