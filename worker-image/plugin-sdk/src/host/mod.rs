//! The side of the process that loads plugins. An error here is the bare cause.

mod inspect;
mod library;
mod rule;
mod scalar;

pub use self::library::{Library, Parts};
pub use self::rule::Rule;
