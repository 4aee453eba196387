//! Takes a scan's columns from the cache, and puts there those that it has read whole.
//!
//! DataFusion still decides which rows are read and in what order. In place of the columns that the cache has, it is
//! asked for the rows' numbers.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::metadata::CachedParquetMetaData;
use datafusion::datasource::physical_plan::{
    FileScanConfig, FileScanConfigBuilder, FileSource, ParquetSource,
};
use datafusion::execution::TaskContext;
use datafusion::execution::cache::cache_manager::FileMetadataCache;
use datafusion::functions::core::file_row_index;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_plan::metrics::{Count, MetricBuilder};
use datafusion_datasource::morsel::{Morsel, MorselPlan, MorselPlanner, Morselizer};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::ObjectStore;

use super::row_groups::{RowGroup, row_groups};
use crate::common::cache::hash_of;
use crate::common::options::QcOptions;
use crate::execution::operators::Rows;
use crate::io::storage::DeclaredStores;
use crate::memory::{ColumnCache, PackedColumn, QueryMemory};
use crate::tables::lake::ROW_COLUMN;

/// What one partition of a scan keeps from being freed when the cache is emptied, beyond one row group.
const PINNED_BYTES: usize = 8 << 20;

pub(super) struct CachedScan {
    cache: Arc<ColumnCache>,
    footers: Arc<FileMetadataCache>,
    stores: Arc<DeclaredStores>,
    /// Without its files.
    scan: FileScanConfig,
    schema: SchemaRef,
    /// For each column that can be cached: what decides its values, beside the file.
    columns: Vec<Option<u64>>,
    row_number: ProjectionExpr,
    least_rows: usize,
}

impl CachedScan {
    pub fn new(scan: &FileScanConfig, context: &TaskContext) -> Option<Arc<Self>> {
        let (config, source) = (context.session_config(), &scan.file_source);
        let (stores, options) = (config.get_extension()?, QcOptions::of(config.options()));
        let (table, schema) = (source.table_schema(), scan.projected_schema().ok()?);
        let stored = table.file_schema().fields();
        if !options.cache_columns || stored.find(ROW_COLUMN).is_some() {
            return None;
        }
        let parquet =
            source.downcast_ref::<ParquetSource>().map(|source| &source.table_parquet_options().global);
        // A lake table's description is in its partition columns.
        let reading = hash_of((
            table.table_partition_cols(),
            parquet.map(|options| (&options.coerce_int96, &options.coerce_int96_tz)),
        ));
        let identity = |output: &ProjectionExpr| {
            let field = stored.get(output.expr.downcast_ref::<Column>()?.index())?;
            PackedColumn::can_hold(field.data_type()).then(|| hash_of((reading, field)))
        };
        let columns: Vec<_> = source.projection()?.iter().map(identity).collect();
        columns.iter().flatten().next()?;
        let row_number =
            ScalarFunctionExpr::try_new(file_row_index(), Vec::new(), &schema, Arc::clone(config.options()));
        let bare = FileScanConfigBuilder::new(scan.object_store_url.clone(), Arc::clone(source))
            .with_limit(scan.limit)
            .with_preserve_order(scan.preserve_order)
            .with_expr_adapter(scan.expr_adapter_factory.clone());
        Some(Arc::new(Self {
            cache: QueryMemory::of(config).column_cache(),
            footers: context.runtime_env().cache_manager.get_file_metadata_cache(),
            stores,
            scan: bare.build(),
            schema,
            columns,
            row_number: ProjectionExpr::new(Arc::new(row_number.ok()?), "<row number>"),
            least_rows: options.optimize_from_rows,
        }))
    }

    pub fn morselizer(
        self: &Arc<Self>,
        plain: Box<dyn Morselizer>,
        source: &Arc<dyn FileSource>,
        store: Arc<dyn ObjectStore>,
        partition: usize,
    ) -> Box<dyn Morselizer> {
        let hits = MetricBuilder::new(source.metrics()).counter("values_from_cache", partition);
        let reader = Reader { scan: Arc::clone(self), source: Arc::clone(source), store, partition, hits };
        Box::new(Files { plain, reader })
    }

