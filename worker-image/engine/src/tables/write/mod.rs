//! `COPY … TO`. Files are written to a hidden directory, and swapped in only once all are whole.

mod csv_quotes;
mod lake_guard;
mod location;
mod lock;
mod partitions;
mod swap;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Schema, UInt64Type};
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::physical_plan::{FileOutputMode, FileSinkConfig};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, collect};
use datafusion::sql::parser::CopyToStatement;
use querycluster_config::{Format, Storage, did_you_mean};

use self::csv_quotes::Quoting;
use self::swap::{Staging, Target, WriteMode};
use crate::common::library_text::is_forbidden;
use crate::io::file_kind::{FileKind, extension_of, format_named};
use crate::io::storage::{DeclaredStores, Location, SessionPaths, locate_target};
use crate::tables::files::{Append, SchemaCache};

pub(crate) struct Write {
    target: Target,
    format: Arc<dyn FileFormat>,
    partition_by: Vec<String>,
    keep_partition_columns: bool,
    /// For CSV.
    quoting: Option<Quoting>,
    options: HashMap<String, String>,
}

impl Write {
    pub async fn new(
        location: &str,
        copy: &CopyToStatement,
        schema: &Schema,
        storage: &[Storage],
        state: &SessionState,
    ) -> Result<Self> {
        let url = locate_target(location, storage, SessionPaths::of(state).paths().as_ref()).await?;
        let mut options = options_of(copy);
        let mode = options.remove("format.mode").map_or(Ok(WriteMode::Error), |mode| mode.parse())?;
        let keep_partition_columns = match options.remove("execution.keep_partition_by_columns") {
            Some(keep) => {
                keep.parse().or_else(|_| plan_err!("keep_partition_by_columns is true or false"))?
            }
            None => state.config_options().execution.keep_partition_by_columns,
        };
        let named = FileKind::of(url.path());
        let is_file = named.format.is_some() && copy.partitioned_by.is_empty();
        let format = match &copy.stored_as {
            Some(name) => format_named(name),
            None => named.format,
        }
        .ok_or_else(|| plan_datafusion_err!("say STORED AS PARQUET, CSV or JSON"))?;
        // The file must be what its name tells a reader.
        if is_file && named.format != Some(format) {
            return plan_err!("{url} is not the name of a {} file", extension_of(format));
        }
        let compression = named.compression.filter(|_| is_file && format != Format::Parquet);
        let delimiter = (is_file && named.tab_separated && format == Format::Csv).then_some("\t");
        for (key, value) in [("format.compression", compression), ("format.delimiter", delimiter)] {
            if let Some(value) = value {
                options.entry(key.to_owned()).or_insert_with(|| value.to_owned());
            }
        }
        let quoting = (format == Format::Csv).then(|| Quoting::choose(&mut options));
        let factory = state.get_file_format_factory(extension_of(format)).expect("a default format");
        Ok(Self {
            target: Target::new(
                Location::connect(url, &DeclaredStores::of(state)).await?,
                is_file,
                format,
                mode,
            )?,
            format: factory.create(state, &options)?,
            partition_by: copy
                .partitioned_by
                .iter()
                .map(|name| column(name, schema))
                .collect::<Result<_>>()?,
            keep_partition_columns,
            quoting,
            options,
        })
    }

    /// Refuses, before any work is done, a write that could not be swapped in.
    pub async fn check_target(&self, state: &SessionState) -> Result<()> {
        let existing = self.target.existing_files().await;
        if !existing.as_ref().is_err_and(is_forbidden) {
            lake_guard::check_parents(self.target.location.url.get_url(), &DeclaredStores::of(state)).await?;
        }
        existing.map(drop)
    }

