//! Extensions from shared libraries.

mod bundle;
mod files;
mod options;
mod rules;

pub(crate) use self::files::PluginFiles;
pub use self::files::PluginTrial;
pub(crate) use self::options::PluginOptions;
pub(crate) use self::rules::{apply_rules, has_rules};
