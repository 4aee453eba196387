use std::error::Error;
use std::fmt;

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use querycluster_config::Problem;

pub(crate) fn refusal(problem: Problem) -> DataFusionError {
    DataFusionError::Plan(problem.to_string())
}

/// The caller may not do this.
#[derive(Debug)]
pub(crate) struct Denied(pub String);

impl fmt::Display for Denied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Denied {}

pub(crate) fn denied(why: impl Into<String>) -> DataFusionError {
    DataFusionError::External(Box::new(Denied(why.into())))
}

pub fn is_denied(error: &DataFusionError) -> bool {
    has_cause::<Denied>(error)
}

pub(crate) fn has_cause<Cause: Error + 'static>(error: &DataFusionError) -> bool {
    let mut causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.any(|cause| cause.is::<Cause>() || cause.is::<Box<Cause>>())
}

/// Where in the SQL a planner's error lies, if the planner knows.
pub(crate) fn place_of(error: &DataFusionError) -> Option<String> {
    let column = match error.find_root() {
        DataFusionError::SchemaError(cause, _) => match cause.as_ref() {
            SchemaError::FieldNotFound { field, .. } | SchemaError::AmbiguousReference { field } => {
                field.spans().first()
            }
            _ => None,
        },
        _ => None,
    };
    let start = error.diagnostic().and_then(|diagnostic| diagnostic.span).or(column)?.start;
    Some(format!("at line {}, column {}", start.line, start.column))
}

/// DataFusion quotes a wrong argument's type as an internal error, with a plea to report it.
fn without_false_alarm(text: &str) -> String {
    let alarm = DataFusionError::Internal(String::new());
    text.replace(alarm.message().as_ref(), "").replace("Internal error: ", "")
}

/// The error as a user should read it, without the engine's prefixes and backtrace.
pub fn message(error: &DataFusionError) -> String {
    match error {
        DataFusionError::Plan(text) => without_false_alarm(text),
        DataFusionError::Configuration(text) => text.clone(),
        DataFusionError::Context(context, inner) => format!("{context}: {}", message(inner)),
        DataFusionError::Diagnostic(_, inner) => message(inner),
        DataFusionError::Shared(inner) => message(inner),
        DataFusionError::External(inner) => inner.to_string(),
        other => other.strip_backtrace(),
    }
}

/// Whether the same request would fail again, whatever the state of the cluster.
pub fn is_callers_fault(error: &DataFusionError) -> bool {
    is_denied(error)
        || matches!(
            error.find_root(),
            DataFusionError::ArrowError(..)
                | DataFusionError::Configuration(_)
                | DataFusionError::NotImplemented(_)
                | DataFusionError::Plan(_)
                | DataFusionError::SQL(..)
                | DataFusionError::SchemaError(..)
        )
}
