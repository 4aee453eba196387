use datafusion::error::DataFusionError;
use querycluster_config::Problem;

pub(crate) fn refusal(problem: Problem) -> DataFusionError {
    DataFusionError::Plan(problem.to_string())
}

/// The error as a user should read it, without the engine's prefixes and backtrace.
pub fn message(error: &DataFusionError) -> String {
    match error {
        DataFusionError::Plan(text) | DataFusionError::Configuration(text) => text.clone(),
        DataFusionError::Context(context, inner) => format!("{context}: {}", message(inner)),
        DataFusionError::Diagnostic(_, inner) => message(inner),
        DataFusionError::Shared(inner) => message(inner),
        DataFusionError::External(inner) => inner.to_string(),
        other => other.strip_backtrace(),
    }
}

/// Whether the same request would fail again, whatever the state of the cluster.
pub fn is_callers_fault(error: &DataFusionError) -> bool {
    matches!(
        error.find_root(),
        DataFusionError::ArrowError(..)
            | DataFusionError::Configuration(_)
            | DataFusionError::NotImplemented(_)
            | DataFusionError::Plan(_)
            | DataFusionError::SQL(..)
            | DataFusionError::SchemaError(..)
    )
}
