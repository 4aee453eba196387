//! Our own rules. They judge by the physical plan, where the files' statistics are at hand, and leave alone
//! whatever has none.

mod cost;
mod estimate;
mod expressions;
mod graph;
mod narrow;
mod order;
mod selectivity;
mod sharing;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_optimizer::join_selection::JoinSelection;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::ExecutionPlan;

use self::cost::Costs;
pub use self::cost::can_broadcast;
pub(crate) use self::expressions::cannot_fail;
pub(crate) use self::sharing::{Repeated, is_worth_sharing};
use crate::common::options::QcOptions;
use crate::repairs::{
    HidePaddedConstants, KeepResultOrder, PruneByFloats, RestoreSorts, WaitForNullPeers, guard_pushdown,
};

type Plan = Arc<dyn ExecutionPlan>;

/// DataFusion's rules, with ours among them.
pub(crate) fn with_our_rules() -> PhysicalOptimizer {
    let mut rules: Vec<_> = PhysicalOptimizer::new().rules.into_iter().map(guard_pushdown).collect();
    let selection = rules.iter().position(|rule| rule.name() == JoinSelection::new().name());
    // Before any exchange is planned, and before joins make their runtime filters.
    rules.insert(selection.expect("DataFusion selects joins") + 1, Arc::new(Joins));
    let requirements = rules.iter().position(|rule| rule.name() == EnsureRequirements::new().name());
    let requirements = requirements.expect("DataFusion plans sorts");
    rules.insert(requirements + 1, Arc::new(KeepResultOrder));
    rules.insert(requirements + 1, Arc::new(WaitForNullPeers));
    rules.insert(requirements, Arc::new(HidePaddedConstants));
    let check = rules.iter().position(|rule| rule.name() == SanityCheckPlan::new().name());
    rules.insert(check.expect("DataFusion checks its plans"), Arc::new(RestoreSorts));
    rules.push(Arc::new(PruneByFloats));
    PhysicalOptimizer::with_rules(rules)
}

/// `None` if the size of any input is unknown.
pub fn estimated_rows(plan: &Plan) -> Option<f64> {
    Some(estimate::estimate(plan)?.rows)
}

#[derive(Debug)]
struct Joins;

impl PhysicalOptimizerRule for Joins {
    fn optimize(&self, mut plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let (qc, costs) = (QcOptions::of(options), Costs::new(options));
        if !options.optimizer.join_reordering {
            return Ok(plan);
        }
        if qc.order_joins {
            plan = order::order_joins(plan, &costs)?;
        }
        if qc.narrow_by_keys {
            plan = narrow::narrow_by_keys(plan, &costs, qc.order_joins)?;
        }
        Ok(plan)
    }

    fn name(&self) -> &str {
        "qc_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
