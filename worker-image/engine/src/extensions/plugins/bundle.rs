//! One bundle of a plugin, as an extension.

use std::path::Path;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{FunctionRegistry, SessionState};
use querycluster_plugin_sdk::abi::{BundleDescription, OptionDescription};

use super::files::Plugin;
use super::{PluginOptions, rules};
use crate::common::error::bad_entry;
use crate::common::session_spec::SessionSpec;
use crate::extensions::Extension;
use crate::extensions::functions::is_own_function;

#[derive(Clone)]
pub(super) struct Bundle {
    plugin: Arc<Plugin>,
    position: usize,
}

impl Bundle {
    pub fn new(plugin: Arc<Plugin>, position: usize) -> Self {
        Self { plugin, position }
    }

    fn described(&self) -> &BundleDescription {
        &self.plugin.library.bundles[self.position]
    }

    pub fn check_option(&self, key: &str, value: &str) -> Result<(), String> {
        self.plugin.library.check_option(self.position, key, value)
    }

    fn option(&self, key: &str) -> Option<&OptionDescription> {
        self.described().options.iter().find(|option| option.key == key)
    }
}

impl Extension for Bundle {
    fn name(&self) -> &str {
        &self.described().name
    }

    fn description(&self) -> &str {
        &self.described().description
    }

    fn plugin_file(&self) -> Option<(&Path, &str)> {
        Some((&self.plugin.path, &self.plugin.digest))
    }

    fn add_options(&self, options: &mut ConfigOptions) {
        PluginOptions::add(options, self);
    }

    fn options(&self) -> Vec<OptionDescription> {
        self.described().options.clone()
    }

    fn install(&self, state: &mut SessionState, spec: &SessionSpec) -> Result<()> {
        let refuse = |why: String| {
            let (name, path) = (self.name(), self.plugin.path.display());
            bad_entry(name, format!("extension {name:?} of plugin {path}: {why}"))
        };
        let mut options = spec.settings.clone();
        options.retain(|key, _| self.option(key).is_some());
        let config = state.config_options().as_ref().clone();
        let parts = self.plugin.library.make_parts(self.position, options, spec.headers.clone(), config);
        let parts = parts.map_err(refuse)?;
        for function in parts.scalar {
            let names = function.aliases().iter().map(String::as_str).chain([function.name()]);
            if let Some(name) = names.into_iter().find(|name| is_own_function(name)) {
                return Err(refuse(format!(
                    "its scalar function {name} has a name that is QueryCluster's own"
                )));
            }
            state.register_udf(Arc::new(function))?;
        }
        parts
            .aggregate
            .into_iter()
            .try_for_each(|function| state.register_udaf(Arc::new(function)).map(drop))?;
        parts
            .window
            .into_iter()
            .try_for_each(|function| state.register_udwf(Arc::new(function)).map(drop))?;
        rules::add(state.config_mut(), self.name(), parts.rules);
        Ok(())
    }
}
