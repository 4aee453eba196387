//! CSV and JSON files.
//!
//! DataFusion's own scans lose their options on the way to a worker, match CSV columns by position,
//! and take one compression for a whole table. These read each file by its own name and header.

mod ambiguity;
mod csv_batches;
mod csv_rows;
mod dates;
mod dialect;
mod file;
mod json;
mod options;
mod quotes;
mod source;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use querycluster_config::Format;

pub(crate) use self::dates::{Dates, all_as_iso, as_iso};
pub(crate) use self::file::TextFile;
pub(crate) use self::json::integers_as_text;
pub(crate) use self::options::Options;
pub(crate) use self::source::TextFormat;
pub use self::source::{TextSource, TextSpec};
pub(crate) use self::values::{common_type, is_same_name};

/// An error that does not name its file yet.
type ReadResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Batches = Box<dyn Iterator<Item = ReadResult<RecordBatch>> + Send>;

/// What reading the start of a file shows.
#[derive(Debug)]
pub(crate) struct FileSample {
    /// A column that had no value has the type `Null`.
    pub schema: Schema,
    /// For each column that may be text in another file.
    pub dates: BTreeMap<String, Dates>,
    pub reached_end: bool,
    pub has_newline_in_value: bool,
}

pub(crate) async fn sample(file: TextFile, options: Arc<Options>) -> Result<FileSample> {
    file.blocking(move |file| match options.format {
        Format::Json => json::sample(file, &options),
        _ => csv_batches::sample(file, &options),
    })
    .await
}
