//! The columns of a table that declares none: those of all its files, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::binary::type_union_resolution;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use querycluster_config::Format;

use crate::common::cache::{LruCache, hash_of};
use crate::io::damage::reading;
use crate::io::storage::Location;
use crate::io::text;
use crate::io::text::{Dates, FileSample, Options, TextFile};
use crate::memory::QueryMemory;

const FILES_AT_ONCE: usize = 16;
const MAX_CACHED_ENTRIES: usize = 16 << 10;
/// What opening a file costs, in bytes that could have been read instead.
const MIN_FILE_COST: u64 = 128 << 10;
const ASSUMED_COMPRESSION: u64 = 4;

/// Inferred schemas. An entry is valid while its files and their reader stay the same.
pub(crate) struct SchemaCache {
    parquet_tables: LruCache<SchemaRef>,
    text_files: LruCache<Arc<FileSample>>,
}

impl Default for SchemaCache {
    fn default() -> Self {
        Self {
            parquet_tables: LruCache::new(MAX_CACHED_ENTRIES),
            text_files: LruCache::new(MAX_CACHED_ENTRIES),
        }
    }
}

/// What a sample of a table's text files shows.
pub(super) struct TextColumns {
    /// A column that had no value has the type `Null`.
    pub schema: SchemaRef,
    /// The columns of text that holds dates.
    pub dates: BTreeMap<String, Dates>,
    /// Whether the files may be shared out by lines.
    pub splittable: bool,
    pub samples: Vec<Arc<FileSample>>,
}

impl SchemaCache {
    pub(super) async fn parquet(
        &self,
        location: &Location,
        files: &[ObjectMeta],
        reader: &dyn FileFormat,
        state: &SessionState,
    ) -> Result<SchemaRef> {
        let infer = async {
            let read = |at: usize| {
                let name = move |error: DataFusionError| {
                    error.context(format!("{}{}", location.url.object_store(), files[at].location))
                };
                reading(&files[at].location, reader.infer_schema(state, &location.store, &files[at..=at]))
                    .map_err(name)
            };
            let schemas: Vec<_> =
                stream::iter(0..files.len()).map(read).buffered(FILES_AT_ONCE).try_collect().await?;
            let fields = files.iter().zip(schemas.iter().map(|schema| schema.fields()));
            let fields: Fields = of_all_files(fields, &stored)?.iter().map(with_wide_keys).collect();
            Ok((Arc::new(Schema::new(fields)), 1))
        };
        self.parquet_tables.get_or(key(reader, files), infer).await
    }

    pub(super) async fn text(
        &self,
        location: &Location,
        files: &[ObjectMeta],
        options: Options,
        state: &SessionState,
    ) -> Result<TextColumns> {
        let options = Arc::new(options);
        let open = |meta: &ObjectMeta| {
            TextFile::new(location.url.object_store(), Arc::clone(&location.store), meta.clone())
                .within(Some(QueryMemory::of(state.config())))
        };
        let is_compressed = |meta: &ObjectMeta| open(meta).compression(&options).is_compressed();
        let cost = |meta: &ObjectMeta| meta.size * if is_compressed(meta) { ASSUMED_COMPRESSION } else { 1 };
        let sampled = choose_sample(&files.iter().map(cost).collect::<Vec<_>>(), options.infer_bytes);
        let sample_file = |at: usize| {
            let sample = text::sample(open(&files[at]), Arc::clone(&options));
            self.text_files.get_or(key(&options, &files[at..=at]), async { Ok((Arc::new(sample.await?), 1)) })
        };
        let samples: Vec<_> =
            stream::iter(sampled.clone()).map(sample_file).buffered(FILES_AT_ONCE).try_collect().await?;

        let fields = sampled.iter().zip(&samples).map(|(at, sample)| (&files[*at], sample.schema.fields()));
        // Declared columns leave nothing to merge.
        let fields = fields.filter(|_| !options.columns_are_declared);
        let fields = of_all_files(fields, &|a, b| Some(text::common_type(a, b)))?;
        let dates_in = |field: &FieldRef| {
            let mut found = samples.iter().filter_map(|sample| sample.dates.get(field.name()));
            let first = found.next()?.clone();
            let dates = found.fold(first, Dates::merge);
            let may_be_dates = *field.data_type() == DataType::Utf8 || options.date_format.is_some();
            (may_be_dates && !field.data_type().is_temporal() && dates.has_dates())
                .then(|| (field.name().clone(), dates))
        };
        let dates = fields.iter().filter_map(dates_in).collect();
        let all_seen = sampled.len() == files.len() && samples.iter().all(|sample| sample.reached_end);
        let rows_are_lines =
            options.format == Format::Json || !options.newlines_in_values.unwrap_or(!all_seen);
        let splittable = rows_are_lines
            && !samples.iter().any(|sample| sample.has_newline_in_value)
            && !files.iter().any(is_compressed);
        Ok(TextColumns { schema: Arc::new(Schema::new(fields)), dates, splittable, samples })
    }
}

/// Which files to read, in order. They come from both ends: a new column shows first in the last.
fn choose_sample(costs: &[u64], mut budget: u64) -> Vec<usize> {
    let mut sampled = Vec::new();
    for step in 0..costs.len() {
        let at = if step % 2 == 0 { step / 2 } else { costs.len() - 1 - step / 2 };
        if budget == 0 && step > 1 {
            break;
        }
        budget = budget.saturating_sub(costs[at].max(MIN_FILE_COST));
        sampled.push(at);
    }
    sampled.sort_unstable();
    sampled
}

