//! Tables over files.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, TableReference, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig};
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::execution::cache::TableScopedPath;
use datafusion::execution::cache::cache_manager::CachedFileList;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{CreateExternalTable, Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use querycluster_config::{Column, Format, Storage, Table, normalise_option_name};

use super::layout::{self, FileKind, extension_of, format_named};
use crate::sql;
use crate::storage::{Listing, Place, locate};

/// A table's definition, from a manifest or from `CREATE EXTERNAL TABLE`.
#[derive(Clone, Debug)]
pub(crate) struct FileSpec {
    location: String,
    format: Option<Format>,
    /// Without the `format.` that DataFusion puts before them.
    options: BTreeMap<String, String>,
    /// Empty: inferred.
    columns: Vec<Field>,
    partition_by: Vec<Field>,
}

impl FileSpec {
    pub fn declared(table: &Table, state: &SessionState) -> Result<Self> {
        let field =
            |column: &Column| Ok(Field::new(&column.name, sql::data_type(&column.sql_type, state)?, true));
        Ok(Self {
            location: table.location.clone(),
            format: table.format,
            options: reader_options(&table.options),
            columns: table.columns.iter().map(field).collect::<Result<_>>()?,
            partition_by: table.partition_by.iter().map(field).collect::<Result<_>>()?,
        })
    }

    pub fn created(statement: &CreateExternalTable) -> Result<Self> {
        let [location] = &statement.locations[..] else { return plan_err!("a table has one location") };
        let Some(format) = format_named(&statement.file_type) else {
            return plan_err!("unknown format {}; use PARQUET, CSV or JSON", statement.file_type);
        };
        let schema = statement.schema.as_arrow();
        let partition = |name: &String| {
            schema.field_with_name(name).cloned().unwrap_or(Field::new(name, DataType::Utf8, true))
        };
        let is_partition = |field: &Field| statement.table_partition_cols.contains(field.name());
        let fields = schema.fields().iter().map(|field| field.as_ref().clone());
        Ok(Self {
            location: location.clone(),
            format: Some(format),
            options: reader_options(&statement.options),
            columns: fields.filter(|field| !is_partition(field)).collect(),
            partition_by: statement.table_partition_cols.iter().map(partition).collect(),
        })
    }

    fn reader(&self, kind: FileKind, state: &SessionState) -> Result<Arc<dyn FileFormat>> {
        let Some(format) = self.format.or(kind.format) else {
            return plan_err!("the names of its files do not tell their format; set `format`");
        };
        let mut options = HashMap::new();
        if format != Format::Parquet {
            options.extend(kind.compression.map(|name| ("compression", name)));
        }
        if format == Format::Csv && kind.tab_separated {
            options.insert("delimiter", "\t");
        }
        options.extend(self.options.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let options = options.into_iter().map(|(name, value)| (format!("format.{name}"), value.to_owned()));
        let factory = state.get_file_format_factory(extension_of(format)).expect("a default format");
        factory.create(state, &options.collect()).map_err(|error| error.context("in its options"))
    }
}

fn reader_options<'a>(
    options: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> BTreeMap<String, String> {
    let name = |name: &str| normalise_option_name(name.trim_start_matches("format."));
    options.into_iter().map(|(key, value)| (name(key), value.clone())).collect()
}

pub(super) async fn open(
    spec: &FileSpec,
    storage: &[Storage],
    state: &SessionState,
    schemas: &SchemaCache,
) -> Result<Arc<dyn TableProvider>> {
    let place = Place::new(locate(&spec.location, storage)?.0, state.runtime_env())?;
    let listing = place.list().await?;
    if listing.files.is_empty() && (spec.columns.is_empty() || spec.format.is_none()) {
        return plan_err!("there are no files at {}", spec.location);
    }
    let root = listing.url.prefix().as_ref();
    let paths: Vec<&str> = listing.files.iter().map(|file| file.location.as_ref()).collect();
    let relative: Vec<&str> = paths.iter().map(|path| path[root.len()..].trim_start_matches('/')).collect();
    let explain = |why| plan_datafusion_err!("in {}, {why}", spec.location);
    let reader = spec.reader(FileKind::common(&paths).map_err(explain)?, state)?;
    let declared: Vec<&str> = spec.partition_by.iter().map(|field| field.name().as_str()).collect();
    let partitions = layout::partitions(&relative, &declared).map_err(explain)?;

    let in_files = match &spec.columns[..] {
        [] => schemas.infer(spec, &listing, reader.as_ref(), &place, state).await?,
        columns => Arc::new(Schema::new(columns.to_vec())),
    };
    let (file_schema, partitions) =
        separate_partitions(spec, &in_files, &partitions, reader.get_ext() == "csv");
    let options = ListingOptions::new(reader).with_file_extension("").with_table_partition_cols(partitions);
    // The name keeps two buckets' equal paths apart in DataFusion's caches.
    let url = listing.url.clone().with_table_ref(TableReference::bare(listing.url.as_str()));
    let key = TableScopedPath { table: url.get_table_ref().clone(), path: url.prefix().clone() };
    let config = ListingTableConfig::new(url).with_listing_options(options).with_schema(file_schema);
    let statistics = state.runtime_env().cache_manager.get_file_statistic_cache();
    let table = ListingTable::try_new(config)?.with_cache(statistics);
    Ok(Arc::new(FileTable { table, key, files: listing.files.into() }))
}

/// Some writers keep a partition column in the files too; a table can have it only once.
fn separate_partitions(
    spec: &FileSpec,
    in_files: &Schema,
    partitions: &[&str],
    by_position: bool,
) -> (SchemaRef, Vec<(String, DataType)>) {
    let in_file = |name: &str| in_files.field_with_name(name).ok();
    // A CSV column cannot be left out, so there the file's copy is the one that counts.
    let partitions: Vec<&str> =
        partitions.iter().copied().take_while(|name| !by_position || in_file(name).is_none()).collect();
    let typed = |name: &&str| {
        let field = spec.partition_by.iter().find(|field| field.name() == name).or_else(|| in_file(name));
        ((*name).to_owned(), field.map_or(DataType::Utf8, |field| field.data_type().clone()))
    };
    let fields = in_files.fields().iter().filter(|field| !partitions.contains(&field.name().as_str()));
    (Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>())), partitions.iter().map(typed).collect())
}

