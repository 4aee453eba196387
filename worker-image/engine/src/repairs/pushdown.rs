//! DataFusion pushes a filter into places where it drops rows that belong in the answer:
//!
//! - onto the first of two columns that have the same name, whichever was meant;
//! - below a limit that has already moved into a scan;
//! - from a join on floats, whose filter tells 0.0 from -0.0 where the join does not;
//! - from a sort or a join of which one key is part of another, whose filter then reads other columns.
//!
//! It also pushes a projection below a sort-merge join, whose condition then reads other columns, and merges one
//! into another without renumbering the variables of its lambdas.
//!
//! So while those rules run, a barrier stands in each such place.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::LambdaExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::projection_pushdown::ProjectionPushdown;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::barrier::{Barrier, NeedsBarrier, optimize_with_barriers};
use super::copies::is_large_written_out;
use super::top_k::{CheckedTopK, SmallTopKAggregation};
use crate::memory::Growth;

type Plan = Arc<dyn ExecutionPlan>;
type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// Any other rule comes back as it is.
pub(crate) fn guard_pushdown(rule: Rule) -> Rule {
    let needs_barrier: NeedsBarrier = match rule.name() {
        name if name.starts_with(FilterPushdown::new().name()) => misplaces_filters,
        name if name == ProjectionPushdown::new().name() => misplaces_projections,
        name if name == CheckedTopK.name() => return Arc::new(CheckedTopK),
        name if name == SmallTopKAggregation.name() => return Arc::new(SmallTopKAggregation),
        _ => return rule,
    };
    Arc::new(GuardedRule { rule, needs_barrier })
}

#[derive(Debug)]
struct GuardedRule {
    rule: Rule,
    needs_barrier: NeedsBarrier,
}

impl PhysicalOptimizerRule for GuardedRule {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        optimize_with_barriers(self.rule.as_ref(), plan, options, self.needs_barrier, Barrier::new)
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }
}

/// Within a scan, a projection that makes much of each row could not get its rows in slices.
fn misplaces_projections(node: &Plan, input: &Plan) -> bool {
    input.is::<SortMergeJoinExec>()
        || node.downcast_ref().is_some_and(|projection| has_lambda(projection) || Growth::of(node).is_some())
        || is_large_written_out(input)
}

pub(crate) fn has_lambda(projection: &ProjectionExec) -> bool {
    projection
        .expr()
        .iter()
        .any(|column| column.expr.exists(|part| Ok(part.is::<LambdaExpr>())).unwrap_or(true))
}

fn misplaces_filters(node: &Plan, input: &Plan) -> bool {
    let joins_floats = node.downcast_ref::<HashJoinExec>().is_some_and(|join| {
        let mut kinds = join.on().iter().flat_map(|(key, _)| key.data_type(&join.left().schema()));
        kinds.any(|kind| kind.is_floating())
    });
    let (schema, mut names) = (input.schema(), HashSet::new());
    joins_floats
        || has_nested_keys(node)
        || is_large_written_out(input)
        || input.fetch().is_some()
        || !schema.fields().iter().all(|field| names.insert(field.name()))
}

fn has_nested_keys(node: &Plan) -> bool {
    let keys: Vec<_> = match (node.downcast_ref::<SortExec>(), node.downcast_ref::<HashJoinExec>()) {
        (Some(sort), _) if sort.fetch().is_some() => sort.expr().iter().map(|key| &key.expr).collect(),
        (_, Some(join)) => join.on().iter().map(|(_, probed)| probed).collect(),
        _ => return false,
    };
    let is_key = |part: &Arc<dyn PhysicalExpr>| Ok(keys.contains(&part));
    keys.iter().flat_map(|key| key.children()).any(|operand| operand.exists(is_key).unwrap_or(true))
}
