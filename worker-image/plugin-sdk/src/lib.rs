//! Write a QueryCluster plugin: a `cdylib` that declares its bundles with [`plugin!`].
//!
//! Functions and rules implement DataFusion's own traits. Use the [`datafusion`] that this crate
//! exports: a plugin loads only into a QueryCluster with the very same version.

#[doc(hidden)]
pub mod abi;
mod bundle;
mod declare;
mod entry;
mod guard;
#[doc(hidden)]
pub mod host;
mod options;
mod plans;
mod session;

#[doc(hidden)]
pub use bundle::{Bundle, BundleBuilder, Plugin};
pub use datafusion;
#[doc(hidden)]
pub use guard::reason_of;
pub use options::OptionType;
#[doc(hidden)]
pub use options::Options;
pub use plans::is_stand_in;
pub use session::Session;
