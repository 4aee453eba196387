//! Which rows of a data file are deleted. Every kind of delete ends up as their positions.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Int64Type, Schema};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask, parquet_to_arrow_schema};
use datafusion::parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use roaring::RoaringTreemap;
use tokio::sync::OnceCell;

use super::mapping::{FileMapping, Origin};
use super::{DeleteFile, DeletedRows, Deletes, EqualityDeletes, ScanSpec, Vector, vectors};
use crate::common::cache::hash_of;
use crate::tables::lake::columns::{Column, Kind};
use crate::tables::lake::corrupt;

/// The field ids that Iceberg reserves for a position delete.
pub(in crate::tables::lake) const FILE_PATH_ID: i32 = 2_147_483_546;
const POSITION_ID: i32 = 2_147_483_545;
const BATCH_SIZE: usize = 8192;
/// Its slot in a set that doubles.
const BYTES_PER_KEY: usize = 40;

/// What the partitions of a scan have read, or are reading, by its key.
struct Shared<T>(Mutex<HashMap<u64, Arc<OnceCell<Arc<T>>>>>);

impl<T> Shared<T> {
    async fn get_or(&self, key: u64, read: impl Future<Output = Result<Arc<T>>>) -> Result<Arc<T>> {
        let cell = Arc::clone(self.0.lock().expect("no panic while locked").entry(key).or_default());
        cell.get_or_try_init(|| read).await.cloned()
    }
}

pub(super) struct DeleteLoader {
    pub spec: Arc<ScanSpec>,
    readers: Arc<dyn ParquetFileReaderFactory>,
    footer_bytes: Option<usize>,
    cache: DeletedRows,
    by_data_file: Shared<RoaringTreemap>,
    /// A file of position deletes may be for many data files.
    positions: Shared<HashMap<String, RoaringTreemap>>,
    keys: Shared<HashSet<Box<[u8]>>>,
    /// Set once the scan runs.
    pub key_memory: OnceLock<MemoryReservation>,
}

impl DeleteLoader {
    pub fn new(
        spec: Arc<ScanSpec>,
        readers: Arc<dyn ParquetFileReaderFactory>,
        footer_bytes: Option<usize>,
        cache: DeletedRows,
    ) -> Self {
        let (by_data_file, positions, keys) =
            (Shared(Mutex::default()), Shared(Mutex::default()), Shared(Mutex::default()));
        Self {
            spec,
            readers,
            footer_bytes,
            cache,
            by_data_file,
            positions,
            keys,
            key_memory: OnceLock::new(),
        }
    }

    fn reader(&self, file: &PartitionedFile) -> Result<Box<dyn AsyncFileReader>> {
        Ok(self.readers.create_reader(0, file.clone(), self.footer_bytes, &ExecutionPlanMetricsSet::new())?)
    }

    /// Some writers state a wrong size, where no footer ends. Then `file` gets the store's.
    pub async fn find_footer(
        &self,
        file: &mut PartitionedFile,
        store: &Arc<dyn ObjectStore>,
    ) -> Result<(Arc<ParquetMetaData>, Schema)> {
        let error = match self.footer(file).await {
            Err(error) => error,
            found => return found,
        };
        let (stated, size) = (file.object_meta.size, store.head(file.path()).await?.size);
        if size == stated {
            return Err(error.context(format!("in {}", file.path())));
        }
        file.object_meta.size = size;
        if let Some(last) = file.range.as_mut().filter(|range| range.end as u64 >= stated) {
            last.end = last.end.max(size as i64);
        }
        let why = format!("it has {size} bytes, where its table's metadata says {stated}");
        self.footer(file).await.map_err(|_| corrupt(file.path(), why))
    }

    /// The data file's time tells its table from another that has a file of the same name.
    async fn beside(
        &self,
        data: &PartitionedFile,
        file: &DeleteFile,
        store: &Arc<dyn ObjectStore>,
    ) -> Result<PartitionedFile> {
        let meta =
            ObjectMeta { location: Path::parse(&file.path)?, size: file.size, ..data.object_meta.clone() };
        let mut file = PartitionedFile::new_from_meta(meta);
        self.find_footer(&mut file, store).await?;
        Ok(file)
    }

