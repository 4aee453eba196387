//! Tables over Parquet, CSV and JSON files.

mod append;
mod empty_partitions;
mod layout;
mod pattern;
mod schema;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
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
use object_store::ObjectMeta;
use querycluster_config::{Column, Format, Table, normalise_option_name};
use url::Url;

pub(crate) use self::append::Append;
use self::empty_partitions::EmptyPartitions;
pub(crate) use self::schema::SchemaCache;
use self::schema::{TextColumns, check_spelling};
use crate::common::options::QcOptions;
use crate::io::file_kind::{extension_of, table_format_named};
use crate::io::storage::{DeclaredStores, Listing, Location, SessionPaths};
use crate::io::text::{Options, TextFormat, TextSpec};
use crate::repairs::CheckedParquet;
use crate::sql;

/// A table's definition, from a manifest or from `CREATE EXTERNAL TABLE`.
#[derive(Clone, Debug)]
pub(crate) struct FileSpec {
    pub(super) location: String,
    /// Of the files that count, relative to the location.
    pub(super) pattern: Option<glob::Pattern>,
    pub(super) format: Option<Format>,
    /// Without the `format.` that DataFusion puts before them.
    options: BTreeMap<String, String>,
    /// Empty: inferred.
    columns: Vec<Field>,
    partition_by: Vec<Field>,
    pub(super) refresh_interval: Duration,
    /// Its files are then opened in one session, and scanned in another.
    has_row_filter: bool,
}

impl FileSpec {
    pub fn declared(table: &Table, state: &SessionState) -> Result<Self> {
        Ok(Self {
            location: table.location.clone(),
            pattern: None,
            format: table.format,
            options: reader_options(&table.options),
            columns: fields(&table.columns, state)?,
            partition_by: fields(&table.partition_by, state)?,
            refresh_interval: table.refresh_interval(),
            has_row_filter: table.row_filter.is_some(),
        })
    }

    /// A table in a `directory` catalog, of which nothing is known but where it is.
    pub fn found(location: &Url, has_row_filter: bool) -> Self {
        Self {
            location: location.to_string(),
            pattern: None,
            format: None,
            options: BTreeMap::new(),
            columns: Vec::new(),
            partition_by: Vec::new(),
            refresh_interval: Duration::ZERO,
            has_row_filter,
        }
    }

    pub fn at_path(
        path: &str,
        format: Option<Format>,
        options: &BTreeMap<String, String>,
        columns: &[Column],
        state: &SessionState,
    ) -> Result<Self> {
        let (location, pattern) = pattern::split(path, &DeclaredStores::of(state).storage)?;
        Ok(Self {
            location,
            pattern,
            format,
            options: reader_options(options),
            columns: fields(columns, state)?,
            partition_by: Vec::new(),
            refresh_interval: Duration::ZERO,
            has_row_filter: false,
        })
    }

    pub fn created(statement: &CreateExternalTable) -> Result<Self> {
        let [location] = &statement.locations[..] else { return plan_err!("a table has one location") };
        let Some(format) = table_format_named(&statement.file_type) else {
            return plan_err!(
                "unknown format {}; use PARQUET, CSV, JSON, DELTA or ICEBERG",
                statement.file_type
            );
        };
        let schema = statement.schema.as_arrow();
        let has_details = !(schema.fields().is_empty()
            && statement.table_partition_cols.is_empty()
            && statement.options.is_empty());
        if format.is_lake() && has_details {
            return plan_err!("a {format} table has its columns in its own metadata, and takes no options");
        }
        let partition = |name: &String| {
            schema.field_with_name(name).cloned().unwrap_or(Field::new(name, DataType::Utf8, true))
        };
        let is_partition = |field: &Field| statement.table_partition_cols.contains(field.name());
        let fields = schema.fields().iter().map(|field| field.as_ref().clone());
        Ok(Self {
            location: location.clone(),
            pattern: None,
            format: Some(format),
            options: reader_options(&statement.options),
            columns: fields.filter(|field| !is_partition(field)).collect(),
            partition_by: statement.table_partition_cols.iter().map(partition).collect(),
            refresh_interval: Duration::ZERO,
            has_row_filter: false,
        })
    }