/// Inferred schemas, which hold while a table's files and reader stay the same.
#[derive(Default)]
pub(crate) struct SchemaCache(Mutex<HashMap<u64, SchemaRef>>);

impl SchemaCache {
    const CAPACITY: usize = 4096;

    async fn infer(
        &self,
        spec: &FileSpec,
        listing: &Listing,
        reader: &dyn FileFormat,
        place: &Place,
        state: &SessionState,
    ) -> Result<SchemaRef> {
        let mut hasher = DefaultHasher::new();
        (&spec.location, format!("{reader:?}"), state.config_options().catalog.has_header).hash(&mut hasher);
        for file in &listing.files {
            (&file.location, file.size, file.last_modified).hash(&mut hasher);
        }
        let key = hasher.finish();
        if let Some(schema) = self.0.lock().expect("no panic while locked").get(&key) {
            return Ok(Arc::clone(schema));
        }
        let schema = reader.infer_schema(state, &place.store, &listing.files).await?;
        let mut schemas = self.0.lock().expect("no panic while locked");
        if schemas.len() >= Self::CAPACITY {
            schemas.clear();
        }
        schemas.insert(key, Arc::clone(&schema));
        Ok(schema)
    }
}

/// A listing table that reads exactly the files that we listed.
#[derive(Debug)]
struct FileTable {
    table: ListingTable,
    key: TableScopedPath,
    files: CachedFileList,
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        self.table.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let listings = state.runtime_env().cache_manager.get_list_files_cache();
        listings.expect("each session has its own").put(&self.key, self.files.clone());
        self.table.scan(state, projection, filters, limit).await
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        _: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan_err!("INSERT does not write files; use COPY (…) TO '…' OPTIONS (mode 'append')")
    }
}

/// Stands for a table that could not be opened, in lists of tables.
pub(super) fn unreadable(error: DataFusionError) -> Arc<dyn TableProvider> {
    Arc::new(Unreadable(Arc::new(error)))
}

#[derive(Debug)]
struct Unreadable(Arc<DataFusionError>);

#[async_trait]
impl TableProvider for Unreadable {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::empty())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Err(DataFusionError::Shared(Arc::clone(&self.0)))
    }
}
