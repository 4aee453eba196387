//! One snapshot of a table, for DataFusion to scan.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Result, Statistics, plan_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::union::UnionExec;

use super::bounds::FileFilter;
use super::columns::schema_of;
use super::scan::{LakeSource, ScanSpec};
use super::selection::Selection;
use super::{Root, Snapshot, unsupported};
use crate::io::storage::SessionPaths;

/// For the size of a column whose values have no fixed one.
const ASSUMED_VALUE_BYTES: usize = 24;

pub(crate) struct LakeTable {
    snapshot: Arc<dyn Snapshot>,
    schema: SchemaRef,
    root: Root,
    /// Whether its readers need no grant for its location.
    grants_root: bool,
}

impl LakeTable {
    pub fn new(snapshot: Arc<dyn Snapshot>, root: Root, grants_root: bool) -> Self {
        Self { schema: Arc::new(schema_of(snapshot.columns())), snapshot, root, grants_root }
    }

    pub fn partition_columns(&self) -> Vec<String> {
        self.snapshot.partition_columns()
    }

    async fn admit_files(&self, selection: &Selection, state: &dyn Session) -> Result<()> {
        if self.grants_root {
            SessionPaths::of(state).add_table(self.root.url());
        }
        let paths = SessionPaths::of(state).paths();
        for (file, _) in &selection.files {
            for name in file.other_files.iter().chain([&file.name]) {
                self.root.admit(name, paths.as_ref()).await?;
                if name.bucket != file.name.bucket {
                    return Err(unsupported("a file of deletes in another bucket than its data file"));
                }
            }
        }
        Ok(())
    }

    fn statistics(&self, selection: &mut Selection, hidden_columns: usize) -> Result<Statistics> {
        let mut rows = selection.rows.map_or(Precision::Absent, |rows| Precision::Exact(rows as usize));
        if selection.files.iter().any(|(file, _)| !file.deletes.is_empty()) {
            rows = rows.to_inexact();
        }
        let (mut column_statistics, mut total_byte_size) = (Vec::new(), Precision::Inexact(0));
        for field in self.schema.fields() {
            let width = field.data_type().primitive_width().unwrap_or(ASSUMED_VALUE_BYTES);
            let bytes = rows.multiply(&Precision::Inexact(width));
            total_byte_size = total_byte_size.add(&bytes);
            column_statistics.push(selection.statistics(field.name())?.with_byte_size(bytes));
        }
        column_statistics.extend(vec![ColumnStatistics::new_unknown(); hidden_columns]);
        Ok(Statistics { num_rows: rows, total_byte_size, column_statistics })
    }
}

impl fmt::Debug for LakeTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LakeTable({})", self.root.url())
    }
}

#[async_trait]
impl TableProvider for LakeTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let read = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let mut selection = Selection::new(&Schema::project(&self.schema, &read)?)?;
        let select = async {
            self.snapshot
                .select(&FileFilter::new(filters, &self.schema, state), &self.root, &mut selection)
                .await?;
            self.admit_files(&selection, state).await
        };
        select
            .await
            .map_err(|error| error.context(format!("cannot read the table at {}", self.root.url())))?;

        let partitioned = self.partition_columns();
        let statistics = self.statistics(&mut selection, ScanSpec::hidden_columns(&partitioned))?;
        let spec = Arc::new(ScanSpec::new(self.snapshot.columns(), &partitioned, selection.equality_deletes));
        let summary = format!(
            "version={}, files_skipped={} of {}",
            self.snapshot.version().map_or_else(|| "none".to_owned(), |version| version.to_string()),
            selection.skipped,
            selection.skipped + selection.files.len()
        );
        let mut by_bucket = BTreeMap::<ObjectStoreUrl, Vec<PartitionedFile>>::new();
        for (file, values) in selection.files {
            by_bucket.entry(file.name.bucket).or_default().push(spec.file(
                file.meta,
                &file.deletes,
                values,
            )?);
        }
        if by_bucket.is_empty() {
            by_bucket.insert(self.root.location.url.object_store(), Vec::new());
        }
        let (is_whole, mut scans) = (by_bucket.len() == 1, Vec::new());
        for (bucket, files) in by_bucket {
            let source = LakeSource::new(&spec, &bucket, summary.clone(), &self.root.caches, state)?;
            let groups = match files.is_empty() {
                true => vec![FileGroup::default()],
                false => FileGroup::new(files).split_files(state.config().target_partitions()),
            };
            let scan = FileScanConfigBuilder::new(bucket, Arc::new(source))
                .with_file_groups(groups)
                .with_statistics(if is_whole { statistics.clone() } else { statistics.clone().to_inexact() })
                .with_projection_indices(Some(read.clone()))?
                .with_limit(limit);
            scans.push(DataSourceExec::from_data_source(scan.build()) as Arc<dyn ExecutionPlan>);
        }
        UnionExec::try_new(scans)
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        _: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan_err!("Delta and Iceberg tables are read-only")
    }
}
