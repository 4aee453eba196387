use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, Result};
use datafusion::datasource::source_as_provider;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, LogicalPlan, Operator, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExecBuilder;

use super::bounds::{as_ranges, pruned_by};
use super::{RowFilterExec, conceal};

#[derive(Debug)]
pub(crate) struct FilteredTable {
    pub name: String,
    pub files: Arc<dyn TableProvider>,
    pub partition_columns: Vec<String>,
    /// An error refuses only a query that reads the table; the table is listed all the same.
    pub condition: Result<Expr, Arc<DataFusionError>>,
    pub conceals_errors: bool,
}

/// Whether the statement reads a table of which its user may not see every row. The plan that runs need not show
/// that: its rules may have merged the filter into another node, or left the table out.
pub(crate) fn hides_rows(plan: &LogicalPlan) -> Result<bool> {
    let mut hides = false;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            hides |= match scan.source.get_logical_plan() {
                Some(view) => hides_rows(&view)?,
                None => source_as_provider(&scan.source)?
                    .downcast_ref()
                    .is_some_and(|table: &FilteredTable| table.conceals_errors),
            };
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(hides)
}

impl FilteredTable {
    /// Whether it only compares directory names with constants, and so can neither fail nor see a row.
    fn picks_directories(&self, filter: &Expr) -> bool {
        use Operator::*;
        match filter {
            Expr::Column(column) => self.partition_columns.contains(&column.name),
            Expr::Literal(..) => true,
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Eq | NotEq | Lt | LtEq | Gt | GtEq | And | Or,
                right,
            }) => self.picks_directories(left) && self.picks_directories(right),
            Expr::InList(test) => {
                test.list.iter().chain([&*test.expr]).all(|part| self.picks_directories(part))
            }
            Expr::IsNull(part) | Expr::IsNotNull(part) | Expr::Not(part) => self.picks_directories(part),
            _ => false,
        }
    }
}

#[async_trait]
impl TableProvider for FilteredTable {
    fn schema(&self) -> SchemaRef {
        self.files.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.picks_directories(filter) || as_ranges(filter).is_some() {
            true => TableProviderFilterPushDown::Inexact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let condition = self.condition.clone().map_err(DataFusionError::Shared)?;
        let schema = self.schema();
        let wanted = projection.cloned().unwrap_or_else(|| (0..schema.fields().len()).collect());
        let tested = condition.column_refs().into_iter().map(|column| schema.index_of(&column.name));
        let read: BTreeSet<_> = tested.chain(wanted.iter().copied().map(Ok)).collect::<Result<_, _>>()?;
        let read = Vec::from_iter(read);

        // The optimizer rewrites a filter after it has asked about it.
        let directories = filters.iter().filter(|filter| self.picks_directories(filter));
        let pruning: Vec<_> = split_conjunction(&condition).into_iter().chain(directories).cloned().collect();
        let scan = self.files.scan(state, Some(&read), &pruning, None).await;
        let scan =
            scan.map_err(|error| if self.conceals_errors { conceal(error, &self.name) } else { error })?;
        let scan = pruned_by(scan, filters, state)?;
        let predicate = state.create_physical_expr(condition, &DFSchema::try_from(scan.schema())?)?;
        let kept = wanted.iter().map(|column| read.binary_search(column).expect("it is read")).collect();
        let filter = FilterExecBuilder::new(predicate, scan)
            .apply_projection(Some(kept))?
            .with_batch_size(state.config().batch_size());
        Ok(Arc::new(RowFilterExec::new(Arc::new(filter.build()?), self.name.clone(), self.conceals_errors)))
    }
}
