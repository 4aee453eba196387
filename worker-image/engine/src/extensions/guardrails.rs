//! Limits that keep one careless query from taking a shared cluster.

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{JoinType, Result, extensions_options, plan_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Join, LogicalPlan};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;
use querycluster_config::Session;
use querycluster_plugin_sdk::abi::OptionDescription;

use super::{Extension, PlannedQuery};
use crate::common::options::ByteSize;
use crate::common::plan::scan_bytes;

extensions_options! {
    struct Options {
        /// Refuse a query whose files, after partition pruning, are larger than this in all.
        pub max_scan_bytes: Option<ByteSize>, default = None
        /// Fail a query that returns more rows than this to its client.
        pub max_result_rows: Option<usize>, default = None
        /// If false, refuse a join that pairs every row with every row.
        pub allow_cross_join: bool, default = true
    }
}

/// In the order of the options.
const TYPES: [&str; 3] = ["bytes", "integer", "boolean"];

impl ConfigExtension for Options {
    const PREFIX: &'static str = "guardrails";
}

pub(super) struct Guardrails;

impl Extension for Guardrails {
    fn name(&self) -> &str {
        Options::PREFIX
    }

    fn description(&self) -> &str {
        "Limits on the bytes that a query scans, the rows that it returns, and cross joins"
    }

    fn add_options(&self, options: &mut ConfigOptions) {
        options.extensions.insert(Options::default());
    }

    fn options(&self) -> Vec<OptionDescription> {
        let describe = |(entry, type_name): (ConfigEntry, &str)| OptionDescription {
            key: format!("{}.{}", Options::PREFIX, entry.key),
            type_name: type_name.to_owned(),
            default: entry.value,
            description: entry.description.to_owned(),
        };
        Options::default().entries().into_iter().zip(TYPES).map(describe).collect()
    }

    fn admit(&self, query: &PlannedQuery, session: &Session) -> Result<()> {
        let options = options(query.options);
        let bytes = scan_bytes(query.physical);
        if options.max_scan_bytes.is_some_and(|ByteSize(most)| bytes > most) {
            let limit = describe_limit(session, "max_scan_bytes");
            return plan_err!("this query would scan {bytes} bytes, more than {limit}");
        }
        if !options.allow_cross_join && has_cross_join(query.optimized)? {
            let limit = describe_limit(session, "allow_cross_join");
            return plan_err!("this query has a cross join, against {limit}; add a join condition");
        }
        Ok(())
    }

    fn watch_result(
        &self,
        rows: SendableRecordBatchStream,
        config: &ConfigOptions,
        session: &Session,
    ) -> SendableRecordBatchStream {
        let Some(most) = options(config).max_result_rows else { return rows };
        let limit = describe_limit(session, "max_result_rows");
        let mut count = 0;
        let schema = rows.schema();
        let counted = rows.map(move |batch| {
            let batch = batch?;
            count += batch.num_rows();
            if count > most {
                return plan_err!("this query returns more rows than {limit}; add a LIMIT, or use COPY");
            }
            Ok(batch)
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, counted))
    }
}

fn options(config: &ConfigOptions) -> &Options {
    config.extensions.get().expect("an active extension has its options")
}

fn describe_limit(session: &Session, option: &str) -> String {
    let key = format!("{}.{option}", Options::PREFIX);
    // The defaults are unlimited, so some layer set this limit.
    let (value, source) = &session.settings[&key];
    format!("{key} = {value}, set by {source}")
}

fn has_cross_join(plan: &LogicalPlan) -> Result<bool> {
    let mut found = false;
    plan.apply_with_subqueries(|node| {
        found |= matches!(node, LogicalPlan::Join(join) if multiplies_rows(join));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

/// Joining a single row, such as a total, to a table multiplies nothing.
fn multiplies_rows(join: &Join) -> bool {
    let several_rows = |side: &LogicalPlan| side.max_rows().is_none_or(|rows| rows > 1);
    let compares_sides = join.filter.iter().flat_map(split_conjunction).any(|condition| {
        let columns = condition.column_refs();
        [&join.left, &join.right]
            .iter()
            .all(|side| columns.iter().any(|column| side.schema().has_column(column)))
    });
    matches!(join.join_type, JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full)
        && join.on.is_empty()
        && !compares_sides
        && several_rows(&join.left)
        && several_rows(&join.right)
}