    /// Returns the number of rows written.
    pub async fn run(
        self,
        input: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
        state: &SessionState,
        schemas: &SchemaCache,
    ) -> Result<u64> {
        let mut staging = Staging::new(self.target.clone())?;
        let stage = async {
            let schema = input.schema();
            let count = self.sink(input, &staging, self.target.is_file, &context, state).await?;
            // With no file at all, a table over the directory would lose its columns.
            if count == 0 && !self.target.is_file {
                self.sink(Arc::new(EmptyExec::new(schema)), &staging, true, &context, state).await?;
            }
            staging.lock(&DeclaredStores::of(state)).await?;
            self.check_append(&staging, schemas, state).await.map(|()| count)
        };
        match stage.await {
            Ok(count) => staging.swap_in().await.map(|()| count),
            Err(error) => {
                staging.remove().await;
                Err(error)
            }
        }
    }

    async fn check_append(
        &self,
        staging: &Staging,
        schemas: &SchemaCache,
        state: &SessionState,
    ) -> Result<()> {
        let Target { location, format, mode: WriteMode::Append, .. } = &self.target else { return Ok(()) };
        let (existing, added) = (location.list().await?.files, staging.files().await?);
        if existing.is_empty() {
            return Ok(());
        }
        let given =
            |name: &str| Some((name.to_owned(), self.options.get(&format!("format.{name}"))?.clone()));
        let options = ["delimiter", "has_header", "quote", "escape"].into_iter().filter_map(given).collect();
        let append = Append {
            location,
            format: *format,
            options,
            existing: &existing,
            added: &added,
            partition_by: &self.partition_by,
        };
        append.check(schemas, state).await
    }

    async fn sink(
        &self,
        mut input: Arc<dyn ExecutionPlan>,
        staging: &Staging,
        one_file: bool,
        context: &Arc<TaskContext>,
        state: &SessionState,
    ) -> Result<u64> {
        if input.output_partitioning().partition_count() != 1 {
            input = Arc::new(CoalescePartitionsExec::new(input));
        }
        let by_directory = if one_file { &[][..] } else { &self.partition_by };
        if !self.partition_by.is_empty() {
            input = partitions::with_directory_columns(
                input,
                &self.partition_by,
                self.keep_partition_columns,
                by_directory,
            )?;
        }
        if let Some(quoting) = self.quoting {
            let width = input.schema().fields().len() - by_directory.len();
            input = quoting.apply(input, width)?;
        }
        let file_extension = match self.format.compression_type() {
            Some(compression) => self.format.get_ext_with_compression(&compression)?,
            None => self.format.get_ext(),
        };
        let url = if one_file {
            staging.file(&partitions::null_directory(&self.partition_by), &file_extension)?
        } else {
            staging.directory().clone()
        };
        let config = FileSinkConfig {
            original_url: url.to_string(),
            object_store_url: url.object_store(),
            table_paths: vec![url],
            file_group: Default::default(),
            output_schema: input.schema(),
            table_partition_cols: by_directory
                .iter()
                .map(|name| (partitions::staged_name(name), DataType::Utf8))
                .collect(),
            insert_op: InsertOp::Append,
            keep_partition_by_columns: false,
            file_extension,
            file_output_mode: if one_file { FileOutputMode::SingleFile } else { FileOutputMode::Directory },
        };
        let sink = self.format.create_writer_physical_plan(input, state, config, None).await?;
        let counts = collect(sink, Arc::clone(context)).await?;
        Ok(counts.iter().map(|batch| batch.column(0).as_primitive::<UInt64Type>().value(0)).sum())
    }
}

fn options_of(copy: &CopyToStatement) -> HashMap<String, String> {
    let entry = |(key, value): &(String, datafusion::sql::sqlparser::ast::Value)| {
        let key =
            if key.contains('.') { key.to_lowercase() } else { format!("format.{}", key.to_lowercase()) };
        (key, value.clone().into_string().unwrap_or_else(|| value.to_string()))
    };
    copy.options.iter().map(entry).collect()
}

/// The parser keeps neither quotes nor their meaning here, so an exact match goes first.
fn column(name: &str, schema: &Schema) -> Result<String> {
    let names = || schema.fields().iter().map(|field| field.name());
    let found = names()
        .find(|known| *known == name.trim_matches('"'))
        .or(names().find(|known| **known == name.to_lowercase()));
    found.cloned().ok_or_else(|| {
        plan_datafusion_err!("unknown partition column {name:?}{}", did_you_mean(name, names()))
    })
}
