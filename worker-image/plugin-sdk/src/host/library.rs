use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};

use super::{Rule, inspect, scalar};
use crate::abi::{BundleDescription, ENTRY_SYMBOL, Entry, SessionValues, received};

/// A loaded plugin. It is never unloaded, since any array may hold its code.
pub struct Library {
    entry: Entry,
    pub bundles: Vec<BundleDescription>,
}

/// What one bundle brings to one session.
pub struct Parts {
    pub scalar: Vec<ScalarUDF>,
    pub aggregate: Vec<AggregateUDF>,
    pub window: Vec<WindowUDF>,
    pub rules: Vec<Rule>,
}

impl Library {
    /// `bytes` are the content of the file at `path`, which is absolute.
    pub fn load(path: &Path, bytes: &[u8]) -> Result<Self, String> {
        inspect::check(bytes)?;
        let entry = entry_of(path).map_err(|error| error.source().unwrap_or(&error).to_string())?;
        let bundles =
            serde_json::from_str(&received((entry.describe)())?).map_err(|error| error.to_string())?;
        Ok(Self { entry, bundles })
    }

    pub fn check_option(&self, bundle: usize, key: &str, value: &str) -> Result<(), String> {
        received((self.entry.check_option)(bundle, key.into(), value.into()))
    }

    /// `options` are those of the bundle that a layer has set.
    pub fn make_parts(
        &self,
        bundle: usize,
        options: BTreeMap<String, String>,
        headers: BTreeMap<String, String>,
        mut config: ConfigOptions,
    ) -> Result<Parts, String> {
        // datafusion-ffi sends an extension's keys without their prefix, and then cannot set them.
        config.extensions = Default::default();
        let session = serde_json::to_string(&SessionValues { options, headers }).expect("plain data");
        let parts = received((self.entry.make_parts)(bundle, session.as_str().into(), (&config).into()))?;
        let functions = &parts.functions;
        Ok(Parts {
            scalar: functions.scalar.iter().zip(parts.invokers).map(scalar::adopt).collect(),
            aggregate: functions
                .aggregate
                .iter()
                .map(|one| AggregateUDF::new_from_shared_impl(one.into()))
                .collect(),
            window: functions.window.iter().map(|one| WindowUDF::new_from_shared_impl(one.into())).collect(),
            rules: parts.rules.into_iter().map(Rule).collect(),
        })
    }
}

#[allow(unsafe_code)]
fn entry_of(path: &Path) -> Result<Entry, libloading::Error> {
    // SAFETY: a plugin is trusted code, and its version says that the symbol is this SDK's `Entry`.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path)?));
        Ok(**library.get::<*const Entry>(ENTRY_SYMBOL)?)
    }
}