/// The type for values of two types that are not nested, if there is one.
type Widen<'a> = &'a dyn Fn(&DataType, &DataType) -> Option<DataType>;

fn stored(a: &DataType, b: &DataType) -> Option<DataType> {
    let wide = type_union_resolution(&[a.clone(), b.clone()]);
    let wide = wide.map(|wide| if wide.is_floating() { DataType::Float64 } else { wide });
    wide.filter(|_| a.is_numeric() == b.is_numeric())
}

pub(super) fn merge_stored(earlier: &Fields, later: &Fields) -> Result<Fields, String> {
    check_compatible(earlier, later).and_then(|()| merge(earlier, later, &stored))
}

/// pandas gives a categorical the narrowest keys that one file needs, and several files together need more.
fn with_wide_keys(field: &FieldRef) -> FieldRef {
    match field.data_type() {
        DataType::Dictionary(keys, values) if keys.primitive_width() < DataType::Int32.primitive_width() => {
            Arc::new(
                Field::clone(field)
                    .with_data_type(DataType::Dictionary(Box::new(DataType::Int32), values.clone())),
            )
        }
        _ => Arc::clone(field),
    }
}

fn of_all_files<'a>(
    mut files: impl Iterator<Item = (&'a ObjectMeta, &'a Fields)>,
    widen: Widen,
) -> Result<Fields> {
    let first = files.next().map(|(_, fields)| fields.clone()).unwrap_or_default();
    files.try_fold(first, |all, (file, fields)| {
        check_compatible(&all, fields)
            .and_then(|()| merge(&all, fields, widen))
            .or_else(|why| plan_err!("in {}, {why}; declare the table's columns", file.location))
    })
}

/// A file may add columns. One that renames them would only add NULLs.
pub(super) fn check_compatible(earlier: &Fields, later: &Fields) -> Result<(), String> {
    if let Some((name, other)) = spelling_mismatch(earlier, later) {
        return Err(format!("the column {name:?} of earlier files is spelt {other:?}"));
    }
    let shares_one = later.iter().any(|field| earlier.find(field.name()).is_some());
    match later.first().filter(|_| !shares_one && !earlier.is_empty()) {
        Some(first) => Err(format!("no column is one of earlier files' (the first is {:?})", first.name())),
        None => Ok(()),
    }
}

/// Parquet and JSON are read by exact names, and a name that is not there reads as NULL.
pub(super) fn check_spelling(declared: &Schema, in_files: &Schema) -> Result<()> {
    match spelling_mismatch(declared.fields(), in_files.fields()) {
        Some((name, other)) => {
            plan_err!("the declared column {name:?} is spelt {other:?} in the files; declare it so")
        }
        None => Ok(()),
    }
}

/// A name of `ours` that `theirs` has only in another spelling, and that spelling.
fn spelling_mismatch<'a>(ours: &'a Fields, theirs: &'a Fields) -> Option<(&'a str, &'a str)> {
    let only_in = |these: &'a Fields, others: &'a Fields| {
        these.iter().map(|field| field.name().as_str()).filter(|name| others.find(name).is_none())
    };
    let unmatched: Vec<_> = only_in(theirs, ours).collect();
    only_in(ours, theirs)
        .find_map(|name| Some((name, *unmatched.iter().find(|other| text::is_same_name(name, other))?)))
}

fn merge(earlier: &Fields, later: &Fields, widen: Widen) -> Result<Fields, String> {
    if earlier == later {
        return Ok(earlier.clone());
    }
    let optional = |field: &Field| field.clone().with_nullable(true);
    let known = earlier.iter().map(|field| match later.find(field.name()) {
        Some((_, other)) => merge_field(field, other, widen),
        None => Ok(optional(field)),
    });
    let added = later.iter().filter(|field| earlier.find(field.name()).is_none());
    known.chain(added.map(|field| Ok(optional(field)))).collect()
}

fn merge_field(earlier: &Field, later: &Field, widen: Widen) -> Result<Field, String> {
    let data_type = match (earlier.data_type(), later.data_type()) {
        (a, b) if a == b => Some(a.clone()),
        (DataType::Null, other) | (other, DataType::Null) => Some(other.clone()),
        (DataType::Struct(a), DataType::Struct(b)) => Some(DataType::Struct(merge(a, b, widen)?)),
        (DataType::List(a) | DataType::LargeList(a), DataType::List(b) | DataType::LargeList(b)) => {
            merge_field(a, b, widen).ok().map(|item| DataType::List(item.into()))
        }
        (a, b) if a.is_nested() || b.is_nested() => None,
        (a, b) => widen(a, b),
    };
    let data_type = data_type.ok_or_else(|| {
        format!(
            "the column {:?} is {}, but in earlier files {}",
            later.name(),
            later.data_type(),
            earlier.data_type()
        )
    })?;
    Ok(earlier.clone().with_data_type(data_type).with_nullable(earlier.is_nullable() || later.is_nullable()))
}

/// A file's time also stands for its bucket and its version.
fn key(reader: impl std::fmt::Debug, files: &[ObjectMeta]) -> u64 {
    hash_of((
        format!("{reader:?}"),
        Vec::from_iter(files.iter().map(|file| (&file.location, file.size, file.last_modified))),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_takes_files_from_both_ends() {
        assert_eq!(choose_sample(&[1 << 20; 9], 3 << 20), [0, 1, 8]);
        assert_eq!(choose_sample(&[1 << 40; 9], 1), [0, 8]);
        assert_eq!(choose_sample(&[1; 3], 1 << 20), [0, 1, 2]);
    }
}
