//! What the operator and the coordinator agree on: session layers and their merge, the
//! coordinator's config, and the coordinator's report on it. Everything here is pure.

mod access;
mod catalogs;
mod config;
mod config_map;
mod duration;
mod headers;
mod history;
mod job;
mod layer;
mod limits;
mod merge;
mod names;
mod oidc;
mod pkce;
mod postgres;
mod problem;
mod progress;
mod quantity;
mod report;
pub mod scalars;
mod storage;
mod tables;
mod users;
pub mod wire;

pub use access::{Access, Grants};
pub use catalogs::{Catalog, CatalogKind, RowFilter};
pub use config::{ClusterConfig, Profile, digest};
pub use config_map::{Packed, pack_configs, unpack_config};
pub use duration::Duration;
pub use history::History;
pub use job::{JobAction, JobRequest, JobResult, JobState};
pub use layer::{Layer, Locks};
pub use limits::{Limits, ProfileLimits};
pub use merge::{Entry, EntryKind, Level, Session, Source};
pub use names::{DEFAULT_CATALOG, DEFAULT_SCHEMA, TableName, TablePattern};
pub use oidc::{Claims, Group, Oidc, SignInClient};
pub use pkce::Pkce;
pub use postgres::Postgres;
pub use problem::{Problem, did_you_mean, parse_strict};
pub use progress::{Progress, QueryProgress};
pub use quantity::Quantity;
pub use report::{Report, Verdict};
pub use storage::{Storage, StorageKind, is_within, normalise_option_name, parse_location};
pub use tables::{Column, Format, ICEBERG_METADATA, Table, View, is_iceberg_metadata, table_root};
pub use users::{ADMIN, Account, Auth, Caller, Roster, TokenSource, User, token_digest};
