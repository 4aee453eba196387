//! The scan's `FileSource`. It leaves planning and encoding to the Parquet source within it.

use std::fmt;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::datasource::physical_plan::parquet::CachedParquetFileReaderFactory;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::proto::ExecutionPlanEncodeCtx;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};
use datafusion_datasource::morsel::Morselizer;
use datafusion_proto::protobuf::PhysicalPlanNode;
use object_store::ObjectStore;

use super::ScanSpec;
use super::deletes::DeleteLoader;
use super::opener::Opener;
use super::positions::with_positions;
use crate::common::plan::file_scan;
use crate::tables::lake::LakeCaches;

#[derive(Clone)]
pub(in crate::tables::lake) struct LakeSource {
    parquet: Arc<dyn FileSource>,
    deletes: Arc<DeleteLoader>,
    batch_size: Option<usize>,
    /// For `EXPLAIN`.
    summary: String,
}

impl LakeSource {
    pub fn new(
        spec: &Arc<ScanSpec>,
        bucket: &ObjectStoreUrl,
        summary: String,
        caches: &LakeCaches,
        state: &dyn Session,
    ) -> Result<Self> {
        let mut options = state.default_table_options().parquet;
        // Spark's INT96 is an instant, of which a table keeps microseconds.
        (options.global.coerce_int96, options.global.coerce_int96_tz) =
            (Some("us".to_owned()), Some("UTC".to_owned()));
        let runtime = state.runtime_env();
        let readers = CachedParquetFileReaderFactory::new(
            runtime.object_store(bucket)?,
            runtime.cache_manager.get_file_metadata_cache(),
        );
        let parquet = ParquetSource::new(spec.table_schema())
            .with_table_parquet_options(options)
            .with_parquet_file_reader_factory(Arc::new(readers));
        Self::around(parquet, Arc::clone(spec), summary, caches)
    }

    fn around(
        mut parquet: ParquetSource,
        spec: Arc<ScanSpec>,
        summary: String,
        caches: &LakeCaches,
    ) -> Result<Self> {
        let footer_bytes = parquet.table_parquet_options().global.metadata_size_hint;
        if let Some(bytes) = footer_bytes {
            parquet = parquet.with_metadata_size_hint(bytes);
        }
        let readers = parquet.parquet_file_reader_factory().cloned();
        let readers = readers.ok_or_else(|| internal_datafusion_err!("a Parquet scan has no readers"))?;
        let deletes = DeleteLoader::new(spec, readers, footer_bytes, Arc::clone(&caches.deleted_rows));
        Ok(Self { parquet: Arc::new(parquet), deletes: Arc::new(deletes), batch_size: None, summary })
    }

    fn with_parquet(&self, parquet: Arc<dyn FileSource>) -> Arc<dyn FileSource> {
        Arc::new(Self { parquet, ..self.clone() })
    }
}

pub fn is_lake_scan(scan: &FileScanConfig) -> bool {
    scan.file_source.is::<LakeSource>()
}

pub(crate) fn count_deletes(scan: &FileScanConfig, pool: &Arc<dyn MemoryPool>) {
    if let Some(source) = scan.file_source.downcast_ref::<LakeSource>() {
        source
            .deletes
            .key_memory
            .get_or_init(|| MemoryConsumer::new("the keys of equality deletes").register(pool));
    }
}

/// For a plan that has been decoded.
pub(crate) fn restore_scans(
    plan: Arc<dyn ExecutionPlan>,
    caches: &LakeCaches,
) -> Result<Arc<dyn ExecutionPlan>> {
    plan.transform_up(|node| {
        if let Some(scan) = file_scan(node.as_ref())
            && let Some(parquet) = scan.file_source.downcast_ref::<ParquetSource>()
            && let Some(spec) = ScanSpec::of(parquet.table_schema())
        {
            let mut scan = scan.clone();
            scan.file_source =
                Arc::new(LakeSource::around(parquet.clone(), Arc::new(spec?), String::new(), caches)?);
            return Ok(Transformed::yes(DataSourceExec::from_data_source(scan) as _));
        }
        Ok(Transformed::no(node))
    })
    .data()
}

impl FileSource for LakeSource {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        internal_err!("Parquet is read by morsels")
    }

    fn create_morselizer(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Box<dyn Morselizer>> {
        Ok(Box::new(Opener::new(
            with_positions(&self.parquet, self.batch_size)?,
            Arc::clone(&self.deletes),
            store,
            scan,
            partition,
        )))
    }

    fn table_schema(&self) -> &TableSchema {
        self.parquet.table_schema()
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        let parquet = self.parquet.with_batch_size(batch_size);
        Arc::new(Self { parquet, batch_size: Some(batch_size), ..self.clone() })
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
        match format {
            DisplayFormatType::TreeRender => writeln!(f, "{}", self.summary.replace(", ", "\n"))?,
            _ => write!(f, ", {}", self.summary)?,
        }
        self.parquet.fmt_extra(format, f)
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        options: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        // Parquet silently skips a condition that it cannot apply to a file's mapped columns, so the plan keeps them all.
        let kept = vec![PushedDown::No; filters.len()];
        let pushed = self.parquet.try_pushdown_filters(filters, options)?;
        let updated_node = pushed.updated_node.map(|parquet| self.with_parquet(parquet));
        Ok(FilterPushdownPropagation { filters: kept, updated_node })
    }

    fn try_pushdown_projection(&self, projection: &ProjectionExprs) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(self.parquet.try_pushdown_projection(projection)?.map(|parquet| self.with_parquet(parquet)))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.parquet.apply_expressions(visit)
    }

    fn try_to_proto(
        &self,
        scan: &FileScanConfig,
        context: &ExecutionPlanEncodeCtx<'_>,
    ) -> Result<Option<PhysicalPlanNode>> {
        self.parquet.try_to_proto(scan, context)
    }
}