    /// `None` for a file whose footer is not at hand. So a process's first read of a file pays nothing for the cache.
    fn row_groups(&self, file: &PartitionedFile) -> Option<Vec<RowGroup>> {
        let entry = self.footers.get(file.path()).filter(|entry| entry.is_valid_for(&file.object_meta))?;
        let footer = entry.file_metadata.as_any().downcast_ref::<CachedParquetMetaData>()?.parquet_metadata();
        let is_large = footer.file_metadata().num_rows() >= self.least_rows as i64;
        row_groups(footer, file.range.as_ref()).filter(|groups| is_large && !groups.is_empty())
    }
}

struct Files {
    plain: Box<dyn Morselizer>,
    reader: Reader,
}

impl Morselizer for Files {
    fn plan_file(&self, file: PartitionedFile) -> Result<Box<dyn MorselPlanner>> {
        match self.reader.scan.row_groups(&file) {
            Some(groups) => {
                Ok(Box::new(Ready(self.reader.clone().file(file, groups).try_flatten_stream().boxed())))
            }
            None => self.plain.plan_file(file),
        }
    }
}

#[derive(Clone)]
struct Reader {
    scan: Arc<CachedScan>,
    source: Arc<dyn FileSource>,
    store: Arc<dyn ObjectStore>,
    partition: usize,
    hits: Count,
}

/// One column of one row group.
enum Slot {
    Cached(Arc<PackedColumn>),
    /// Its key, and its rows so far.
    Filling(u64, PackedColumn),
    Uncached,
}

/// Adjacent row groups, of which the cache has the same columns.
type Run = Vec<(RowGroup, Vec<Slot>)>;

fn cached(slots: &[Slot]) -> impl Iterator<Item = Option<&Arc<PackedColumn>>> {
    slots.iter().map(|slot| if let Slot::Cached(column) = slot { Some(column) } else { None })
}

impl Reader {
    async fn file(self, file: PartitionedFile, groups: Vec<RowGroup>) -> Result<Rows> {
        let (meta, bucket) = (&file.object_meta, self.scan.scan.object_store_url.as_ref());
        let client = self.scan.stores.admit_from_cache(bucket, &meta.location).await?;
        let version =
            hash_of((client, &meta.location, meta.last_modified, meta.size, &file.partition_values));
        let mut groups = VecDeque::from(groups);
        let runs = std::iter::from_fn(move || {
            let run = self.next_run(&mut groups, version);
            (!run.is_empty()).then(|| self.read(&file, run))
        });
        Ok(stream::iter(runs).try_flatten().boxed())
    }

    fn next_run(&self, groups: &mut VecDeque<RowGroup>, version: u64) -> Run {
        let (mut run, mut bytes) = (Run::new(), 0);
        while let Some(group) = groups.front().filter(|_| bytes < PINNED_BYTES) {
            let slot = |column: &Option<u64>| match column
                .map(|column| hash_of((version, column, group.rows.start)))
            {
                Some(key) => {
                    self.scan.cache.get(key).map_or(Slot::Filling(key, PackedColumn::default()), Slot::Cached)
                }
                None => Slot::Uncached,
            };
            let slots: Vec<_> = self.scan.columns.iter().map(slot).collect();
            let differs = |(_, first): &(_, Vec<Slot>)| {
                cached(first).zip(cached(&slots)).any(|(a, b)| a.is_some() != b.is_some())
            };
            if run.first().is_some_and(differs) {
                break;
            }
            bytes += cached(&slots).flatten().map(|column| column.bytes()).sum::<usize>();
            run.extend(groups.pop_front().map(|group| (group, slots)));
        }
        run
    }

