//! A process's resources, and a query's physical planning and placement.

mod engine;
mod large_values;
mod operators;
mod placement;
mod planning;
mod query;
mod runner;
mod sharing;

pub use self::engine::{Engine, Resources};
pub use self::operators::{prepare_plan, prepare_task};
pub(crate) use self::placement::PlacedQuery;
pub use self::placement::{Candidate, Placement, WorkerLease, Workers};
pub use self::query::Query;
pub(crate) use self::query::{Purpose, analyze};
pub(crate) use self::runner::{Runner, batches_to_read};
pub(crate) use self::sharing::{Computed, Sharing};
