//! What crosses between a process and a plugin. Any change here, or in `plans`, takes a new `SDK`.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;

use datafusion::DATAFUSION_VERSION;
use datafusion::common::Result;
use datafusion_ffi::arrow_wrappers::{WrappedArray, WrappedSchema};
use datafusion_ffi::config::FFI_ConfigOptions;
use datafusion_ffi::expr::columnar_value::FFI_ColumnarValue;
use datafusion_ffi::udaf::FFI_AggregateUDF;
use datafusion_ffi::udf::FFI_ScalarUDF;
use datafusion_ffi::udwf::FFI_WindowUDF;
use datafusion_ffi::util::FFI_Result;
use serde::{Deserialize, Serialize};
use stabby::slice::Slice;
use stabby::str::Str;
use stabby::string::String as Text;
use stabby::vec::Vec as List;

const SDK: &str = "2";

pub(crate) const VERSION_SYMBOL: &str = "QUERYCLUSTER_PLUGIN_VERSION";
pub(crate) const ENTRY_SYMBOL: &str = "QUERYCLUSTER_PLUGIN";

/// Text, padded with zeros. Every SDK keeps this form, so that any other can name it.
pub type Version = [u8; 64];

/// DataFusion's is given in full: datafusion-ffi adds fields to its structs without checking any.
pub const VERSION: Version = padded(&["SDK ", SDK, " and DataFusion ", DATAFUSION_VERSION]);

const fn padded(mut words: &[&str]) -> Version {
    let mut version = [0; _];
    let mut free = version.as_mut_slice();
    while let [word, later @ ..] = words {
        let (taken, rest) = free.split_at_mut(word.len());
        taken.copy_from_slice(word.as_bytes());
        (free, words) = (rest, later);
    }
    version
}

/// A bundle is named by its position in the description.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Entry {
    /// A list of `BundleDescription`, as JSON.
    pub(crate) describe: extern "C" fn() -> FFI_Result<Text>,
    pub(crate) check_option: extern "C" fn(bundle: usize, key: Str, value: Str) -> FFI_Result<()>,
    /// `session` is a `SessionValues` as JSON, and `config` holds no extension's options.
    pub(crate) make_parts:
        extern "C" fn(bundle: usize, session: Str, config: FFI_ConfigOptions) -> FFI_Result<Parts>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BundleDescription {
    pub name: String,
    pub description: String,
    pub options: Vec<OptionDescription>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OptionDescription {
    /// With the bundle's prefix.
    pub key: String,
    pub type_name: String,
    pub default: Option<String>,
    pub description: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SessionValues {
    /// Those of the bundle's options that a layer has set.
    pub options: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
}

#[repr(C)]
#[derive(Default)]
pub(crate) struct Functions {
    pub scalar: List<FFI_ScalarUDF>,
    pub aggregate: List<FFI_AggregateUDF>,
    pub window: List<FFI_WindowUDF>,
}

#[repr(C)]
#[derive(Default)]
pub(crate) struct Parts {
    pub functions: Functions,
    /// One for each of the scalar functions.
    pub invokers: List<Invoker>,
    pub rules: List<Rule>,
}

/// From one encoded `Tree` to another. The functions are those that the first may name.
pub(crate) trait Rewrite:
    Fn(&[u8], &Functions) -> FFI_Result<List<u8>> + Send + Sync + 'static
{
}

impl<F: Fn(&[u8], &Functions) -> FFI_Result<List<u8>> + Send + Sync + 'static> Rewrite for F {}

/// A closure that stays with the library that made it.
#[repr(C)]
struct Closure {
    pointer: *mut c_void,
    release: unsafe extern "C" fn(*mut c_void),
}

// SAFETY: `new` takes only a closure that is both.
unsafe impl Send for Closure {}
unsafe impl Sync for Closure {}

impl Closure {
    fn new<F: Send + Sync + 'static>(closure: F) -> Self {
        unsafe extern "C" fn release<F>(pointer: *mut c_void) {
            // SAFETY: it is the box that `new` made, and only `drop` calls this.
            drop(unsafe { Box::from_raw(pointer.cast::<F>()) });
        }
        Self { pointer: Box::into_raw(Box::new(closure)).cast(), release: release::<F> }
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        // SAFETY: `new` paired the function with its pointer.
        unsafe { (self.release)(self.pointer) }
    }
}

#[repr(C)]
pub(crate) struct Rule {
    pub name: Text,
    pub only_for_results: bool,
    closure: Closure,
    call: unsafe extern "C" fn(&Closure, Slice<u8>, &Functions) -> FFI_Result<List<u8>>,
}

impl Rule {
    pub fn new<F: Rewrite>(name: &str, only_for_results: bool, rewrite: F) -> Self {
        unsafe extern "C" fn call<F: Rewrite>(
            closure: &Closure,
            tree: Slice<u8>,
            functions: &Functions,
        ) -> FFI_Result<List<u8>> {
            // SAFETY: the caller gives the closure that was made of an `F`.
            unsafe { (*closure.pointer.cast::<F>())(&tree, functions) }
        }
        Self { name: name.into(), only_for_results, closure: Closure::new(rewrite), call: call::<F> }
    }

    pub fn rewrite(&self, tree: &[u8], functions: &Functions) -> Result<List<u8>, String> {
        // SAFETY: `new` paired the function with its closure.
        received(unsafe { (self.call)(&self.closure, tree.into(), functions) })
    }
}

/// One batch for a scalar function.
#[repr(C)]
pub(crate) struct Invocation {
    pub arguments: List<WrappedArray>,
    /// A field for each argument, and then the result's.
    pub fields: WrappedSchema,
    pub rows: usize,
}

/// Calls a scalar function. datafusion-ffi's own entry writes out and parses all of DataFusion's
/// options for every batch, and a plugin's function has had its options since it was made.
#[repr(C)]
pub(crate) struct Invoker {
    closure: Closure,
    call: unsafe extern "C" fn(&Closure, Invocation) -> FFI_Result<FFI_ColumnarValue>,
}

impl Invoker {
    pub fn new<F: Fn(Invocation) -> Result<FFI_ColumnarValue> + Send + Sync + 'static>(invoke: F) -> Self {
        unsafe extern "C" fn call<F: Fn(Invocation) -> Result<FFI_ColumnarValue>>(
            closure: &Closure,
            invocation: Invocation,
        ) -> FFI_Result<FFI_ColumnarValue> {
            // SAFETY: the caller gives the closure that was made of an `F`.
            sent(crate::guard::catch(|| unsafe { (*closure.pointer.cast::<F>())(invocation) }))
        }
        Self { closure: Closure::new(invoke), call: call::<F> }
    }

    pub fn invoke(&self, invocation: Invocation) -> Result<FFI_ColumnarValue, String> {
        // SAFETY: `new` paired the function with its closure.
        received(unsafe { (self.call)(&self.closure, invocation) })
    }
}

pub(crate) fn sent<T>(result: Result<T>) -> FFI_Result<T> {
    match result {
        Ok(value) => FFI_Result::Ok(value),
        Err(error) => FFI_Result::Err(crate::guard::cause(&error).as_str().into()),
    }
}

pub(crate) fn received<T>(result: FFI_Result<T>) -> Result<T, String> {
    match result {
        FFI_Result::Ok(value) => Ok(value),
        FFI_Result::Err(cause) => Err(cause.as_str().to_owned()),
    }
}
