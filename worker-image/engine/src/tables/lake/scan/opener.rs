//! Before DataFusion reads a file: which of its columns are the table's, and which of its rows are left.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use datafusion::common::Result;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::ParquetAccessPlan;
use datafusion::datasource::physical_plan::{FileScanConfig, FileScanConfigBuilder, FileSource};
use datafusion::parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use datafusion::parquet::file::metadata::RowGroupMetaData;
use datafusion_datasource::morsel::{MorselPlan, MorselPlanner, Morselizer};
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::ObjectStore;
use roaring::RoaringTreemap;

use super::ScanSpec;
use super::deletes::DeleteLoader;
use super::mapping::{FileMapping, Origin};
use crate::tables::lake::corrupt;

#[derive(Clone)]
pub(super) struct Opener {
    parquet: Arc<dyn FileSource>,
    deletes: Arc<DeleteLoader>,
    store: Arc<dyn ObjectStore>,
    /// Without its files, since each file gets a copy.
    scan: Arc<FileScanConfig>,
    partition: usize,
}

impl Opener {
    pub fn new(
        parquet: Arc<dyn FileSource>,
        deletes: Arc<DeleteLoader>,
        store: Arc<dyn ObjectStore>,
        scan: &FileScanConfig,
        partition: usize,
    ) -> Self {
        let bare = FileScanConfigBuilder::new(scan.object_store_url.clone(), Arc::clone(&parquet))
            .with_limit(scan.limit)
            .with_preserve_order(scan.preserve_order);
        Self { parquet, deletes, store, scan: Arc::new(bare.build()), partition }
    }

    async fn open(self, mut file: PartitionedFile) -> Result<Box<dyn MorselPlanner>> {
        let (spec, name) = (&self.deletes.spec, file.object_meta.location.clone());
        let (footer, stored) = self.deletes.find_footer(&mut file, &self.store).await?;
        let mapping =
            FileMapping::new(&spec.columns, stored.fields(), |column| spec.partition_value(&file, column))
                .map_err(|error| error.context(format!("in {name}")))?;
        let mut scan = FileScanConfig::clone(&self.scan);
        if let Some(deletes) = ScanSpec::deletes_of(&file)? {
            let deleted = self.deletes.load(&file, &deletes, &self.store).await?;
            if deleted.max().is_some_and(|last| last >= footer.file_metadata().num_rows() as u64) {
                return Err(corrupt(&name, "it has fewer rows than its deletes assume"));
            }
            file = file.clone().with_extension(without(&deleted, footer.row_groups(), &file));
            // DataFusion would count deleted rows towards it. The stream of files has the limit too.
            scan.limit = None;
        }
        file.arrow_schema = Some(Arc::new(as_read(&stored, &mapping)));
        scan.expr_adapter_factory = Some(Arc::new(mapping));
        self.parquet.create_morselizer(self.store, &scan, self.partition)?.plan_file(file)
    }
}

/// Text is decoded straight into views. The metadata keeps DataFusion from taking the schema for the table's own,
/// and leaving the mapping out.
fn as_read(stored: &Schema, mapping: &FileMapping) -> Schema {
    let mut fields: Vec<FieldRef> = stored.fields().to_vec();
    for origin in &mapping.0 {
        if let Origin::Stored(at, conversion) = origin
            && let (DataType::Utf8, view @ DataType::Utf8View)
            | (DataType::Binary, view @ DataType::BinaryView) =
                (fields[*at].data_type(), conversion.data_type())
        {
            fields[*at] = Arc::new(fields[*at].as_ref().clone().with_data_type(view));
        }
    }
    Schema::new_with_metadata(Fields::from(fields), [("stored".to_owned(), String::new())].into())
}

fn without(
    deleted: &RoaringTreemap,
    groups: &[RowGroupMetaData],
    file: &PartitionedFile,
) -> ParquetAccessPlan {
    let (mut plan, mut first, (start, end)) = (ParquetAccessPlan::new_all(groups.len()), 0, file.range());
    for (at, group) in groups.iter().enumerate() {
        let rows = first..first + group.num_rows() as u64;
        first = rows.end;
        // Another task reads the groups that lie outside this one's part of the file.
        let (offset, size) = group.columns().first().map_or((start, 0), |column| column.byte_range());
        if file.range.is_some() && (offset > end || offset + size < start) {
            continue;
        }
        match kept_rows(deleted, rows) {
            Some(kept) if kept.selects_any() => plan.scan_selection(at, kept),
            Some(_) => plan.skip(at),
            None => {}
        }
    }
    plan
}

/// `None` if all are.
fn kept_rows(deleted: &RoaringTreemap, rows: std::ops::Range<u64>) -> Option<RowSelection> {
    let (mut selectors, mut next, mut deleted) = (Vec::new(), rows.start, deleted.iter());
    deleted.advance_to(rows.start);
    for row in deleted.take_while(|row| *row < rows.end) {
        selectors.extend([RowSelector::select((row - next) as usize), RowSelector::skip(1)]);
        next = row + 1;
    }
    let last = RowSelector::select((rows.end - next) as usize);
    (!selectors.is_empty()).then(|| selectors.into_iter().chain([last]).collect())
}

impl Morselizer for Opener {
    fn plan_file(&self, file: PartitionedFile) -> Result<Box<dyn MorselPlanner>> {
        Ok(Box::new(Opening(self.clone().open(file).boxed())))
    }
}

struct Opening(BoxFuture<'static, Result<Box<dyn MorselPlanner>>>);

impl MorselPlanner for Opening {
    fn plan(self: Box<Self>) -> Result<Option<MorselPlan>> {
        Ok(Some(MorselPlan::new().with_pending_planner(self.0)))
    }
}

impl fmt::Debug for Opener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Opener")
    }
}

impl fmt::Debug for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Opening")
    }
}
