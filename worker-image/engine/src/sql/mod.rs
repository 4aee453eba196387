//! SQL text: scripts, and their parameters.

mod parameters;
mod parse;

pub use self::parameters::Parameters;
pub(crate) use self::parameters::positional_fields;
pub(crate) use self::parse::{data_type, parse};
