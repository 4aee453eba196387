//! Extensions: named bundles of functions, rules and typed options.

mod guardrails;
mod libraries;
mod shadowed;

use std::sync::Arc;

use datafusion::common::config::{ConfigEntry, ConfigOptions};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::planner::ExprPlanner;
use querycluster_config::{Session, did_you_mean};

pub(crate) use self::shadowed::{misresolved_function, name_shadowed_functions};
use crate::Query;

pub(crate) trait Extension: Send + Sync {
    /// Also the prefix of its settings.
    fn name(&self) -> &str;

    fn description(&self) -> &str;

    fn add_options(&self, _options: &mut ConfigOptions) {}

    /// What one of its settings holds, for `system.extensions`.
    fn option_type(&self, _key: &str) -> Option<&str> {
        None
    }

    /// Expression planners, which are asked before those already there.
    fn planners(&self) -> Vec<Arc<dyn ExprPlanner>> {
        Vec::new()
    }

    /// Adds functions and rules. They shadow, and run after, those already there.
    fn install(&self, _state: &mut SessionState) -> Result<()> {
        Ok(())
    }

    /// May refuse a query before it runs. Unlike an optimizer rule, no setting skips this.
    fn admit(&self, _query: &Query, _session: &Session) -> Result<()> {
        Ok(())
    }

    /// May watch the rows on their way to the client.
    fn watch_result(
        &self,
        rows: SendableRecordBatchStream,
        _options: &ConfigOptions,
        _session: &Session,
    ) -> SendableRecordBatchStream {
        rows
    }
}

/// The extensions that a session can name.
pub(crate) struct Extensions(Vec<Arc<dyn Extension>>);

impl Extensions {
    pub fn built_in() -> Self {
        Self(vec![Arc::new(guardrails::Guardrails), Arc::new(libraries::Json), Arc::new(libraries::Spark)])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Extension>> {
        self.0.iter()
    }

    pub fn find(&self, name: &str) -> Result<Arc<dyn Extension>> {
        self.iter().find(|extension| extension.name() == name).cloned().ok_or_else(|| {
            let nearest = did_you_mean(name, self.iter().map(|extension| extension.name()));
            plan_datafusion_err!("unknown extension {name:?}{nearest}")
        })
    }

    pub fn select(&self, names: &[String]) -> Result<Vec<Arc<dyn Extension>>> {
        names.iter().map(|name| self.find(name)).collect()
    }

    /// The full names of all their settings.
    pub fn option_names(&self) -> Vec<String> {
        self.iter().flat_map(|extension| options_of(extension.as_ref())).map(|entry| entry.key).collect()
    }
}

/// An extension's settings, by their full names and at their defaults.
pub(crate) fn options_of(extension: &dyn Extension) -> Vec<ConfigEntry> {
    let mut options = ConfigOptions::new();
    extension.add_options(&mut options);
    let prefixed =
        |entry: ConfigEntry| ConfigEntry { key: format!("{}.{}", extension.name(), entry.key), ..entry };
    options.extensions.iter().flat_map(|(_, options)| options.entries()).map(prefixed).collect()
}

pub(crate) fn install(state: &mut SessionState, extensions: &[Arc<dyn Extension>]) -> Result<()> {
    for extension in extensions {
        let earlier = state.scalar_functions().values().cloned().collect();
        extension.install(state)?;
        shadowed::keep_reachable(state, earlier, extension.name())?;
    }
    Ok(())
}
