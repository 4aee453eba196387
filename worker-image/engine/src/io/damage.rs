//! A Parquet file that cannot be decoded is an error that names it.

use std::panic::AssertUnwindSafe;

use datafusion::common::Result;
use datafusion::parquet::errors::ParquetError;
use futures::FutureExt;
use object_store::path::Path;
use querycluster_plugin_sdk::reason_of;

use crate::common::error::{ErrorKind, QueryError, find_cause};
use crate::common::library_text::is_parquet_damage;

pub(crate) async fn reading<T>(file: &Path, read: impl Future<Output = Result<T>>) -> Result<T> {
    in_file(file, AssertUnwindSafe(read).catch_unwind().await)
}

pub(crate) fn in_file<T>(file: &Path, outcome: std::thread::Result<Result<T>>) -> Result<T> {
    let cause = match outcome {
        Ok(Ok(read)) => return Ok(read),
        Ok(Err(error)) if is_parquet_damage(&error) => error,
        Ok(Err(error)) => {
            let shortage =
                find_cause::<QueryError>(&error).filter(|own| own.kind == ErrorKind::OutOfResources);
            return Err(shortage.cloned().map_or(error, Into::into));
        }
        Err(panic) => ParquetError::General(reason_of(&*panic).to_string()).into(),
    };
    Err(cause.context(format!("the Parquet file {file} is damaged, or cannot be decoded")))
}
