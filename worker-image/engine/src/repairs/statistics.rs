//! What a Parquet footer's bounds can be trusted for. DataFusion answers `min` and `max` from them, skips files
//! by them, and does not even read a column whose bounds are equal.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{ColumnStatistics, Result, ScalarValue, Statistics};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, FileMeta};
use datafusion::datasource::physical_plan::parquet::metadata::DFParquetMetadata;
use datafusion::datasource::physical_plan::{FileScanConfig, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::logical_expr::Operator;
use datafusion::parquet::arrow::{parquet_column, parquet_to_arrow_schema};
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use datafusion::physical_expr::expressions::{BinaryExpr, Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, split_conjunction};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use object_store::{ObjectMeta, ObjectStore};

use super::functions::comparable::COMPARABLE;
use super::whole_numbers;
use crate::common::plan::file_scan;
use crate::io::damage::reading;

/// DataFusion's Parquet format, with only those bounds that hold for every value.
#[derive(Debug)]
pub(crate) struct CheckedParquet {
    pub format: Arc<dyn FileFormat>,
    /// Takes the table's columns and a file's.
    pub check_columns: fn(&Schema, &Schema) -> Result<()>,
}

#[async_trait]
impl FileFormat for CheckedParquet {
    fn get_ext(&self) -> String {
        self.format.get_ext()
    }

    fn get_ext_with_compression(&self, compression: &FileCompressionType) -> Result<String> {
        self.format.get_ext_with_compression(compression)
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        self.format.compression_type()
    }

    async fn infer_schema(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        files: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        self.format.infer_schema(state, store, files).await
    }

    async fn infer_stats(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        file: &ObjectMeta,
    ) -> Result<Statistics> {
        Ok(self.infer_stats_and_ordering(state, store, schema, file).await?.statistics)
    }

    async fn infer_stats_and_ordering(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        file: &ObjectMeta,
    ) -> Result<FileMeta> {
        let found = self.format.infer_stats_and_ordering(state, store, Arc::clone(&schema), file);
        let mut found = reading(&file.location, found).await?;
        let cache = state.runtime_env().cache_manager.get_file_metadata_cache();
        let footer = DFParquetMetadata::new(store, file)
            .with_file_metadata_cache(Some(cache))
            .fetch_metadata()
            .await?;
        let stored = parquet_to_arrow_schema(
            footer.file_metadata().schema_descr(),
            footer.file_metadata().key_value_metadata(),
        )?;
        (self.check_columns)(&schema, &stored)
            .map_err(|error| error.context(format!("in {}", file.location)))?;
        check_bounds(&mut found.statistics.column_statistics, &schema, &stored, &footer);
        Ok(found)
    }

    async fn create_physical_plan(
        &self,
        state: &dyn Session,
        scan: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.format.create_physical_plan(state, whole_numbers::with_check(scan)).await
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        self.format.file_source(schema)
    }
}

fn check_bounds(columns: &mut [ColumnStatistics], table: &Schema, stored: &Schema, footer: &ParquetMetaData) {
    let descriptor = footer.file_metadata().schema_descr();
    for (column, field) in columns.iter_mut().zip(table.fields()) {
        let Some((position, in_file)) = parquet_column(descriptor, stored, field.name()) else {
            // Of a nested column, DataFusion counts no NULL.
            if stored.field_with_name(field.name()).is_ok() {
                *column = ColumnStatistics::new_unknown().with_byte_size(column.byte_size);
            }
            continue;
        };
        let is_whole = footer.row_groups().iter().all(|group| has_bounds(group.column(position)));
        if !is_whole || !is_same_type(in_file.data_type(), field.data_type()) {
            (column.min_value, column.max_value) = (Precision::Absent, Precision::Absent);
        } else if field.data_type().is_floating() {
            // They leave out NaN.
            column.min_value = column.min_value.clone().to_inexact();
            column.max_value = column.max_value.clone().to_inexact();
        }
    }
}

/// Writers leave them out for long text.
fn has_bounds(chunk: &ColumnChunkMetaData) -> bool {
    chunk.statistics().is_some_and(|statistics| {
        statistics.min_bytes_opt().and(statistics.max_bytes_opt()).is_some()
            || statistics.null_count_opt() == Some(chunk.num_values() as u64)
    })
}

fn is_same_type(stored: &DataType, read: &DataType) -> bool {
    match (stored, read) {
        (DataType::Dictionary(_, stored), DataType::Dictionary(_, read)) => stored == read,
        _ => stored == read || (stored.is_string() && read.is_string()),
    }
}

/// A comparison of floats is hidden from a scan, since bounds leave out NaN. But NaN is above every number, so
/// the lower bound holds, and so does the upper one for equality.
#[derive(Debug)]
pub(crate) struct PruneByFloats;

impl PhysicalOptimizerRule for PruneByFloats {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let Some(scan) = file_scan(node.as_ref()) else { return Ok(Transformed::no(node)) };
            let Some(filter) = scan.file_source.filter() else { return Ok(Transformed::no(node)) };
            let implied: Vec<_> =
                split_conjunction(&filter).into_iter().filter_map(for_float_bounds).collect();
            if implied.is_empty() {
                return Ok(Transformed::no(node));
            }
            let mut scan = scan.clone();
            scan.file_source = scan
                .file_source
                .try_pushdown_filters(implied, options)?
                .updated_node
                .unwrap_or(scan.file_source);
            Ok(Transformed::yes(DataSourceExec::from_data_source(scan) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        "qc_prune_by_floats"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// What the comparison of a float implies that bounds can be used for.
pub(crate) fn for_float_bounds(condition: &Arc<dyn PhysicalExpr>) -> Option<Arc<dyn PhysicalExpr>> {
    let binary = condition.downcast_ref::<BinaryExpr>()?;
    let (operand, limit) = (compared_float(binary.left())?, binary.right().downcast_ref::<Literal>()?);
    let is_number = matches!(limit.value().cast_to(&DataType::Float64), Ok(ScalarValue::Float64(Some(limit))) if !limit.is_nan());
    (operand.is::<Column>()
        && is_number
        && matches!(binary.op(), Operator::Lt | Operator::LtEq | Operator::Eq))
    .then(|| Arc::new(BinaryExpr::new(Arc::clone(operand), *binary.op(), Arc::clone(binary.right()))) as _)
}

/// The float that a comparison's operand hides.
pub(crate) fn compared_float(operand: &Arc<dyn PhysicalExpr>) -> Option<&Arc<dyn PhysicalExpr>> {
    let call = operand.downcast_ref::<ScalarFunctionExpr>()?;
    call.args().first().filter(|_| call.name() == COMPARABLE.name && call.return_type().is_floating())
}
