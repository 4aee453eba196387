//! What to say of a function or an operator that the session lacks.

use std::error::Error;
use std::fmt;

use datafusion::common::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::tokenizer::Span;
use querycluster_config::did_you_mean;

use super::macros;
use crate::common::error::{ErrorKind, QueryError, find_cause, located};
use crate::common::session_spec::SessionSpec;
use crate::extensions::Extensions;

#[derive(Debug)]
struct UnknownFunction {
    name: String,
    span: Span,
    error: QueryError,
}

impl fmt::Display for UnknownFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl Error for UnknownFunction {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.error)
    }
}

fn registered(state: &SessionState) -> impl Iterator<Item = &String> {
    let scalar = state.scalar_functions().keys().chain(state.higher_order_functions().keys());
    scalar.chain(state.aggregate_functions().keys()).chain(state.window_functions().keys())
}

pub(super) fn is_registered(name: &str, state: &SessionState) -> bool {
    state.scalar_functions().contains_key(name)
        || state.aggregate_functions().contains_key(name)
        || state.window_functions().contains_key(name)
        || state.higher_order_functions().contains_key(name)
}

pub(super) fn unknown_function(name: &str, span: Span, state: &SessionState) -> DataFusionError {
    let known = registered(state).map(String::as_str).chain(macros::names());
    let mut known: Vec<_> = known.filter(|name| !name.starts_with("qc_")).collect();
    known.sort_unstable();
    let error = ErrorKind::Invalid.error(format!("Invalid function '{name}'{}", did_you_mean(name, known)));
    located(DataFusionError::External(Box::new(UnknownFunction { name: name.to_owned(), span, error })), span)
}

pub(super) fn how_to_activate(extension: &str) -> String {
    format!(
        "it belongs to the extension {extension:?}, which this session lacks; add it to session.extensions, or to \
         the header x-qc-extensions"
    )
}

/// Says which of the installed extensions has the function, if the error is that the session lacks one.
pub(crate) fn name_extension(
    error: DataFusionError,
    state: &SessionState,
    spec: &SessionSpec,
    extensions: &Extensions,
) -> DataFusionError {
    let Some(UnknownFunction { name, span, .. }) = find_cause(&error) else { return error };
    // A plugin that the session has not asked for sees none of its headers or settings.
    let bare = SessionSpec { headers: Default::default(), settings: Default::default(), ..spec.clone() };
    let mut inactive =
        extensions.iter().filter(|extension| !spec.extensions.iter().any(|own| own == extension.name()));
    let owner = inactive.find(|extension| {
        let mut trial = state.clone();
        extension.install(&mut trial, &bare).is_ok() && is_registered(name, &trial)
    });
    match owner {
        Some(owner) => {
            let why = format!("Invalid function '{name}': {}", how_to_activate(owner.name()));
            located(ErrorKind::Invalid.error(why).into(), *span)
        }
        None => error,
    }
}
