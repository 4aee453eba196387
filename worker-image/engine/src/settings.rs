//! Typed settings: DataFusion's, ours (`qc.*`) and those of active extensions.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use datafusion::arrow::array::timezone::Tz;
use datafusion::common::config::{ConfigExtension, ConfigField, ConfigOptions, Visit};
use datafusion::common::{Result, extensions_options, plan_datafusion_err, plan_err};
use querycluster_config::{DEFAULT_CATALOG, DEFAULT_SCHEMA, did_you_mean};

use crate::extensions::{Extension, Extensions};
use crate::plugins::PluginOptions;
use crate::{Distribution, message};

pub(crate) const DISTRIBUTION: &str = "qc.distribution";
pub(crate) const WORKER_URLS: &str = "qc.worker_urls";
pub(crate) const TARGET_PARTITIONS: &str = "datafusion.execution.target_partitions";
pub(crate) const TIME_ZONE: &str = "datafusion.execution.time_zone";
const MEMORY_LIMIT: &str = "datafusion.runtime.memory_limit";
/// Setting this one also sets the three that it stands for, so it goes before them.
const DYNAMIC_FILTERS: &str = "datafusion.optimizer.enable_dynamic_filter_pushdown";
/// The catalog is ours to lay out: these would hide tables, or read files that no table declares.
const FIXED: [&str; 6] = [
    "datafusion.catalog.create_default_catalog_and_schema",
    "datafusion.catalog.default_catalog",
    "datafusion.catalog.format",
    "datafusion.catalog.information_schema",
    "datafusion.catalog.location",
    "datafusion.execution.listing_table_ignore_subdirectory",
];
/// Settings that size allocations. Far beyond these, one query would take the process down.
const MAXIMA: [(&str, u64); 2] = [("datafusion.execution.batch_size", 1 << 20), (TARGET_PARTITIONS, 1024)];

extensions_options! {
    /// QueryCluster's own settings.
    pub struct QcOptions {
        /// Where queries run: off, auto or always.
        pub distribution: Distribution, default = Distribution::Off
        /// Return rows in file order, which means one partition on the coordinator.
        pub preserve_insertion_order: bool, default = false
        /// Choose the order of joins, and the side that each builds, from the files' statistics.
        pub order_joins: bool, default = true
        /// Before a join's input is grouped or shuffled, drop the rows whose keys the other input lacks.
        pub narrow_by_keys: bool, default = true
        /// order_joins and narrow_by_keys leave alone a part of a plan that reads fewer rows.
        pub optimize_from_rows: usize, default = 100_000
        /// How often a read that has sent no row may start over after losing a worker.
        pub retries: usize, default = 0
        /// Outside Kubernetes: the session's workers, as grpc://host:port,grpc://host:port.
        pub worker_urls: Option<String>, default = None
    }
}

impl ConfigExtension for QcOptions {
    const PREFIX: &'static str = "qc";
}

impl QcOptions {
    pub fn of(options: &ConfigOptions) -> &Self {
        options.extensions.get().expect("every session has the qc options")
    }
}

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
        check(key, value).and_then(|()| PluginOptions::set_any(options, key, value)).or_else(|error| {
            plan_err!("setting {key:?} cannot be {value:?}: {}", message(error.find_root()))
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
        return plan_datafusion_err!(
            "setting {key:?} needs the extension {extension:?}, which is not active"
        );
    }
    plan_datafusion_err!("unknown setting {key:?}{}", did_you_mean(key, known.keys().chain(&inactive)))
}

pub(crate) fn memory_limit(settings: &BTreeMap<String, String>) -> Result<Option<usize>> {
    let parse = |text: &String| match text.parse::<ByteSize>() {
        Ok(ByteSize(bytes)) => Ok(bytes as usize),
        Err(error) => plan_err!("setting {MEMORY_LIMIT:?} cannot be {text:?}: {}", message(&error)),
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

/// A number of bytes, written as Kubernetes writes quantities: `1000000`, `500M`, `2Gi`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ByteSize(pub u64);

impl FromStr for ByteSize {
    type Err = datafusion::error::DataFusionError;

    fn from_str(text: &str) -> Result<Self> {
        parse_size::parse_size(text)
            .map(Self)
            .or_else(|_| plan_err!("expected a number of bytes such as 1000000, 500M or 2Gi"))
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

macro_rules! parsed_config_field {
    ($($type:ty),*) => {$(
        impl ConfigField for $type {
            fn visit<V: Visit>(&self, visitor: &mut V, key: &str, description: &'static str) {
                visitor.some(key, self, description);
            }

            fn set(&mut self, _: &str, value: &str) -> Result<()> {
                *self = value.parse()?;
                Ok(())
            }
        }
    )*};
}
parsed_config_field!(ByteSize, Distribution);
