//! A wide scan tests its condition first, and decodes its other columns only for the rows that pass. In a narrow one
//! that costs more than it saves. The plan keeps its own filter either way.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::datasource::physical_plan::{FileScanConfig, FileSource};
use datafusion::physical_expr::expressions::{DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};

use crate::common::options::QcOptions;
use crate::optimizer::cannot_fail;

pub(super) fn filtering_if_wide(
    scan: &FileScanConfig,
    options: &ConfigOptions,
) -> Result<Arc<dyn FileSource>> {
    let (source, least) = (&scan.file_source, QcOptions::of(options).filter_in_scan_from_columns);
    let (Some(filter), Some(projection), None) = (source.filter(), source.projection(), scan.limit) else {
        return Ok(Arc::clone(source));
    };
    let (tested, schema) = (collect_columns(&filter), source.table_schema().table_schema());
    let others = projection
        .column_indices()
        .into_iter()
        .filter(|at| tested.iter().all(|column| column.index() != *at));
    if others.count() < least || !split_conjunction(&filter).into_iter().all(|part| is_safe(part, schema)) {
        return Ok(Arc::clone(source));
    }
    // A source takes the setting only as it is given a filter.
    let mut options = options.clone();
    options.execution.parquet.pushdown_filters = true;
    Ok(source
        .try_pushdown_filters(vec![lit(true)], &options)?
        .updated_node
        .unwrap_or_else(|| Arc::clone(source)))
}

/// The scan may lack a condition that the query counts on to keep some rows from this one.
fn is_safe(condition: &Arc<dyn PhysicalExpr>, schema: &Schema) -> bool {
    match condition.is::<DynamicFilterPhysicalExpr>() {
        true => condition.children().into_iter().all(|key| cannot_fail(key, schema)),
        false => cannot_fail(condition, schema),
    }
}
