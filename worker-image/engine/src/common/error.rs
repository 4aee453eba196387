//! Errors with a kind, which each protocol maps to its own codes.

use std::error::Error;
use std::io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
use std::{fmt, io};

use datafusion::arrow::error::ArrowError;
use datafusion::common::{Diagnostic, SchemaError, Span};
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer;
use querycluster_config::Problem;
use serde::{Deserialize, Serialize};

pub use super::cause::find_cause;
use super::library_text::{
    is_plugin_panic, is_spill_disk_full, is_store_failure_in_footer, without_bug_report_request,
};

const SPILL_DISK_FULL: &str = "the disk for spill files is full; its size is set by the pods' \
    resources.limits.ephemeral-storage and their volume named spill, or by --spill-bytes and --spill-dir";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The SQL cannot be parsed.
    Syntax,
    /// A table, a column or a query does not exist.
    NotFound,
    /// The request is understood, but cannot be carried out as it is.
    Invalid,
    /// A value of the query or of its data is at fault, as in a division by zero.
    BadValue,
    Unauthenticated,
    Denied,
    /// Memory, disk or the queue is full.
    OutOfResources,
    /// Other writers kept changing a table first.
    Conflict,
    Cancelled,
    TimedOut,
    WorkerLost,
    /// The cluster is not ready for the request.
    Unavailable,
    /// A store fails, or a file is gone or has changed.
    Storage,
    Internal,
}

/// An error as a user should read it. It can travel inside a `DataFusionError`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueryError {
    pub kind: ErrorKind,
    pub message: String,
}

impl ErrorKind {
    pub fn error(self, message: impl Into<String>) -> QueryError {
        QueryError { kind: self, message: message.into() }
    }

    /// The kind that the error was given where it arose, or else the one that its type stands for.
    pub fn of(error: &DataFusionError) -> Self {
        if let Some(typed) = find_cause::<QueryError>(error) {
            return typed.kind;
        }
        match error.find_root() {
            DataFusionError::SQL(..) => Self::Syntax,
            DataFusionError::SchemaError(cause, _)
                if matches!(**cause, SchemaError::FieldNotFound { .. }) =>
            {
                Self::NotFound
            }
            DataFusionError::Configuration(_)
            | DataFusionError::NotImplemented(_)
            | DataFusionError::Plan(_)
            | DataFusionError::SchemaError(..) => Self::Invalid,
            DataFusionError::ResourcesExhausted(_) => Self::OutOfResources,
            DataFusionError::Internal(_) | DataFusionError::ExecutionJoin(_) => Self::Internal,
            _ if is_spill_disk_full(error) => Self::OutOfResources,
            root if is_plugin_panic(root) => Self::Internal,
            _ if is_from_storage(error) => Self::Storage,
            // DataFusion, Arrow and the libraries of functions report a value that they cannot use in many ways.
            _ => Self::BadValue,
        }
    }

    /// Whether the same request would fail again, whatever the state of the cluster.
    pub fn is_callers_fault(self) -> bool {
        use ErrorKind::*;
        matches!(self, Syntax | NotFound | Invalid | BadValue | Unauthenticated | Denied)
    }
}

fn is_from_storage(error: &DataFusionError) -> bool {
    // A decoder reports bytes that it cannot use as an I/O error too.
    let is_fault = |cause: &io::Error| !matches!(cause.kind(), InvalidData | InvalidInput | UnexpectedEof);
    find_cause::<object_store::Error>(error).is_some()
        || find_cause(error).is_some_and(is_fault)
        || is_store_failure_in_footer(error.find_root())
}

/// Whether a file may have been replaced or removed since it was listed.
pub(crate) fn may_be_stale_listing(error: &DataFusionError) -> bool {
    // The failure of a query's own filter comes as an external one.
    let is_malformed = |cause: &ParquetError| !matches!(cause, ParquetError::External(_));
    ErrorKind::of(error) == ErrorKind::Storage || find_cause(error).is_some_and(is_malformed)
}

impl fmt::Display for QueryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for QueryError {}

