//! SQL text: scripts, and their parameters.

mod changes;
mod dialect;
mod expansion;
mod limits;
mod parameters;
mod parse;
mod reordered;
mod text_uses;
mod tokens;

pub(crate) use self::expansion::{check_expansion, count_references};
pub(crate) use self::limits::EXPRESSION_BYTES;
pub use self::parameters::Parameters;
pub(crate) use self::parameters::positional_fields;
pub(crate) use self::parse::planning_bytes;
pub(crate) use self::parse::{data_type, expression, parse, view_queries};
pub(crate) use self::text_uses::{TextUses, names_in};
