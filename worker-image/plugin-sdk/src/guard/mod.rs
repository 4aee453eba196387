//! A panic that reaches `extern "C"` ends the process. So each part is wrapped in the plugin, and the
//! wrappers pass on only what they guard.

mod accumulators;
mod aggregate;
mod rule;
mod scalar;
mod window;

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr};

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err};

pub(crate) use self::aggregate::aggregate;
pub(crate) use self::rule::rule;
pub(crate) use self::scalar::{invoker, scalar};
pub(crate) use self::window::window;

pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| exec_err!("it panicked: {}", reason_of(&*panic)))
}

pub fn reason_of(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("it gave no reason")
}

/// Without DataFusion's prefix, which each crossing would add again.
pub(crate) fn cause(error: &DataFusionError) -> String {
    match error {
        DataFusionError::Context(context, inner) => format!("{context}: {}", cause(inner)),
        other => other.message().into_owned(),
    }
}

/// A value of the plugin's author.
struct Guarded<T> {
    /// Names it in errors.
    label: Arc<str>,
    /// Absent only while it is dropped.
    value: Option<T>,
    /// A panic in a method that cannot fail, for the next one that can.
    failure: OnceLock<String>,
}

impl<T> Guarded<T> {
    fn function(bundle: &str, name: &str, value: T) -> Self {
        Self::new(format!("function {name} of extension {bundle:?}").into(), value)
    }

    fn new(label: Arc<str>, value: T) -> Self {
        Self { label, value: Some(value), failure: OnceLock::new() }
    }

    /// Guards something that the value makes.
    fn make<U>(&self, make: impl FnOnce(&T) -> Result<U>) -> Result<Guarded<U>> {
        Ok(Guarded::new(Arc::clone(&self.label), self.call(make)?))
    }

    fn call<R>(&self, method: impl FnOnce(&T) -> Result<R>) -> Result<R> {
        attempt(&self.label, &self.failure, || method(self.value.as_ref().expect("not dropped")))
    }

    fn call_mut<R>(&mut self, method: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        attempt(&self.label, &self.failure, || method(self.value.as_mut().expect("not dropped")))
    }

    fn ask<R: Default>(&self, method: impl FnOnce(&T) -> R) -> R {
        catch(|| Ok(method(self.value.as_ref().expect("not dropped")))).unwrap_or_else(|error| {
            self.failure.get_or_init(|| cause(&error));
            R::default()
        })
    }
}

fn attempt<R>(label: &str, failure: &OnceLock<String>, work: impl FnOnce() -> Result<R>) -> Result<R> {
    match failure.get() {
        Some(failure) => exec_err!("{label}: {failure}"),
        None => catch(work).map_err(|error| exec_datafusion_err!("{label}: {}", cause(&error))),
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // Its results are already given, and the panic hook has printed the cause.
        let _ = catch_unwind(AssertUnwindSafe(|| self.value = None));
    }
}

impl<T> fmt::Debug for Guarded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl<T> PartialEq for Guarded<T> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl<T> Eq for Guarded<T> {}

impl<T> Hash for Guarded<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.label.hash(state);
    }
}
