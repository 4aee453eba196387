//! The functions that a plugin exports.

use datafusion::common::config::ConfigOptions;
use datafusion_ffi::config::FFI_ConfigOptions;
use datafusion_ffi::util::FFI_Result;
use stabby::str::Str;
use stabby::string::String as Text;

use crate::abi::{Entry, Parts, sent};
use crate::guard::catch;
use crate::{Bundle, Plugin};

impl Entry {
    pub const fn of<P: Plugin>() -> Self {
        Self { describe: describe::<P>, check_option: check_option::<P>, make_parts: make_parts::<P> }
    }
}

extern "C" fn describe<P: Plugin>() -> FFI_Result<Text> {
    sent(catch(|| {
        let bundles: Vec<_> = P::bundles().iter().map(Bundle::describe).collect();
        Ok(serde_json::to_string(&bundles).expect("plain data").as_str().into())
    }))
}

extern "C" fn check_option<P: Plugin>(bundle: usize, key: Str, value: Str) -> FFI_Result<()> {
    sent(catch(|| P::bundles()[bundle].with_defaults(ConfigOptions::new()).set(&key, &value)))
}

extern "C" fn make_parts<P: Plugin>(
    bundle: usize,
    session: Str,
    config: FFI_ConfigOptions,
) -> FFI_Result<Parts> {
    sent(catch(|| {
        let values = serde_json::from_str(&session).expect("the versions are the same");
        P::bundles()[bundle].make_parts(values, config.try_into()?)
    }))
}
