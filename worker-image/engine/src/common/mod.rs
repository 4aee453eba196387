//! What every other layer uses: errors, our own settings, and helpers for plans and syntax trees.

pub mod ast;
pub mod cache;
mod cause;
pub mod committing;
pub mod error;
pub mod library_text;
pub mod map_stream;
pub mod one_shot;
pub mod options;
pub mod plan;
pub mod postgres_types;
pub mod session_spec;
pub mod visit;
