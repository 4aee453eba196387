//! What the operator and the coordinator agree on: session layers and their merge, the
//! coordinator's config, and the coordinator's report on it. Everything here is pure.

mod catalog;
mod config;
mod duration;
mod headers;
mod job;
mod layer;
mod merge;
mod problem;
mod report;
pub mod scalars;
mod storage;
pub mod wire;

pub use catalog::{Column, DEFAULT_CATALOG, DEFAULT_SCHEMA, Format, Table, TableName, View};
pub use config::{ClusterConfig, Limits, Profile, digest};
pub use duration::Duration;
pub use job::{JobRequest, JobResult};
pub use layer::{Layer, Locks};
pub use merge::{Entry, EntryKind, Level, Session, Source};
pub use problem::{Problem, did_you_mean, parse_strict};
pub use report::{Report, Verdict};
pub use storage::{Storage, StorageKind, normalise_option_name, parse_location};