    fn read(&self, file: &PartitionedFile, mut run: Run) -> Result<Rows> {
        let fields = self.scan.schema.fields().iter().enumerate().zip(cached(&run[0].1));
        let missing = fields.filter(|(_, cached)| cached.is_none()).map(|((position, field), _)| {
            ProjectionExpr::new(Arc::new(Column::new(field.name(), position)), field.name())
        });
        let projection = ProjectionExprs::new(missing.chain([self.scan.row_number.clone()]));
        let source = self.source.try_pushdown_projection(&projection)?;
        let source = source.ok_or_else(|| internal_datafusion_err!("Parquet takes any projection"))?;
        let part = file.clone().with_range(run[0].0.offset, run[run.len() - 1].0.offset + 1);
        let files = source.create_morselizer(Arc::clone(&self.store), &self.scan.scan, self.partition)?;
        let this = self.clone();
        Ok(rows_of(files.plan_file(part)?).map(move |batch| this.complete(&batch?, &mut run)).boxed())
    }

    /// A batch has the rows of one row group, in their order.
    fn complete(&self, batch: &RecordBatch, run: &mut Run) -> Result<RecordBatch> {
        let (numbers, read) = batch.columns().split_last().expect("it has the rows' numbers");
        let numbers = numbers.as_primitive::<Int64Type>().values();
        let (Some(first), Some(last)) = (numbers.first(), numbers.last()) else {
            return Ok(RecordBatch::new_empty(Arc::clone(&self.scan.schema)));
        };
        let position = run.partition_point(|(group, _)| group.rows.end <= *first);
        let found = run
            .get_mut(position)
            .filter(|(group, _)| group.rows.contains(first) && group.rows.contains(last));
        let (group, slots) =
            found.ok_or_else(|| internal_datafusion_err!("a batch is not of one row group"))?;
        let (mut read, is_contiguous) = (read.iter(), (last - first) as usize + 1 == numbers.len());
        let mut column = |slot: &mut Slot| -> Result<ArrayRef> {
            if let Slot::Cached(column) = slot {
                self.hits.add(numbers.len());
                return column.take(numbers, group.rows.start);
            }
            let values = read.next().expect("what is not cached is read");
            *slot = match std::mem::replace(slot, Slot::Uncached) {
                Slot::Filling(key, mut column)
                    if is_contiguous
                        && group.rows.start + column.rows() as i64 == *first
                        && self.scan.cache.has_room(column.bytes()) =>
                {
                    column.push(values)?;
                    if last + 1 == group.rows.end {
                        self.scan.cache.put(key, column);
                        Slot::Uncached
                    } else {
                        Slot::Filling(key, column)
                    }
                }
                _ => Slot::Uncached,
            };
            Ok(Arc::clone(values))
        };
        let columns = slots.iter_mut().map(&mut column).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(Arc::clone(&self.scan.schema), columns)?)
    }
}

fn rows_of(planner: Box<dyn MorselPlanner>) -> Rows {
    let planned = stream::try_unfold(VecDeque::from([planner]), async |mut planners| {
        let Some(planner) = planners.pop_front() else { return Result::<_>::Ok(None) };
        let mut plan = planner.plan()?.unwrap_or_default();
        planners.extend(plan.take_ready_planners());
        if let Some(pending) = plan.take_pending_planner() {
            planners.push_back(pending.await?);
        }
        Ok(Some((stream::iter(plan.take_morsels()).flat_map(Morsel::into_stream).boxed(), planners)))
    });
    planned.try_flatten().boxed()
}

struct Ready(Rows);

impl MorselPlanner for Ready {
    fn plan(self: Box<Self>) -> Result<Option<MorselPlan>> {
        Ok(Some(MorselPlan::new().with_morsels(vec![self])))
    }
}

impl Morsel for Ready {
    fn into_stream(self: Box<Self>) -> Rows {
        self.0
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plain.fmt(f)
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ready")
    }
}
