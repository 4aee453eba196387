//! What the names in a `SELECT` stand for, where that takes knowing its tables' columns.
//!
//! A query is first planned as it is written, but for `USING` and `NATURAL`. Only if that fails is it planned again
//! with the freedoms that other engines allow, so none of them changes what a valid query means.

mod column_sets;
mod lookup;
mod outer;
mod planner;
mod select_list;
mod shared_columns;

pub(crate) use self::column_sets::{column_set, members};
pub(crate) use self::lookup::resolve_in_schema;
pub(crate) use self::outer::may_hide_ambiguity;
pub(crate) use self::planner::{NamePlanner, has_shared_columns, mark};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lookup {
    Exact,
    /// Names in another case, earlier aliases, `struct.*`, `ORDER BY ALL`, and result columns that share a name.
    Lenient,
}
