//! Two faults in how DataFusion plans a sort with a limit:
//!
//! - When the sort's input is in order already, the limit goes to that input's own inputs. Below a sort-merge join
//!   it then drops rows that the answer needs.
//! - A key that is constant within each partition is left out. But the partitions share the worst row so far, and
//!   drop the rows that tie with it on the other keys.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::AcrossPartitions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_optimizer::topk_aggregation::TopKAggregation;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use super::barrier::{Barrier, optimize_with_barriers};

type Plan = Arc<dyn ExecutionPlan>;

const MAX_AGGREGATE_LIMIT: usize = 10_000;

/// Stands in for DataFusion's rule.
#[derive(Debug)]
pub(super) struct CheckedTopK;

impl PhysicalOptimizerRule for CheckedTopK {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let rule = EnsureRequirements::new();
        let planned = rule.optimize(Arc::clone(&plan), options)?;
        if inner_limits(&planned) == inner_limits(&plan) && !plan.exists(has_key_by_partition)? {
            return Ok(planned);
        }
        // A barrier costs a sort that may be needless, so only such a plan gets any.
        let is_top_k = |node: &Plan, _: &Plan| node.is::<SortExec>() && node.fetch().is_some();
        optimize_with_barriers(&rule, plan, options, is_top_k, Barrier::hiding_order)
    }

    fn name(&self) -> &str {
        "EnsureRequirements"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Stands in for the rule that gives an aggregate the limit above it. Such an aggregate allocates for ten times the limit
/// at once, whatever its rows.
#[derive(Debug)]
pub(super) struct SmallTopKAggregation;

impl PhysicalOptimizerRule for SmallTopKAggregation {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let is_large = |node: &Plan| Ok(node.is::<SortExec>() && node.fetch() > Some(MAX_AGGREGATE_LIMIT));
        if plan.exists(is_large)? { Ok(plan) } else { TopKAggregation::new().optimize(plan, options) }
    }

    fn name(&self) -> &str {
        "LimitAggregation"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn has_key_by_partition(node: &Plan) -> Result<bool> {
    let Some(sort) = node.downcast_ref::<SortExec>().filter(|sort| sort.fetch().is_some()) else {
        return Ok(false);
    };
    let known = sort.input().equivalence_properties();
    Ok(sort
        .expr()
        .iter()
        .any(|key| known.is_expr_constant(&key.expr) == Some(AcrossPartitions::Heterogeneous)))
}

/// For each input of each node that a limit must not pass, the smallest limit on that input's rows.
fn inner_limits(plan: &Plan) -> Vec<Option<usize>> {
    fn visit(node: &Plan, found: &mut Vec<Option<usize>>) -> Option<usize> {
        let below: Vec<_> = node.children().into_iter().map(|input| visit(input, found)).collect();
        if passes_limits(node) {
            return below.into_iter().chain([node.fetch()]).flatten().min();
        }
        found.extend(below);
        node.fetch()
    }
    let mut found = Vec::new();
    visit(plan, &mut found);
    found
}

/// These include every kind of node that the rule adds or removes.
fn passes_limits(node: &Plan) -> bool {
    node.is::<SortExec>()
        || node.is::<SortPreservingMergeExec>()
        || node.is::<CoalescePartitionsExec>()
        || node.is::<RepartitionExec>()
        || node.is::<ProjectionExec>()
        || node.is::<GlobalLimitExec>()
        || node.is::<LocalLimitExec>()
        || node.is::<UnionExec>()
        || node.is::<InterleaveExec>()
}
