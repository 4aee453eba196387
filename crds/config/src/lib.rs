//! What the operator and the coordinator agree on: session layers and their merge, the
//! coordinator's config, and the coordinator's report on it. Everything here is pure.

mod access;
mod catalog;
mod config;
mod duration;
mod headers;
mod job;
mod layer;
mod limits;
mod merge;
mod problem;
mod report;
pub mod scalars;
mod storage;
mod users;
pub mod wire;

pub use access::{Access, Grants};
pub use catalog::{Column, DEFAULT_CATALOG, DEFAULT_SCHEMA, Format, Table, TableName, View};
pub use config::{ClusterConfig, Profile, digest};
pub use duration::Duration;
pub use job::{JobRequest, JobResult};
pub use layer::{Layer, Locks};
pub use limits::Limits;
pub use merge::{Entry, EntryKind, Level, Session, Source};
pub use problem::{Problem, did_you_mean, parse_strict};
pub use report::{Report, Verdict};
pub use storage::{Storage, StorageKind, is_within, normalise_option_name, parse_location};
pub use users::{ADMIN, Account, Auth, Caller, Roster, TokenSource, User, token_digest};
