//! What a session is given beyond DataFusion's defaults: settings, our own functions, and extensions, which are
//! named bundles of functions, rules and typed options.

pub mod functions;
mod guardrails;
mod libraries;
mod plugins;
pub mod settings;
mod shadowed;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::ExprPlanner;
use datafusion::physical_plan::ExecutionPlan;
use querycluster_config::{Session, did_you_mean};
use querycluster_plugin_sdk::abi::OptionDescription;

pub use self::plugins::PluginTrial;
pub(crate) use self::plugins::{PluginFiles, apply_rules, has_rules};
pub(crate) use self::shadowed::{misresolved_function, name_in, name_shadowed_functions};
use crate::common::error::{ErrorKind, bad_entry};
use crate::common::session_spec::SessionSpec;

/// A query that is about to run.
pub(crate) struct PlannedQuery<'a> {
    pub optimized: &'a LogicalPlan,
    pub physical: &'a Arc<dyn ExecutionPlan>,
    pub options: &'a ConfigOptions,
}

pub(crate) trait Extension: Send + Sync {
    /// Also the prefix of its settings.
    fn name(&self) -> &str;

    fn description(&self) -> &str;

    /// The path and the digest of the plugin that it comes from.
    fn plugin_file(&self) -> Option<(&Path, &str)> {
        None
    }

    fn add_options(&self, _options: &mut ConfigOptions) {}

    fn options(&self) -> Vec<OptionDescription> {
        Vec::new()
    }

    /// Expression planners, which are asked before those already there.
    fn planners(&self) -> Vec<Arc<dyn ExprPlanner>> {
        Vec::new()
    }

    /// Adds functions and rules. They shadow, and run after, those already there.
    fn install(&self, _state: &mut SessionState, _spec: &SessionSpec) -> Result<()> {
        Ok(())
    }

    /// May refuse a query before it runs. Unlike an optimizer rule, no setting skips this.
    fn admit(&self, _query: &PlannedQuery, _session: &Session) -> Result<()> {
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
        Self(vec![
            Arc::new(guardrails::Guardrails),
            Arc::new(libraries::Json),
            Arc::new(libraries::Spark),
            Arc::new(libraries::Trino),
        ])
    }

    pub fn add(&mut self, extension: Arc<dyn Extension>) {
        self.0.push(extension);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Extension>> {
        self.0.iter()
    }

    pub fn find(&self, name: &str) -> Result<Arc<dyn Extension>> {
        self.iter().find(|extension| extension.name() == name).cloned().ok_or_else(|| {
            let nearest = did_you_mean(name, self.iter().map(|extension| extension.name()));
            bad_entry(name, format!("unknown extension {name:?}{nearest}"))
        })
    }

    pub fn select(&self, names: &[String]) -> Result<Vec<Arc<dyn Extension>>> {
        names.iter().map(|name| self.find(name)).collect()
    }

    /// The full names of all their settings.
    pub fn option_names(&self) -> Vec<String> {
        self.iter().flat_map(|extension| extension.options()).map(|option| option.key).collect()
    }

    /// For those of the `names` that come from a plugin.
    pub fn plugin_digests(&self, names: &[String]) -> BTreeMap<String, String> {
        let digest = |name: &String| Some((name.clone(), self.find(name).ok()?.plugin_file()?.1.to_owned()));
        names.iter().filter_map(digest).collect()
    }

    /// `digests` are those of the process that merged the session.
    pub fn check_plugins(&self, digests: &BTreeMap<String, String>) -> Result<()> {
        for (name, theirs) in digests {
            let why = match self.find(name).ok().as_ref().and_then(|extension| extension.plugin_file()) {
                None => format!("this worker has no plugin with the extension {name:?}"),
                Some((path, ours)) if ours != theirs => format!(
                    "this worker's plugin {} (digest {ours}) differs from the coordinator's (digest {theirs})",
                    path.display()
                ),
                Some(_) => continue,
            };
            return Err(ErrorKind::Internal.error(why).into());
        }
        Ok(())
    }
}

pub(crate) fn install(
    state: &mut SessionState,
    extensions: &[Arc<dyn Extension>],
    spec: &SessionSpec,
) -> Result<()> {
    for extension in extensions {
        let earlier = state.scalar_functions().values().cloned().collect();
        extension.install(state, spec)?;
        shadowed::keep_reachable(state, earlier, extension.name())?;
    }
    Ok(())
}
