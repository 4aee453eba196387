//! A merged session as plain data, which is how it reaches the workers.

use std::collections::BTreeMap;

use querycluster_config::{Storage, is_within};
use serde::{Deserialize, Serialize};
use url::Url;

/// Everything that a session is made of. The same spec gives the same session in any process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionSpec {
    pub extensions: Vec<String>,
    /// For each extension that comes from a plugin, the digest of its file.
    pub plugins: BTreeMap<String, String>,
    pub settings: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub storage: Vec<Storage>,
    /// Absent: all of the storage.
    pub paths: Option<Paths>,
    /// The bytes that a query may hold in each process.
    #[serde(default)]
    pub query_memory: Option<usize>,
}

/// The part of the declared storage that a user's session may touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub read: Vec<Url>,
    pub write: Vec<Url>,
    /// The locations of the declared tables that the query reads.
    pub tables: Vec<Url>,
    /// Locations that a grant on a parent directory does not cover.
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
