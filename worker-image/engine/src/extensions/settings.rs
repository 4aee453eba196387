//! Typed settings: DataFusion's, ours (`qc.*`) and those of active extensions.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use datafusion::arrow::array::timezone::Tz;
use datafusion::common::config::{ConfigExtension, ConfigOptions};
use datafusion::common::{Result, plan_err};
use querycluster_config::{DEFAULT_CATALOG, DEFAULT_SCHEMA, did_you_mean};

use crate::common::error::{bad_entry, message};
use crate::common::options::{ByteSize, QcOptions};
use crate::extensions::plugins::PluginOptions;
use crate::extensions::{Extension, Extensions};

pub(crate) const DISTRIBUTION: &str = "qc.distribution";
pub(crate) const WORKER_URLS: &str = "qc.worker_urls";
pub(crate) const TARGET_PARTITIONS: &str = "datafusion.execution.target_partitions";
pub(crate) const TIME_ZONE: &str = "datafusion.execution.time_zone";
pub(crate) const CATALOG: &str = "datafusion.catalog.default_catalog";
pub(crate) const SCHEMA: &str = "datafusion.catalog.default_schema";
const MEMORY_LIMIT: &str = "datafusion.runtime.memory_limit";
/// Setting this one also sets the three that it stands for, so it goes before them.
const DYNAMIC_FILTERS: &str = "datafusion.optimizer.enable_dynamic_filter_pushdown";
/// Settings that cannot be changed: they would hide tables, or read files that no table declares.
const FIXED: [&str; 5] = [
    "datafusion.catalog.create_default_catalog_and_schema",
    "datafusion.catalog.format",
    "datafusion.catalog.information_schema",
    "datafusion.catalog.location",
    "datafusion.execution.listing_table_ignore_subdirectory",
];
/// Settings that size allocations. Far beyond these, one query would take the process down.
const MAXIMA: [(&str, u64); 2] = [("datafusion.execution.batch_size", 1 << 20), (TARGET_PARTITIONS, 1024)];

/// Makes every setting of the session known, at its default.
pub(crate) fn install(options: &mut ConfigOptions, extensions: &[Arc<dyn Extension>]) {
    options.catalog.default_catalog = DEFAULT_CATALOG.to_owned();
    options.catalog.default_schema = DEFAULT_SCHEMA.to_owned();
    options.catalog.information_schema = true;
    options.execution.listing_table_ignore_subdirectory = false;
    // In nanoseconds, Spark's 9999-12-31 would wrap round to 1816.
    options.execution.parquet.coerce_int96 = Some("us".to_owned());
    options.sql_parser.collect_spans = true;
    crate::repairs::fix_settings(options);
    // Sending a side of this size to every task costs less than shuffling the larger side.
    options.optimizer.hash_join_single_partition_threshold = 32 << 20;
    options.optimizer.hash_join_single_partition_threshold_rows = 1 << 20;
    options.extensions.insert(QcOptions::default());
    for extension in extensions {
        extension.add_options(options);
    }
}

pub(crate) fn apply(
    options: &mut ConfigOptions,
    settings: &BTreeMap<String, String>,
    installed: &Extensions,
) -> Result<()> {
    // Listing them all takes a good part of the time of a small query.
    let known = OnceCell::new();
    let (first, rest): (Vec<_>, Vec<_>) = settings.iter().partition(|(key, _)| *key == DYNAMIC_FILTERS);
    for (key, value) in first.into_iter().chain(rest).filter(|(key, _)| *key != MEMORY_LIMIT) {
        // DataFusion ignores what follows a known name, which would get around a lock.
        if ![DISTRIBUTION, TARGET_PARTITIONS].contains(&key.as_str()) {
            let known = known.get_or_init(|| values(options));
            if !known.contains_key(key) {
                return Err(unknown(key, known, installed));
            }
        }
        check(key, value).and_then(|()| PluginOptions::set_any(options, key, value)).map_err(|error| {
            bad_entry(key, format!("setting {key:?} cannot be {value:?}: {}", message(error.find_root())))
        })?;
    }
    Ok(())
}

fn check(key: &str, value: &str) -> Result<()> {
    if FIXED.contains(&key) {
        return plan_err!("it is fixed");
    }
    if key == TIME_ZONE && Tz::from_str(value).is_err() {
        return plan_err!("expected a time zone such as Europe/Paris or +01:00");
    }
    match MAXIMA.iter().find(|(name, _)| *name == key) {
        Some((_, most)) if value.parse::<u64>().map_or(true, |number| number == 0 || number > *most) => {
            plan_err!("expected a whole number from 1 to {most}")
        }
        _ => Ok(()),
    }
}

pub(crate) fn unknown(
    key: &str,
    known: &BTreeMap<String, Option<String>>,
    installed: &Extensions,
) -> datafusion::error::DataFusionError {
    let mut inactive = installed.option_names();
    inactive.retain(|name| !known.contains_key(name));
    if let Some((extension, _)) = key.split_once('.').filter(|_| inactive.iter().any(|name| name == key)) {
        return bad_entry(
            key,
            format!("setting {key:?} needs the extension {extension:?}, which is not active"),
        );
    }
    bad_entry(key, format!("unknown setting {key:?}{}", did_you_mean(key, known.keys().chain(&inactive))))
}

pub(crate) fn memory_limit(settings: &BTreeMap<String, String>) -> Result<Option<usize>> {
    let parse = |text: &String| match text.parse::<ByteSize>() {
        Ok(ByteSize(bytes)) => Ok(bytes as usize),
        Err(error) => Err(bad_entry(
            MEMORY_LIMIT,
            format!("setting {MEMORY_LIMIT:?} cannot be {text:?}: {}", message(&error)),
        )),
    };
    settings.get(MEMORY_LIMIT).map(parse).transpose()
}

/// Every setting by its full name, with its value if it has one.
pub(crate) fn values(options: &ConfigOptions) -> BTreeMap<String, Option<String>> {
    // `entries` leaves the prefix off an extension's keys.
    let built_in = options.entries().into_iter().filter(|entry| entry.key.starts_with("datafusion."));
    let mut values: BTreeMap<_, _> = built_in.map(|entry| (entry.key, entry.value)).collect();
    values.insert(MEMORY_LIMIT.to_owned(), None);
    for (prefix, extension) in options.extensions.iter() {
        let full = |key| if prefix == PluginOptions::PREFIX { key } else { format!("{prefix}.{key}") };
        values.extend(extension.entries().into_iter().map(|entry| (full(entry.key), entry.value)));
    }
    values
}

/// As `values`, but what a layer set reads as that layer wrote it.
pub(crate) fn values_as_set(
    options: &ConfigOptions,
    settings: &BTreeMap<String, String>,
) -> BTreeMap<String, Option<String>> {
    let mut values = values(options);
    values.extend(settings.iter().map(|(key, value)| (key.clone(), Some(value.clone()))));
    values
}
