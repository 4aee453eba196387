//! Plans that DataFusion gets wrong, in one process as on workers.

mod early_stop;
mod grouping_sets;
mod pushdown;

pub use self::early_stop::stop_early_only_unordered;
pub(crate) use self::grouping_sets::{GROUPING_KEY, grouping_key, hide_grouping_keys};
pub(crate) use self::pushdown::guard_pushdown;
