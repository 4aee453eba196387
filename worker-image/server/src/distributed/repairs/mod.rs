//! What it takes to get right answers from datafusion-distributed, and from DataFusion's encoding of plans.
//! `docs/repairs.md` lists each fault.

pub mod rewrites;
mod round_trip;
pub mod safety;
#[cfg(test)]
mod safety_tests;
pub mod subqueries;
pub mod tasks;
#[cfg(test)]
mod test_plans;
#[cfg(test)]
mod upstream_tests;
pub mod windows;

use super::{Plan, rewrite_body, with_children};
