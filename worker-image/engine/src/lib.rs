//! Sessions, storage, tables and execution in one process. Distribution plugs in through
//! [`Workers`], so nothing here needs gRPC or Kubernetes.

mod around;
mod catalog;
mod conversation;
mod engine;
mod error;
mod extensions;
mod functions;
mod memory;
mod optimizer;
mod pacing;
mod placement;
mod plugins;
mod query;
mod repairs;
mod row_filter;
mod settings;
mod sql;
mod storage;
mod text;
pub mod unsendable;
mod validate;
mod write;

pub use around::Around;
pub use catalog::SystemTables;
pub use conversation::{Conversation, Description, Job, Lane, Outcome, Overrides, Services, split_list};
pub use engine::{Engine, Resources, SessionSpec};
pub use error::{is_callers_fault, is_denied, message};
pub use memory::Memory;
pub use pacing::pace_joins;
pub use placement::{Candidate, Crew, Distribution, Placement, Workers};
pub use plugins::PluginTrial;
pub use query::{Query, file_scan, with_children};
pub use repairs::{output_schema, stop_early_only_unordered};
pub use row_filter::RowFilterExec;
pub use settings::QcOptions;
pub use sql::Parameters;
pub use storage::{Paths, Traffic, pin_files};
pub use text::{TextSource, TextSpec};
pub use validate::validate;
