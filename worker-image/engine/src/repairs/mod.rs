//! What DataFusion gets wrong, in one process as on workers. `docs/repairs.md` lists each fault with its report, and
//! `e2e/tests/local/test_repairs.py` fails once DataFusion has mended it.

mod aggregates;
mod barrier;
mod coalesce;
mod coercion;
mod common_expressions;
mod copies;
mod differences;
mod early_stop;
mod expressions;
mod functions;
mod grouping_sets;
mod interval_keys;
mod map_keys;
mod null_keys;
mod null_peers;
mod ordered;
mod padded_constants;
mod patterns;
mod pushdown;
mod requirements;
mod result_order;
mod row_changes;
mod sample;
mod set_operations;
mod sizes;
mod statistics;
mod subqueries;
mod syntax;
mod to_timestamp;
mod top_k;
mod totals;
mod unique_keys;
pub mod unsendable;
mod whole_numbers;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::optimizer::{Analyzer, AnalyzerRule, Optimizer, OptimizerRule};

pub(crate) use self::aggregates::is_built_in_sum;
pub use self::coercion::output_schema;
pub(crate) use self::coercion::{INTERVAL, coerce_expression, without_internal_zone};
pub use self::early_stop::stop_early_only_unordered;
pub(crate) use self::expressions::project;
pub(crate) use self::functions::cast::{Overflow, cast_operand, convert};
pub(crate) use self::functions::comparable::comparable;
pub(crate) use self::functions::zones::{Clock, ticks, timestamps};
pub(crate) use self::functions::{bad_value, on_arrays};
pub(crate) use self::null_peers::WaitForNullPeers;
pub(crate) use self::padded_constants::HidePaddedConstants;
pub(crate) use self::patterns::{java_as_chrono, postgres_as_chrono, spark_to_char};
pub(crate) use self::pushdown::{guard_pushdown, has_lambda};
pub(crate) use self::requirements::RestoreSorts;
pub(crate) use self::result_order::KeepResultOrder;
pub(crate) use self::row_changes::changes_rows;
pub(crate) use self::sizes::check_centroids;
pub(crate) use self::statistics::{CheckedParquet, PruneByFloats, compared_float, for_float_bounds};
pub(crate) use self::syntax::{repair_expression, repair_parsed, repair_statement};
pub(crate) use self::whole_numbers::check_whole_numbers;
use crate::names::NamePlanner;

/// Whether a repair puts a function of this name into plans. None depends on its session.
pub(crate) fn is_repair(function: &str) -> bool {
    [grouping_sets::GROUPING_KEY, functions::opaque::UNKNOWN].contains(&function)
        || functions::ALL.iter().any(|own| own.name == function)
}

/// Any other value gives wrong results or needless errors, so these hold whatever a layer sets.
pub(crate) fn fix_settings(options: &mut ConfigOptions) {
    options.sql_parser.enable_subquery_sort_elimination = false;
    // It skips rows for a `min` or `max` that the aggregates beside it need.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // It mistakes a column that is computed under its input's name for that input.
    options.optimizer.enable_leaf_expression_pushdown = false;
    // It fails a valid query whose two plans disagree on whether a column can be NULL.
    options.execution.skip_physical_aggregate_schema_check = true;
}

pub(crate) fn add_rules(builder: &mut SessionStateBuilder) {
    let has_zone = builder.config().get_or_insert_default().options().execution.time_zone.is_some();
    *builder.type_planner() = Some(Arc::new(coercion::SqlTypes { has_zone }));
    builder.expr_planners().get_or_insert_default().push(Arc::new(differences::CrossZoneDifference));
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(map_keys::TypedMapKeys));
    let planners = builder.relation_planners().get_or_insert_default();
    planners.insert(0, Arc::new(unique_keys::SoundKeys));
    planners.push(Arc::new(sample::Samples));
    planners.push(Arc::new(NamePlanner::default()));

    let rules = &mut builder.analyzer().get_or_insert_with(Analyzer::new).rules;
    let coercion = rules.iter().position(|rule| rule.name() == TypeCoercion::new().name());
    rules.insert(coercion.expect("DataFusion coerces types"), Arc::new(Analysis));

    let ours: [Arc<dyn OptimizerRule + Send + Sync>; 3] = [
        Arc::new(common_expressions::ZoneAwareCse),
        Arc::new(null_keys::EqualKeys),
        Arc::new(totals::FiltersStayAboveTotals),
    ];
    let rules = &mut builder.optimizer().get_or_insert_with(Optimizer::new).rules;
    for rule in ours {
        let position = rules.iter().position(|original| original.name() == rule.name());
        rules[position.expect("it stands in for one of DataFusion's")] = rule;
    }
    for name in unique_keys::RULES_THAT_USE_KEYS {
        let position = rules.iter().position(|rule| rule.name() == name);
        rules.insert(position.expect("DataFusion has the rule"), Arc::new(unique_keys::HideFalseKeys));
    }
}

/// Goes before the extensions' functions, which may shadow these.
pub(crate) fn add_functions(state: &mut SessionState) -> Result<()> {
    to_timestamp::install(state)?;
    coalesce::install(state)?;
    patterns::install(state)?;
    aggregates::install(state)?;
    let others = [grouping_sets::grouping_key(), functions::opaque::unknown()];
    let mut all = functions::ALL.iter().map(|function| function.udf()).chain(others);
    all.try_for_each(|function| state.register_udf(Arc::new(function)).map(drop))
}

/// A view is analyzed on its own and again within each query, so a second run must change no result.
#[derive(Debug)]
struct Analysis;

impl AnalyzerRule for Analysis {
    fn name(&self) -> &str {
        "analysis"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        copies::check_nesting(&plan)?;
        let plan = ordered::keep_order(coercion::coerce_plan(plan, options)?)?;
        let plan = interval_keys::group_equal_intervals(set_operations::count_copies(plan)?)?;
        subqueries::unnest_subqueries(plan)
    }
}

pub(crate) fn after_optimizer(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let plan = null_keys::add_null_keys(row_changes::check_row_changes(plan)?, state)?;
    grouping_sets::hide_grouping_keys(plan, state)
}
