//! The kinds of table, each a `TableProvider`, and writing to them.

pub mod constant;
pub mod copy;
pub mod files;
pub mod lake;
pub mod opening;
pub mod row_filter;
pub mod temporary;
pub mod writer;
