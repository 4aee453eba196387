//! The kinds of table, each a `TableProvider`, and writing to them.

pub mod files;
pub mod row_filter;
pub mod write;