    /// The files' reader, and the columns that it finds if none are declared.
    async fn reader(
        &self,
        format: Format,
        location: &Location,
        files: &[ObjectMeta],
        state: &SessionState,
        schemas: &SchemaCache,
        is_text: IsText<'_>,
    ) -> Result<(Arc<dyn FileFormat>, SchemaRef)> {
        let columns_are_declared = !self.columns.is_empty();
        let declared = Arc::new(Schema::new(self.columns.clone()));
        let mut options = self.options.clone();
        if format == Format::Parquet {
            let options = options.into_iter().map(|(name, value)| (format!("format.{name}"), value));
            let factory = state.get_file_format_factory(extension_of(format)).expect("a default format");
            let reader =
                factory.create(state, &options.collect()).map_err(|error| error.context("in its options"))?;
            let schema = match columns_are_declared {
                true => {
                    // Otherwise each file is checked when a scan gathers its statistics.
                    let options = state.config_options();
                    let checks_later = !self.has_row_filter
                        && options.execution.collect_statistics
                        && !QcOptions::of(options).preserve_insertion_order;
                    for file in files.iter().rev().take(if checks_later { 1 } else { files.len() }) {
                        check_spelling(
                            &declared,
                            &*schemas
                                .parquet(location, std::slice::from_ref(file), reader.as_ref(), state)
                                .await?,
                        )?;
                    }
                    declared
                }
                false => schemas.parquet(location, files, reader.as_ref(), state).await?,
            };
            return Ok((Arc::new(CheckedParquet { format: reader, check_columns: check_spelling }), schema));
        }
        if format == Format::Csv {
            let session = &state.config_options().catalog;
            if !session.has_header {
                options.entry("has_header".to_owned()).or_insert(false.to_string());
            }
            if session.newlines_in_values {
                options.entry("newlines_in_values".to_owned()).or_insert(true.to_string());
            }
        }
        let parsed = Options::parse(format, &options, columns_are_declared)?;
        let TextColumns { schema, dates, splittable, samples } =
            schemas.text(location, files, parsed, state).await?;
        if format == Format::Json {
            samples.iter().try_for_each(|sample| check_spelling(&declared, &sample.schema))?;
        }
        let mut date_columns = BTreeMap::new();
        let resolve_type = |field: &FieldRef| {
            let text = Field::new(field.name(), DataType::Utf8, true);
            match dates.get(field.name()).map(|dates| (dates, dates.format())) {
                Some((dates, Ok(format))) if !is_text(field.name()) => {
                    date_columns.insert(field.name().clone(), format.unwrap_or_default().to_owned());
                    text.with_data_type(dates.data_type.clone())
                }
                Some((dates, _)) => dates.mark(&text),
                None if field.data_type().is_null() => text,
                None => Field::clone(field),
            }
        };
        let inferred = Arc::new(Schema::new(schema.fields().iter().map(resolve_type).collect::<Vec<_>>()));
        let reader = TextFormat(TextSpec { format, options, columns_are_declared, date_columns, splittable });
        Ok((Arc::new(reader), if columns_are_declared { declared } else { inferred }))
    }
}

fn fields(columns: &[Column], state: &SessionState) -> Result<Vec<Field>> {
    columns
        .iter()
        .map(|column| Ok(Field::new(&column.name, sql::data_type(&column.sql_type, state)?, true)))
        .collect()
}

/// Whether the request uses the column of this name as text.
pub(crate) type IsText<'a> = &'a (dyn Fn(&str) -> bool + Sync);

fn reader_options<'a>(
    options: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> BTreeMap<String, String> {
    let name = |name: &str| normalise_option_name(name.trim_start_matches("format."));
    options.into_iter().map(|(key, value)| (name(key), value.clone())).collect()
}

pub(super) fn keep_matches(spec: &FileSpec, listing: &mut Listing) -> Result<()> {
    let root = listing.url.prefix().as_ref();
    if let Some(pattern) = &spec.pattern {
        listing.files.retain(|file| {
            pattern::is_match(pattern, file.location.as_ref()[root.len()..].trim_start_matches('/'))
        });
        if listing.files.is_empty() {
            return plan_err!("no file at {} matches {pattern}", spec.location);
        }
    }
    Ok(())
}

