//! A table's `rowFilter`. To the optimizer the filtered table is a source like any other, and no
//! setting reaches inside it.

mod barrier;
mod bounds;
mod condition;
mod table;
#[cfg(test)]
mod tests;

use datafusion::error::DataFusionError;

pub use self::barrier::RowFilterExec;
pub(crate) use self::condition::{FilterContext, SessionView};
pub(crate) use self::table::{FilteredTable, hides_rows};
use crate::common::error::{ErrorKind, QueryError, find_cause};

/// The error as a user of the table may see it. A reader's own message may quote a value from a hidden row.
pub(crate) fn conceal(error: DataFusionError, table: &str) -> DataFusionError {
    let quotes_no_value = matches!(ErrorKind::of(&error), ErrorKind::Denied | ErrorKind::OutOfResources)
        || find_cause::<QueryError>(&error).is_some_and(|cause| cause.kind == ErrorKind::NotFound)
        || find_cause::<object_store::Error>(&error).is_some();
    if quotes_no_value {
        return error;
    }
    ErrorKind::Storage.error(format!(
        "the files of {table} cannot be read. The cause may show rows that its rowFilter hides, so only the \
         admin is told it, by the same query"
    )).into()
}
