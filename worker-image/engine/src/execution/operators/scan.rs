//! The Parquet reader does not say which file is damaged, and on some damage it panics.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_datasource::morsel::{Morsel, MorselPlan, MorselPlanner, Morselizer};
use futures::StreamExt;
use object_store::ObjectStore;
use object_store::path::Path;

use super::{Plan, Rows};
use crate::common::plan::file_scan;
use crate::io::damage::{in_file, reading};
use crate::tables::lake::is_lake_scan;

pub(super) fn naming_damaged_files(node: Plan) -> Plan {
    match file_scan(node.as_ref()) {
        Some(scan) if scan.file_source.is::<ParquetSource>() || is_lake_scan(scan) => {
            let mut scan = scan.clone();
            scan.file_source = Arc::new(Source(scan.file_source));
            DataSourceExec::from_data_source(scan)
        }
        _ => node,
    }
}

/// It has only what a scan needs once it is planned.
struct Source(Arc<dyn FileSource>);

impl FileSource for Source {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        self.0.create_file_opener(store, scan, partition)
    }

    fn create_morselizer(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Box<dyn Morselizer>> {
        Ok(Box::new(Files(self.0.create_morselizer(store, scan, partition)?)))
    }

    fn table_schema(&self) -> &TableSchema {
        self.0.table_schema()
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self(self.0.with_batch_size(batch_size)))
    }

    fn filter(&self) -> Option<Arc<dyn PhysicalExpr>> {
        self.0.filter()
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        self.0.projection()
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        self.0.metrics()
    }

    fn file_type(&self) -> &str {
        self.0.file_type()
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt_extra(format, f)
    }

    fn reorder_files(&self, files: Vec<PartitionedFile>) -> Vec<PartitionedFile> {
        self.0.reorder_files(files)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.0.apply_expressions(visit)
    }
}

#[derive(Debug)]
struct Files(Box<dyn Morselizer>);

impl Morselizer for Files {
    fn plan_file(&self, file: PartitionedFile) -> Result<Box<dyn MorselPlanner>> {
        let name = file.object_meta.location.clone();
        Ok(Box::new(OfFile(self.0.plan_file(file)?, name)))
    }
}

#[derive(Debug)]
struct OfFile<Step>(Step, Path);

impl MorselPlanner for OfFile<Box<dyn MorselPlanner>> {
    fn plan(self: Box<Self>) -> Result<Option<MorselPlan>> {
        let Self(planner, file) = *self;
        let planned = in_file(&file, std::panic::catch_unwind(AssertUnwindSafe(|| planner.plan())))?;
        let Some(mut plan) = planned else { return Ok(None) };
        let morsels =
            plan.take_morsels().into_iter().map(|morsel| Box::new(OfFile(morsel, file.clone())) as _);
        let planners =
            plan.take_ready_planners().into_iter().map(|next| Box::new(OfFile(next, file.clone())) as _);
        let mut named = MorselPlan::new().with_morsels(morsels.collect()).with_planners(planners.collect());
        if let Some(pending) = plan.take_pending_planner() {
            named.set_pending_planner(async move {
                Ok(Box::new(OfFile(reading(&file, pending).await?, file)) as _)
            });
        }
        Ok(Some(named))
    }
}

impl Morsel for OfFile<Box<dyn Morsel>> {
    fn into_stream(self: Box<Self>) -> Rows {
        let Self(morsel, file) = *self;
        AssertUnwindSafe(morsel.into_stream()).catch_unwind().map(move |batch| in_file(&file, batch)).boxed()
    }
}
