//! DataFusion cuts a Parquet file's 2.5 to 2 where the table declares an integer. Whole numbers still pass: pandas
//! writes integers as doubles once one of them is missing.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::datasource::physical_plan::{FileScanConfig, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::expressions::{Column, lit};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_expr_adapter::{
    DefaultPhysicalExprAdapterFactory, PhysicalExprAdapter, PhysicalExprAdapterFactory,
};
use datafusion::physical_plan::ExecutionPlan;

use super::functions::whole::WHOLE;
use crate::common::plan::file_scan;

pub(super) fn with_check(mut scan: FileScanConfig) -> FileScanConfig {
    scan.expr_adapter_factory = Some(Arc::new(Factory));
    scan
}

/// An encoded plan leaves the check out, so a worker adds it again.
pub(crate) fn check_whole_numbers(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    plan.transform_up(|node| match file_scan(node.as_ref()) {
        Some(scan) if scan.file_source.is::<ParquetSource>() => {
            Ok(Transformed::yes(DataSourceExec::from_data_source(with_check(scan.clone())) as _))
        }
        _ => Ok(Transformed::no(node)),
    })
    .data()
}

#[derive(Debug)]
struct Factory;

impl PhysicalExprAdapterFactory for Factory {
    fn create(&self, table: SchemaRef, file: SchemaRef) -> Result<Arc<dyn PhysicalExprAdapter>> {
        let default = DefaultPhysicalExprAdapterFactory.create(Arc::clone(&table), Arc::clone(&file))?;
        Ok(Arc::new(Adapter { default, table, file }))
    }
}

#[derive(Debug)]
struct Adapter {
    default: Arc<dyn PhysicalExprAdapter>,
    table: SchemaRef,
    file: SchemaRef,
}

impl Adapter {
    fn is_cut(&self, name: &str) -> bool {
        let (Ok(declared), Ok(stored)) = (self.table.field_with_name(name), self.file.field_with_name(name))
        else {
            return false;
        };
        declared.data_type().is_integer()
            && stored.data_type().is_numeric()
            && !stored.data_type().is_integer()
    }
}

impl PhysicalExprAdapter for Adapter {
    fn rewrite(&self, expr: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
        let check = |part: Arc<dyn PhysicalExpr>| match part.downcast_ref::<Column>() {
            Some(column) if self.is_cut(column.name()) => {
                let args = vec![Arc::clone(&part), lit(column.name())];
                let call =
                    ScalarFunctionExpr::try_new(Arc::new(WHOLE.udf()), args, &self.file, Arc::default())?;
                Ok(Transformed::yes(Arc::new(call) as _))
            }
            _ => Ok(Transformed::no(part)),
        };
        self.default.rewrite(expr)?.transform_up(check).data()
    }
}
