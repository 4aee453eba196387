//! Scans of files, as they run.

mod cached;
mod damage;
mod filtering;
mod row_groups;

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_datasource::morsel::Morselizer;
use object_store::ObjectStore;

use self::cached::CachedScan;
use self::damage::NamingDamage;
use self::filtering::filtering_if_wide;
use super::checkpoint::{self, checked};
use super::stand_in::{Make, stand_in};
use super::{Plan, Reader};
use crate::common::options::QcOptions;
use crate::common::plan::file_scan;
use crate::io::text::TextSource;
use crate::memory::QueryMemory;
use crate::tables::lake::{count_deletes, is_lake_scan};

/// For any node without inputs.
pub(super) fn prepare(node: Plan, reader: Reader) -> Result<Plan> {
    prepare_with(node, (prepare, reader), true)
}

/// Its condition may have a user's comparisons, which must not meet a hidden row.
pub(super) fn below_row_filter(node: Plan, reader: Reader) -> Result<Plan> {
    prepare_with(node, (below_row_filter, reader), false)
}

fn prepare_with(node: Plan, (make, reader): (Make, Reader), may_test_rows: bool) -> Result<Plan> {
    let Some(scan) = file_scan(node.as_ref()).cloned() else {
        return checkpoint::after(node, reader);
    };
    // The partitions share one plan, through which they take over each other's files.
    let running = Mutex::new(None);
    stand_in(node, (make, reader), move |part| {
        let plan = match &mut *running.lock().expect("no panic while locked") {
            Some(plan) => Arc::clone(plan),
            none => Arc::clone(none.insert(in_session(scan.clone(), &part.context, may_test_rows)?)),
        };
        Ok(checked(part.execute(&plan)?, &part, reader))
    })
}

fn in_session(mut scan: FileScanConfig, context: &TaskContext, may_test_rows: bool) -> Result<Plan> {
    if let Some(text) = scan.file_source.downcast_ref::<TextSource>() {
        scan.file_source = Arc::new(text.within(QueryMemory::of(context.session_config())));
    }
    if !scan.file_source.is::<ParquetSource>() && !is_lake_scan(&scan) {
        return Ok(DataSourceExec::from_data_source(scan));
    }
    count_deletes(&scan, context.memory_pool());
    let (mut cached, options) = (None, context.session_config().options());
    // A program that embeds the engine may run a plan in a session of its own.
    if options.extensions.get::<QcOptions>().is_some() {
        if may_test_rows {
            scan.file_source = filtering_if_wide(&scan, options)?;
        }
        cached = CachedScan::new(&scan, context);
    }
    scan.file_source = Arc::new(Source { parquet: scan.file_source, cached });
    Ok(DataSourceExec::from_data_source(scan))
}

/// It has only what a scan needs once it is planned.
struct Source {
    parquet: Arc<dyn FileSource>,
    cached: Option<Arc<CachedScan>>,
}

impl FileSource for Source {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        self.parquet.create_file_opener(store, scan, partition)
    }

    fn create_morselizer(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Box<dyn Morselizer>> {
        let plain = self.parquet.create_morselizer(Arc::clone(&store), scan, partition)?;
        Ok(Box::new(NamingDamage(match &self.cached {
            Some(cached) => cached.morselizer(plain, &self.parquet, store, partition),
            None => plain,
        })))
    }

    fn table_schema(&self) -> &TableSchema {
        self.parquet.table_schema()
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self { parquet: self.parquet.with_batch_size(batch_size), cached: self.cached.clone() })
    }

    fn filter(&self) -> Option<Arc<dyn PhysicalExpr>> {
        self.parquet.filter()
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        self.parquet.projection()
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        self.parquet.metrics()
    }

    fn file_type(&self) -> &str {
        self.parquet.file_type()
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.parquet.fmt_extra(format, f)
    }

    fn reorder_files(&self, files: Vec<PartitionedFile>) -> Vec<PartitionedFile> {
        self.parquet.reorder_files(files)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.parquet.apply_expressions(visit)
    }
}