/// `granted_location` is that of a table whose readers need no grant for it.
pub(super) async fn open(
    spec: &FileSpec,
    location: &Location,
    listing: Listing,
    granted_location: Option<Url>,
    state: &SessionState,
    schemas: &SchemaCache,
    is_text: IsText<'_>,
) -> Result<FileTable> {
    if listing.files.is_empty() && (spec.columns.is_empty() || spec.format.is_none()) {
        return plan_err!("there are no files at {}", spec.location);
    }
    let root = listing.url.prefix().as_ref();
    let paths: Vec<&str> = listing.files.iter().map(|file| file.location.as_ref()).collect();
    let relative: Vec<&str> = paths.iter().map(|path| path[root.len()..].trim_start_matches('/')).collect();
    let explain = |why| plan_datafusion_err!("in {}, {why}", spec.location);
    let named = layout::common_format(&paths, spec.format.is_some()).map_err(explain)?;
    let Some(format) = spec.format.or(named) else {
        return plan_err!("the names of its files do not tell their format; set `format`");
    };
    let declared: Vec<&str> = spec.partition_by.iter().map(|field| field.name().as_str()).collect();
    let partitions = layout::partitions(&relative, &declared).map_err(explain)?;

    let (reader, in_files) = spec.reader(format, location, &listing.files, state, schemas, is_text).await?;
    let (file_schema, mut partitions) = separate_partitions(spec, &in_files, &partitions);
    let empty = EmptyPartitions::take_from(&mut partitions, &relative);
    let options = ListingOptions::new(reader).with_file_extension("").with_table_partition_cols(partitions);
    // The name keeps two buckets' equal paths apart in DataFusion's caches.
    let url = listing.url.clone().with_table_ref(TableReference::bare(listing.url.as_str()));
    let key = TableScopedPath { table: url.get_table_ref().clone(), path: url.prefix().clone() };
    let config = ListingTableConfig::new(url).with_listing_options(options).with_schema(file_schema);
    let statistics = state.runtime_env().cache_manager.get_file_statistic_cache();
    let table = ListingTable::try_new(config)?.with_cache(statistics);
    Ok(FileTable {
        schema: empty.schema(table.schema()),
        table,
        empty,
        key,
        files: listing.files.into(),
        granted_location,
    })
}

/// Some writers keep a partition column in the files too; a table can have it only once.
fn separate_partitions(
    spec: &FileSpec,
    in_files: &Schema,
    partitions: &[&str],
) -> (SchemaRef, Vec<(String, DataType)>) {
    let in_file = |name: &str| in_files.field_with_name(name).ok();
    let typed = |name: &&str| {
        let field = spec.partition_by.iter().find(|field| field.name() == name).or_else(|| in_file(name));
        ((*name).to_owned(), field.map_or(DataType::Utf8, |field| field.data_type().clone()))
    };
    let fields = in_files.fields().iter().filter(|field| !partitions.contains(&field.name().as_str()));
    (Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>())), partitions.iter().map(typed).collect())
}

/// A listing table that reads exactly the files that we listed.
#[derive(Debug)]
pub(crate) struct FileTable {
    table: ListingTable,
    schema: SchemaRef,
    empty: EmptyPartitions,
    key: TableScopedPath,
    files: CachedFileList,
    granted_location: Option<Url>,
}

impl FileTable {
    pub fn partition_columns(&self) -> Vec<String> {
        self.table.options().table_partition_cols.iter().map(|(name, _)| name.clone()).collect()
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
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
        self.granted_location.iter().for_each(|location| SessionPaths::of(state).add_table(location));
        let listings = state.runtime_env().cache_manager.get_list_files_cache();
        listings.expect("each session has its own").put(&self.key, self.files.clone());
        // Given `m = 1`, DataFusion would look in `m=1/` alone, and miss `m=01/`.
        let filters = filters.iter().map(|filter| self.empty.over_text(filter.clone().is_true()));
        let scan = self.table.scan(state, projection, &filters.collect::<Result<Vec<_>>>()?, limit).await?;
        self.empty.cast(scan, state)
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
pub(crate) fn unreadable(error: DataFusionError) -> Arc<dyn TableProvider> {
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
