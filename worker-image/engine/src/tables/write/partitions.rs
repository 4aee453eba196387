//! The directories of a partitioned write.
//!
//! DataFusion's writer puts a NULL under the name of an empty text or a zero, and refuses Hive's name
//! for it. So it is given columns of its own to partition by, and the directories are renamed as the
//! files are moved into place.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, case, cast, col, is_null, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const STAGED_PREFIX: &str = "_qc-";
const STAGED_NULL: &str = "_qc-null-6f1d0c52";
const HIVE_ESCAPED: &str = "\"#%'*/:=?[\\]^{";
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn staged_name(column: &str) -> String {
    format!("{STAGED_PREFIX}{column}")
}

pub(super) fn final_name(staged: &str) -> String {
    let Some((column, value)) =
        staged.strip_prefix(STAGED_PREFIX).and_then(|directory| directory.split_once('='))
    else {
        return staged.to_owned();
    };
    format!(
        "{}={}",
        as_hive(column),
        if value == STAGED_NULL { HIVE_NULL.to_owned() } else { as_hive(value) }
    )
}

/// The writer has escaped the text by other rules. Readers undo either.
fn as_hive(escaped: &str) -> String {
    let escape = |letter: char| match letter.is_ascii_control() || HIVE_ESCAPED.contains(letter) {
        true => format!("%{:02X}", letter as u8),
        false => letter.to_string(),
    };
    percent_decode_str(escaped).decode_utf8_lossy().chars().map(escape).collect()
}

/// The staged directory of the rows whose partition columns are all NULL, as part of a URL.
pub(super) fn null_directory(partition_by: &[String]) -> String {
    let encoded = |name| utf8_percent_encode(&staged_name(name), NON_ALPHANUMERIC).to_string();
    partition_by.iter().map(|name| format!("{}={STAGED_NULL}/", encoded(name))).collect()
}

/// The columns for the files, and then one under its staged name for each of `by_directory`.
pub(super) fn with_directory_columns(
    input: Arc<dyn ExecutionPlan>,
    partition_by: &[String],
    keep_in_files: bool,
    by_directory: &[String],
) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = input.schema();
    let mut columns: Vec<(Arc<dyn PhysicalExpr>, String)> = Vec::new();
    for (at, name) in schema.fields().iter().map(|field| field.name()).enumerate() {
        if keep_in_files || !partition_by.contains(name) {
            columns.push((Arc::new(Column::new(name, at)), name.clone()));
        }
    }
    if columns.is_empty() {
        return plan_err!("every column is in PARTITIONED BY, which leaves none for the files");
    }
    for name in by_directory {
        let text = cast(col(name, &schema)?, &schema, DataType::Utf8)?;
        let or_null = case(None, vec![(is_null(Arc::clone(&text))?, lit(STAGED_NULL))], Some(text))?;
        columns.push((or_null, staged_name(name)));
    }
    Ok(Arc::new(ProjectionExec::try_new(columns, input)?))
}
