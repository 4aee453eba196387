//! Object stores, and our own readers for CSV and JSON.

pub mod damage;
pub mod file_kind;
pub mod storage;
pub mod text;
