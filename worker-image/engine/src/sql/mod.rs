//! SQL text: scripts, and their parameters.

mod bare_from;
mod expansion;
mod limits;
mod metered;
mod parameters;
mod parse;

pub(crate) use self::expansion::{check_expansion, count_references};
pub use self::parameters::Parameters;
pub(crate) use self::parameters::positional_fields;
pub(crate) use self::parse::{data_type, expression, parse};
