//! The part of the declared storage that a user's session may touch.

use std::sync::{Arc, Mutex};

use datafusion::catalog::Session;
use querycluster_config::is_within;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub read: Vec<Url>,
    pub write: Vec<Url>,
    /// The locations of the declared tables that the query reads.
    pub tables: Vec<Url>,
    /// Locations that a grant from further out does not open.
    pub withheld: Vec<Url>,
}

impl Paths {
    /// Only what is withheld from some grant, to fit in gRPC metadata. Any other could be reached only
    /// through a link, and the coordinator has listed every file that a worker is to read.
    pub(crate) fn for_workers(mut self) -> Self {
        self.withheld
            .retain(|table| self.read.iter().chain(&self.write).any(|grant| is_within(table, grant)));
        self
    }
}

/// A session's `Paths`, which planning adds its tables to. `None`: all of the storage.
#[derive(Debug)]
pub(crate) struct Reach(Mutex<Option<Paths>>);

impl Reach {
    pub fn new(paths: Option<Paths>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(paths)))
    }

    pub fn of(state: &dyn Session) -> Arc<Self> {
        state.config().get_extension().expect("every session has a reach")
    }

    pub fn paths(&self) -> Option<Paths> {
        self.0.lock().expect("no panic while locked").clone()
    }

    pub fn add_table(&self, location: &Url) {
        let mut paths = self.0.lock().expect("no panic while locked");
        if let Some(paths) = paths.as_mut().filter(|paths| !paths.tables.contains(location)) {
            paths.tables.push(location.clone());
        }
    }

    pub fn forget_tables(&self) {
        self.0.lock().expect("no panic while locked").iter_mut().for_each(|paths| paths.tables.clear());
    }
}