    /// The schema is Parquet's own. That of Arrow, which a writer may have added, can lack the field ids.
    async fn footer(&self, file: &PartitionedFile) -> Result<(Arc<ParquetMetaData>, Schema)> {
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Skip);
        let footer = self.reader(file)?.get_metadata(Some(&options)).await?;
        let stored = parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None)?;
        Ok((footer, stored))
    }

    pub async fn load(
        &self,
        file: &PartitionedFile,
        deletes: &Deletes,
        store: &Arc<dyn ObjectStore>,
    ) -> Result<Arc<RoaringTreemap>> {
        let equalities: Vec<_> =
            deletes.equalities.iter().map(|at| &self.spec.equality_deletes[*at]).collect();
        let ObjectMeta { location, last_modified, size, .. } = &file.object_meta;
        let key = hash_of((
            location,
            last_modified,
            size,
            deletes,
            Vec::from_iter(equalities.iter().map(|own| &own.file)),
        ));
        let read = async {
            let mut deleted: RoaringTreemap = deletes.rows.iter().collect();
            deletes.changed.iter().for_each(|changed| deleted |= &changed.0);
            if let Some(Vector { path, offset, size, rows }) = &deletes.vector {
                let bytes =
                    store.get_range(&Path::parse(path)?, *offset..offset.saturating_add(*size)).await?;
                deleted |= vectors::decode(&bytes, *rows).map_err(|why| corrupt(path, why))?;
            }
            if let Some((files, name)) = &deletes.positions {
                for other in files {
                    let all = self
                        .positions
                        .get_or(hash_of(other), async {
                            self.positions_in(self.beside(file, other, store).await?).await
                        })
                        .await?;
                    all.get(name).into_iter().for_each(|own| deleted |= own);
                }
            }
            let ids = |deletes: &EqualityDeletes| {
                serde_json::to_string(&deletes.keys).expect("they are plain data")
            };
            let mut by_keys = HashMap::<_, Vec<_>>::new();
            equalities.iter().for_each(|own| by_keys.entry(ids(own)).or_default().push(*own));
            for same_keys in by_keys.values() {
                deleted |= self.rows_with_keys(file, same_keys, store).await?;
            }
            let bytes = deleted.serialized_size();
            Ok((Arc::new(deleted), bytes))
        };
        self.by_data_file.get_or(key, self.cache.get_or(key, read)).await
    }

    async fn positions_in(&self, file: PartitionedFile) -> Result<Arc<HashMap<String, RoaringTreemap>>> {
        let column = |name: &str, id, kind| Column {
            name: name.to_owned(),
            id: Some(id),
            stored_names: vec![name.to_owned()],
            default: None,
            kind: Kind::Primitive(kind),
        };
        let columns =
            [column("file_path", FILE_PATH_ID, DataType::Utf8), column("pos", POSITION_ID, DataType::Int64)];
        let mut by_file = HashMap::<String, RoaringTreemap>::new();
        let add = |values: Vec<ArrayRef>| {
            let (names, positions) = (values[0].as_string::<i32>(), values[1].as_primitive::<Int64Type>());
            let row =
                |(name, position): (Option<_>, Option<i64>)| Some((name?, u64::try_from(position?).ok()?));
            let rows: Option<Vec<_>> = names.iter().zip(positions).map(row).collect();
            let rows =
                rows.ok_or_else(|| corrupt(file.path(), "a position delete lacks its file or its position"))?;
            for same in rows.chunk_by(|a, b| a.0 == b.0) {
                by_file
                    .entry(same[0].0.to_owned())
                    .or_default()
                    .extend(same.iter().map(|(_, position)| *position));
            }
            Ok(())
        };
        self.read(&file, &columns, false, add).await?;
        Ok(Arc::new(by_file))
    }

    /// Two NULLs are equal here. All the `deletes` have the same key columns.
    async fn rows_with_keys(
        &self,
        file: &PartitionedFile,
        deletes: &[&EqualityDeletes],
        store: &Arc<dyn ObjectStore>,
    ) -> Result<RoaringTreemap> {
        let columns = &deletes[0].keys;
        let types = columns.iter().map(|column| SortField::new(column.kind.data_type()));
        let (converter, mut sets) = (RowConverter::new(types.collect())?, Vec::new());
        for EqualityDeletes { file: other, .. } in deletes {
            let read = async {
                let mut keys = HashSet::new();
                let add = |values: Vec<ArrayRef>| {
                    let rows = converter.convert_columns(&values)?;
                    if let Some(memory) = self.key_memory.get() {
                        memory.try_grow(rows.size() + rows.num_rows() * BYTES_PER_KEY)?;
                    }
                    keys.extend(rows.iter().map(|key| Box::from(key.data())));
                    Ok(())
                };
                self.read(&self.beside(file, other, store).await?, columns, false, add).await?;
                Ok(Arc::new(keys))
            };
            sets.push(self.keys.get_or(hash_of(other), read).await?);
        }
        let (mut deleted, mut position) = (RoaringTreemap::new(), 0);
        let find = |values: Vec<ArrayRef>| {
            for key in &converter.convert_columns(&values)? {
                if sets.iter().any(|keys| keys.contains(key.data())) {
                    deleted.insert(position);
                }
                position += 1;
            }
            Ok(())
        };
        self.read(file, columns, true, find).await?;
        Ok(deleted)
    }

    /// A data file may lack a column, and a file of deletes may not.
    async fn read(
        &self,
        file: &PartitionedFile,
        columns: &[Column],
        is_data: bool,
        mut each_batch: impl FnMut(Vec<ArrayRef>) -> Result<()>,
    ) -> Result<()> {
        let (footer, stored) = self.footer(file).await?;
        let partition = |column: &Column| -> Option<&ScalarValue> { self.spec.partition_value(file, column) };
        let FileMapping(mut origins) = FileMapping::new(columns, stored.fields(), partition)?;
        let mut wanted = Vec::new();
        for (origin, column) in origins.iter().zip(columns) {
            match origin {
                Origin::Stored(at, _) => wanted.push(*at),
                _ if is_data => {}
                _ => return Err(corrupt(file.path(), format!("it lacks the column {:?}", column.name))),
            }
        }
        wanted.sort_unstable();
        wanted.dedup();
        for origin in &mut origins {
            if let Origin::Stored(at, _) = origin {
                *at = wanted.partition_point(|other| other < at);
            }
        }
        let mask = ProjectionMask::roots(footer.file_metadata().schema_descr(), wanted);
        let metadata =
            ArrowReaderMetadata::try_new(footer, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
        let builder = ParquetRecordBatchStreamBuilder::new_with_metadata(self.reader(file)?, metadata);
        let mut batches = builder.with_projection(mask).with_batch_size(BATCH_SIZE).build()?;
        while let Some(batch) = batches.try_next().await? {
            each_batch(
                origins
                    .iter()
                    .map(|origin| origin.values(batch.columns(), batch.num_rows()))
                    .collect::<Result<_>>()?,
            )?;
        }
        Ok(())
    }
}
