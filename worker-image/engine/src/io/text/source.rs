//! Text files as a DataFusion scan.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::projection::{ProjectionOpener, SplitProjection};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};
use datafusion::physical_plan::{ExecutionPlan, apply_expression_roots};
use futures::{FutureExt, StreamExt, stream};
use object_store::{ObjectMeta, ObjectStore};
use querycluster_config::Format;
use serde::{Deserialize, Serialize};

use super::csv_rows::Rows;
use super::{Batches, Options, ReadResult, TextFile, csv_batches, json};
use crate::io::file_kind::extension_of;
use crate::memory::QueryMemory;

/// How to read a table's files. A worker needs no more than this and the scan's files and columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextSpec {
    pub(crate) format: Format,
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) columns_are_declared: bool,
    /// The format of each column whose text is read as dates. It is empty for ISO.
    pub(crate) date_columns: BTreeMap<String, String>,
    /// Whether a file may be shared out by lines.
    pub(crate) splittable: bool,
}

#[derive(Debug)]
pub(crate) struct TextFormat(pub TextSpec);

#[async_trait]
impl FileFormat for TextFormat {
    fn get_ext(&self) -> String {
        extension_of(self.0.format).to_owned()
    }

    fn get_ext_with_compression(&self, _: &FileCompressionType) -> Result<String> {
        Ok(self.get_ext())
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        None
    }

    async fn infer_schema(
        &self,
        _: &dyn Session,
        _: &Arc<dyn ObjectStore>,
        _: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        internal_err!("a table has its schema before it has its format")
    }

    async fn infer_stats(
        &self,
        _: &dyn Session,
        _: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        _: &ObjectMeta,
    ) -> Result<Statistics> {
        Ok(Statistics::new_unknown(&schema))
    }

    async fn create_physical_plan(
        &self,
        _: &dyn Session,
        scan: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(DataSourceExec::from_data_source(scan))
    }

    fn file_source(&self, table: TableSchema) -> Arc<dyn FileSource> {
        Arc::new(TextSource::new(self.0.clone(), table))
    }
}

#[derive(Clone)]
pub struct TextSource {
    spec: TextSpec,
    table: TableSchema,
    projection: SplitProjection,
    batch_size: usize,
    metrics: ExecutionPlanMetricsSet,
    memory: Option<Arc<QueryMemory>>,
}

impl TextSource {
    pub fn new(spec: TextSpec, table: TableSchema) -> Self {
        let projection = SplitProjection::unprojected(&table);
        Self { spec, table, projection, batch_size: 1, metrics: ExecutionPlanMetricsSet::new(), memory: None }
    }

    pub(crate) fn within(&self, memory: Arc<QueryMemory>) -> Self {
        Self { memory: Some(memory), ..self.clone() }
    }

    pub fn spec(&self) -> &TextSpec {
        &self.spec
    }

    fn read(&self, file: &TextFile, range: Range<u64>, options: &Arc<Options>) -> ReadResult<Batches> {
        let is_json = options.format == Format::Json;
        let range = file.share(range, || match is_json {
            _ if !self.spec.splittable => Ok(false),
            true => json::can_cut(file, options),
            false => Rows::can_cut(file, options),
        })?;
        let columns = &self.projection.file_indices;
        if range.is_empty() {
            Ok(Box::new(std::iter::empty()))
        } else if is_json {
            json::read(file, range, options, self.table.file_schema(), columns, self.batch_size)
        } else {
            csv_batches::read(file, range, options, &self.table, columns, self.batch_size)
        }
    }
}

impl FileSource for TextSource {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let options = Options::parse(self.spec.format, &self.spec.options, self.spec.columns_are_declared)?;
        let options = Arc::new(Options { date_columns: self.spec.date_columns.clone(), ..options });
        // As a Parquet scan names it.
        let bytes_read = MetricBuilder::new(&self.metrics).counter("bytes_scanned", partition);
        let opener = Opener {
            source: Arc::new(self.clone()),
            options,
            bucket: scan.object_store_url.clone(),
            store,
            bytes_read,
        };
        ProjectionOpener::try_new(self.projection.clone(), Arc::new(opener), self.table.file_schema())
    }

    fn table_schema(&self) -> &TableSchema {
        &self.table
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self { batch_size, ..self.clone() })
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection.source)
    }

    /// Columns only: the scan is encoded apart from its plan, where an expression may lack its subquery.
    fn try_pushdown_projection(&self, projection: &ProjectionExprs) -> Result<Option<Arc<dyn FileSource>>> {
        if !projection.iter().all(|item| item.expr.is::<Column>()) {
            return Ok(None);
        }
        let merged = self.projection.source.try_merge(projection)?;
        Ok(Some(Arc::new(Self {
            projection: SplitProjection::new(self.table.file_schema(), &merged),
            ..self.clone()
        })))
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        extension_of(self.spec.format)
    }

    fn supports_repartitioning(&self) -> bool {
        self.spec.splittable
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.projection.source.iter(), visit)
    }
}

struct Opener {
    source: Arc<TextSource>,
    options: Arc<Options>,
    bucket: ObjectStoreUrl,
    store: Arc<dyn ObjectStore>,
    bytes_read: Count,
}

impl FileOpener for Opener {
    fn open(&self, part: PartitionedFile) -> Result<FileOpenFuture> {
        let (start, end) = part.range();
        let file = TextFile::new(self.bucket.clone(), Arc::clone(&self.store), part.object_meta)
            .counted_in(self.bytes_read.clone())
            .within(self.source.memory.clone());
        let (source, options) = (Arc::clone(&self.source), Arc::clone(&self.options));
        let open = async move {
            let batches = file.blocking(move |file| source.read(file, start..end, &options)).await?;
            // A thread is taken for one batch at a time, so a reader that is held back keeps none.
            let next = |(file, mut batches): (TextFile, Batches)| async move {
                let read = file.blocking(move |_| Ok((batches.next().transpose()?, batches)));
                let (batch, batches) = read.await?;
                Ok(batch.map(|batch| (batch, (file, batches))))
            };
            Ok(stream::try_unfold((file, batches), next).boxed())
        };
        Ok(open.boxed())
    }
}
