use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;

use crate::Options;

/// The merged session that a part is made for. It is the same on the coordinator and on every worker.
#[derive(Clone, Debug)]
pub struct Session<O = ()> {
    config: Arc<ConfigOptions>,
    headers: Arc<BTreeMap<String, String>>,
    options: PhantomData<fn() -> O>,
}

impl<O: Options> Session<O> {
    pub(crate) fn new(config: Arc<ConfigOptions>, headers: Arc<BTreeMap<String, String>>) -> Self {
        Self { config, headers, options: PhantomData }
    }

    /// The bundle's own options.
    pub fn options(&self) -> &O {
        O::of(&self.config)
    }

    /// A passthrough header. Its name ignores case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(&name.to_ascii_lowercase()).map(String::as_str)
    }

    /// DataFusion's settings and the bundle's options, as scalar functions and rules are handed them.
    pub fn config(&self) -> &Arc<ConfigOptions> {
        &self.config
    }
}
