//! The options of a session's plugins. DataFusion needs a prefix at compile time, so they share one entry,
//! and go by their full names.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::{DataFusionError, Result, plan_err};

use super::bundle::Bundle;
use crate::extensions::Extension;

#[derive(Clone, Default)]
pub(crate) struct PluginOptions(BTreeMap<String, (Option<String>, Bundle)>);

impl PluginOptions {
    pub(super) fn add(options: &mut ConfigOptions, bundle: &Bundle) {
        let mut all = options.extensions.get::<Self>().cloned().unwrap_or_default();
        all.0.extend(
            bundle.options().into_iter().map(|option| (option.key, (option.default, bundle.clone()))),
        );
        options.extensions.insert(all);
    }

    /// As `ConfigOptions::set`, for a plugin's option too.
    pub fn set_any(options: &mut ConfigOptions, key: &str, value: &str) -> Result<()> {
        match options.extensions.get_mut::<Self>().filter(|all| all.0.contains_key(key)) {
            Some(all) => all.set(key, value),
            None => options.set(key, value),
        }
    }
}

impl ConfigExtension for PluginOptions {
    const PREFIX: &'static str = "";
}

impl ExtensionOptions for PluginOptions {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let Some((current, bundle)) = self.0.get_mut(key) else { return plan_err!("no plugin has it") };
        bundle.check_option(key, value).map_err(DataFusionError::Plan)?;
        *current = Some(value.to_owned());
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |(key, (value, _)): (&String, &(Option<String>, _))| ConfigEntry {
            key: key.clone(),
            value: value.clone(),
            description: "A plugin's option, which system.extensions describes",
        };
        self.0.iter().map(entry).collect()
    }
}

impl fmt::Debug for PluginOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries().fmt(f)
    }
}
