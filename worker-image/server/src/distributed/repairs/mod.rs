//! What it takes to get right answers from datafusion-distributed, and from DataFusion's encoding of plans.
//! `docs/repairs.md` lists each fault.

pub mod rewrites;
mod round_trip;
pub mod safety;
pub mod subqueries;
pub mod tasks;
pub mod windows;

use super::{Plan, rewrite_body, with_children};