impl From<QueryError> for DataFusionError {
    fn from(error: QueryError) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<&DataFusionError> for QueryError {
    fn from(error: &DataFusionError) -> Self {
        ErrorKind::of(error).error(message(error))
    }
}

impl From<DataFusionError> for QueryError {
    fn from(error: DataFusionError) -> Self {
        Self::from(&error)
    }
}

impl From<ArrowError> for QueryError {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

/// A session cannot be built because of one of its settings or extensions.
#[derive(Debug)]
pub(crate) struct BadEntry {
    pub name: String,
    error: QueryError,
}

pub(crate) fn bad_entry(name: &str, message: String) -> DataFusionError {
    DataFusionError::External(Box::new(BadEntry {
        name: name.to_owned(),
        error: ErrorKind::Invalid.error(message),
    }))
}

impl fmt::Display for BadEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl Error for BadEntry {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.error)
    }
}

pub(crate) fn invalid(problem: Problem) -> DataFusionError {
    DataFusionError::Plan(problem.to_string())
}

pub(crate) fn denied(why: impl Into<String>) -> DataFusionError {
    ErrorKind::Denied.error(why).into()
}

pub fn is_denied(error: &DataFusionError) -> bool {
    ErrorKind::of(error) == ErrorKind::Denied
}

/// Whether the same request would fail again, whatever the state of the cluster.
pub fn is_callers_fault(error: &DataFusionError) -> bool {
    ErrorKind::of(error).is_callers_fault()
}

/// Adds where in the SQL the error lies.
pub(crate) fn located(error: DataFusionError, span: tokenizer::Span) -> DataFusionError {
    error.with_diagnostic(Diagnostic::new_error("", Span::try_from_sqlparser_span(span)))
}

/// Where in the SQL a planner's error lies, if the planner knows.
pub(crate) fn position_of(error: &DataFusionError) -> Option<String> {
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

/// The error as a user should read it, without DataFusion's prefixes and backtrace.
pub fn message(error: &DataFusionError) -> String {
    match error {
        _ if find_cause::<QueryError>(error).is_none() && is_spill_disk_full(error) => {
            SPILL_DISK_FULL.to_owned()
        }
        DataFusionError::Plan(text) => without_bug_report_request(text),
        DataFusionError::Configuration(text) => text.clone(),
        DataFusionError::Context(context, inner) => format!("{context}: {}", message(inner)),
        DataFusionError::Diagnostic(_, inner) => message(inner),
        DataFusionError::Shared(inner) => message(inner),
        DataFusionError::External(inner) => inner.to_string(),
        DataFusionError::SQL(inner, _) => match inner.as_ref() {
            ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
                format!("SQL error: {text}")
            }
            ParserError::RecursionLimitExceeded => error.strip_backtrace(),
        },
        other => other.strip_backtrace(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::prelude::SessionContext;

    use super::*;

    #[tokio::test]
    async fn datafusions_own_errors_get_a_kind() {
        for (sql, kind) in [
            ("SELEC 1", ErrorKind::Syntax),
            ("SELECT nope", ErrorKind::NotFound),
            ("SELECT abs()", ErrorKind::Invalid),
            ("SELECT 1 / 0", ErrorKind::BadValue),
            ("SELECT (SELECT * FROM (VALUES (1), (2)))", ErrorKind::BadValue),
            ("SELECT regexp_replace('a', '(', '')", ErrorKind::BadValue),
            ("SELECT to_timestamp('x', '%Y')", ErrorKind::BadValue),
        ] {
            let run = async { SessionContext::new().sql(sql).await?.collect().await };
            assert_eq!(ErrorKind::of(&run.await.unwrap_err()), kind, "{sql}");
        }
    }

    #[test]
    fn a_kind_is_found_under_any_wrapping() {
        let in_store = |source| object_store::Error::Generic { store: "test", source };
        let wrap = |error: object_store::Error| {
            let reading = ArrowError::ExternalError(Box::new(ParquetError::External(Box::new(error))));
            DataFusionError::Shared(Arc::new(DataFusionError::from(reading).context("in a scan")))
        };
        assert_eq!(ErrorKind::of(&wrap(in_store("reset".into()))), ErrorKind::Storage);
        let denied = Box::new(ErrorKind::Denied.error("no"));
        assert_eq!(ErrorKind::of(&wrap(in_store(denied))), ErrorKind::Denied);
    }
}
