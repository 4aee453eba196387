//! Sessions, storage, tables and execution in one process. Distribution plugs in through
//! [`Workers`], so nothing here needs gRPC or Kubernetes.
//!
//! The modules are layers, and `docs/architecture.md` gives the order in which they may import each other.

// Proving that the futures are `Send` goes deeper than the default, which crashes incremental builds.
#![recursion_limit = "512"]

mod catalog;
mod common;
mod compat;
mod execution;
mod extensions;
mod idioms;
mod io;
mod memory;
mod names;
mod optimizer;
mod postgres;
mod repairs;
mod session;
mod sql;
mod tables;

pub use catalog::{CatalogTree, Depth, ListRequest, NamedTables, SystemTables};
pub use common::committing::Committing;
pub use common::error::{ErrorKind, QueryError, find_cause, is_callers_fault, is_denied, message};
pub use common::map_stream::MapStreamExec;
pub use common::options::{Distribution, QcOptions};
pub use common::plan::{file_scan, scan_bytes, with_children};
pub use common::postgres_types::{PgScalar, PgType, array_elements, bytea};
pub use common::session_spec::{Paths, SessionSpec};
pub use compat::{Around, Conversation, Crew, Job, Lane, Outcome, pace_joins};
pub use execution::{
    Candidate, Engine, Placement, Query, Resources, WorkerLease, Workers, prepare_plan, prepare_task,
};
pub use extensions::PluginTrial;
pub use io::file_kind::is_data_file;
pub use io::storage::{DELTA_LOG, Traffic, pin_files};
pub use io::text::{TextSource, TextSpec};
pub use memory::{BROADCAST_TOO_LARGE, Memory, QueryMemory, compact_batch};
pub use optimizer::{can_broadcast, estimated_rows};
pub use postgres::{POSTGRES_VERSION, PostgresConnection};
pub use repairs::{output_schema, stop_early_only_unordered, unsendable};
pub use session::{
    Description, IfExists, Ingest, Overrides, QueueKind, Script, Services, SessionRequest, SqlSession,
    StatementKind, StatementResult, Temporaries, check_catalogs, split_list, validate,
};
pub use sql::Parameters;
pub use tables::lake::is_lake_scan;
pub use tables::row_filter::RowFilterExec;
pub use tables::writer::WriteExec;
