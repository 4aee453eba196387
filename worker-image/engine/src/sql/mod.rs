//! SQL text: scripts, and their parameters.

mod bare_from;
mod expansion;
mod far_timestamps;
mod limits;
mod metered;
mod parameters;
mod parse;
mod text_uses;
mod visit;

pub(crate) use self::expansion::{check_expansion, count_references};
pub use self::parameters::Parameters;
pub(crate) use self::parameters::positional_fields;
pub(crate) use self::parse::{data_type, expression, parse};
pub(crate) use self::text_uses::{TextUses, names_in};
pub(crate) use self::visit::visit_statement;
