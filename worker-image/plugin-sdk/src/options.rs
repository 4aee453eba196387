use datafusion::common::config::{ConfigField, ConfigOptions};

/// A type that an option may have. Implement it, with `ConfigField`, for a type of your own.
pub trait OptionType: ConfigField {
    /// As `system.extensions` shows it.
    const NAME: &str;
}

macro_rules! option_types {
    ($($name:literal: $($type:ty),+;)+) => {$($(
        impl OptionType for $type {
            const NAME: &str = $name;
        }
    )+)+};
}

option_types! {
    "text": String;
    "boolean": bool;
    "integer": usize, u64, u32, i32;
    "number": f64;
}

impl<T: OptionType + Default> OptionType for Option<T> {
    const NAME: &str = T::NAME;
}

/// The options of one bundle. `plugin!` implements it.
pub trait Options: 'static {
    /// Each option's name and type.
    const TYPES: &[(&str, &str)];

    fn add_defaults(config: &mut ConfigOptions);

    fn of(config: &ConfigOptions) -> &Self;
}

impl Options for () {
    const TYPES: &[(&str, &str)] = &[];

    fn add_defaults(_: &mut ConfigOptions) {}

    fn of(_: &ConfigOptions) -> &Self {
        &()
    }
}
