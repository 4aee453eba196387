//! A query's own comparisons, for skipping the row groups of a table with a row filter.
//!
//! They go to the scan alone, and only as ranges. So they change neither the files nor the estimates that a plan shows,
//! and never ask a Bloom filter whether a value exists. Nor may the scan test single rows by them: reading a hidden cell
//! can fail, and whether it does would then tell that row's other values.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result};
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter_pushdown::PushedDown;

use crate::common::options::QcOptions;
use crate::common::plan::file_scan;

/// Each adds a test to every row group.
const MAX_LISTED_VALUES: usize = 20;

/// A condition of ranges that holds wherever the filter does.
#[recursive::recursive]
pub(super) fn as_ranges(filter: &Expr) -> Option<Expr> {
    use Operator::*;
    let is_ordered = |constant: &Expr| {
        constant.as_literal().is_some_and(|value| {
            let kind = value.data_type();
            !value.is_null()
                && (kind.is_integer() || kind.is_decimal() || kind.is_temporal() || kind.is_string())
        })
    };
    let compares = |column: &Expr, constant: &Expr| matches!(column, Expr::Column(_)) && is_ordered(constant);
    let equal = |column: &Expr, constant: &Expr| {
        let range = column.clone().gt_eq(constant.clone()).and(column.clone().lt_eq(constant.clone()));
        compares(column, constant).then_some(range)
    };
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            And => conjunction([as_ranges(left), as_ranges(right)].into_iter().flatten()),
            Or => Some(as_ranges(left)?.or(as_ranges(right)?)),
            Eq => equal(left, right),
            Lt | LtEq | Gt | GtEq => compares(left, right).then(|| filter.clone()),
            _ => None,
        },
        Expr::InList(test) if !test.negated && test.list.len() <= MAX_LISTED_VALUES => {
            test.list.iter().map(|value| equal(&test.expr, value)).reduce(|a, b| Some(a?.or(b?)))?
        }
        _ => None,
    }
}

pub(super) fn pruned_by(
    scan: Arc<dyn ExecutionPlan>,
    filters: &[Expr],
    state: &dyn Session,
) -> Result<Arc<dyn ExecutionPlan>> {
    let (options, schema) = (state.config_options(), scan.schema());
    let is_on = options.extensions.get::<QcOptions>().is_some_and(|qc| qc.prune_filtered_tables);
    let is_read =
        |ranges: &Expr| ranges.column_refs().iter().all(|column| schema.index_of(&column.name).is_ok());
    let ranges = conjunction(filters.iter().filter_map(as_ranges).filter(is_read));
    let (Some(files), Some(ranges), true) = (file_scan(scan.as_ref()), ranges, is_on) else {
        return Ok(scan);
    };
    let ranges = state.create_physical_expr(ranges, &DFSchema::try_from(Arc::clone(&schema))?)?;
    let pushed = files.try_pushdown_filters(vec![ranges], options)?;
    let tests_rows =
        options.execution.parquet.pushdown_filters || !matches!(pushed.filters[..], [PushedDown::No]);
    Ok(match pushed.updated_node.filter(|_| !tests_rows) {
        Some(pruned) => Arc::new(DataSourceExec::new(pruned)),
        None => scan,
    })
}
