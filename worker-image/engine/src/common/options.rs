//! QueryCluster's own settings, and the types of their values.

use std::fmt;
use std::str::FromStr;

use datafusion::common::config::{ConfigExtension, ConfigField, ConfigOptions, Visit};
use datafusion::common::{Result, extensions_options, plan_err};
use datafusion::error::DataFusionError;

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
        /// Compute an aggregate once if a query has it several times, as in a CTE, and its result is small.
        pub share_aggregates: bool, default = true
        /// A stage gets fewer tasks, so that each handles this many rows for each row that is broadcast to it. 0 is off.
        pub rows_per_broadcast_row: usize, default = 20
        /// A Parquet scan that reads so many columns beside those of its condition decodes them only for matching rows.
        pub filter_in_scan_from_columns: usize, default = 10
        /// Keep decoded Parquet columns in spare memory for later queries, and read those that are kept.
        pub cache_columns: bool, default = true
        /// Before a hash join looks rows up, drop those whose integer key is missing from a bitmap of the build side's.
        pub filter_probe_rows: bool, default = true
        /// Group rows that arrive in the order of a key without a hash table.
        pub group_sorted_runs: bool, default = true
        /// Compute the subtotals of ROLLUP, CUBE and GROUPING SETS from the finer groups, not from each row.
        pub subtotals_from_groups: bool, default = true
        /// Compute ranks, offsets, counts and sums for many small window partitions at once.
        pub batch_window_partitions: bool, default = true
        /// Compute decimals in 64 bits where they fit, and test cheap conditions on whole batches.
        pub expression_kernels: bool, default = true
        /// In a table with a row filter, skip the row groups whose bounds rule out the query's own comparisons.
        pub prune_filtered_tables: bool, default = true
        /// Our optimizer rules leave alone a part of a plan that reads fewer rows, and no smaller file is cached.
        pub optimize_from_rows: usize, default = 100_000
        /// How often a statement may start over after losing a worker, if none of its rows has been sent.
        pub retries: usize, default = 3
        /// Each partition of a join spills beyond this, even if there is more memory.
        pub max_join_bytes: Option<ByteSize>, default = None
        /// How long a query may compute its plan. Waiting for a store or a catalog does not count.
        pub max_planning_seconds: u64, default = 60
        /// A write starts a new file once one has this size.
        pub target_file_bytes: ByteSize, default = ByteSize(128 << 20)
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

/// The values of `qc.distribution`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Off,
    Auto,
    Always,
}

impl FromStr for Distribution {
    type Err = DataFusionError;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            // kubectl reads an unquoted `off` as false.
            "off" | "false" => Ok(Self::Off),
            "auto" => Ok(Self::Auto),
            "always" => Ok(Self::Always),
            _ => plan_err!("expected off, auto or always"),
        }
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Off => "off",
            Self::Auto => "auto",
            Self::Always => "always",
        })
    }
}

/// A number of bytes, written as Kubernetes writes quantities: `1000000`, `500M`, `2Gi`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl FromStr for ByteSize {
    type Err = DataFusionError;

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
