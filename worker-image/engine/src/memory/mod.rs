//! The memory of a process: what each query holds of it, and which one gives way when it runs out.

mod batches;
mod column_cache;
mod estimates;
mod functions;
mod growth;
mod packed;
mod policy;
mod pools;
mod query;
mod spill;
mod stoppable;

pub use self::batches::compact_batch;
pub(crate) use self::batches::{
    coalesced, compact, is_bulky, slices_of, used_bytes, used_bytes_of, widest_row,
};
pub(crate) use self::column_cache::ColumnCache;
pub(crate) use self::functions::{can_grow, guard_functions, in_smaller_slices, unguarded};
pub(crate) use self::growth::Growth;
pub(crate) use self::packed::PackedColumn;
pub(crate) use self::policy::{JOIN_CONSUMER, SORT_RESERVE_DIVISOR};
pub use self::pools::Memory;
pub(crate) use self::pools::{Pools, TableMemory};
pub use self::query::{BROADCAST_TOO_LARGE, QueryMemory};
pub(crate) use self::query::{Buffer, Running};
pub(crate) use self::spill::{SpillWriter, Spilled, Spool};

/// What one step of an operator aims to stay within.
pub(crate) const SLICE_BYTES: usize = 8 << 20;
