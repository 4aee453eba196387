use std::sync::Arc;

use querycluster_plugin_sdk::datafusion::common::config::ConfigOptions;
use querycluster_plugin_sdk::datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use querycluster_plugin_sdk::datafusion::common::{Result, plan_err};
use querycluster_plugin_sdk::datafusion::physical_expr::expressions::not;
use querycluster_plugin_sdk::datafusion::physical_optimizer::PhysicalOptimizerRule;
use querycluster_plugin_sdk::datafusion::physical_plan::ExecutionPlan;
use querycluster_plugin_sdk::datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use querycluster_plugin_sdk::datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use querycluster_plugin_sdk::datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use querycluster_plugin_sdk::{Session, is_stand_in};

use crate::Options;

type Plan = Arc<dyn ExecutionPlan>;

pub fn rewrite(_: &Session<Options>) -> Result<Rewrite> {
    Ok(Rewrite)
}

#[derive(Debug)]
pub struct Rewrite;

impl PhysicalOptimizerRule for Rewrite {
    fn name(&self) -> &str {
        "probe_rewrite"
    }

    fn optimize(&self, mut plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let options: &Options = config.extensions.get().expect("a rule is handed its bundle's options");
        options.pass("rule");
        if options.has_fault("columns") {
            return Ok(Arc::new(ProjectionExec::try_new(Vec::<ProjectionExpr>::new(), plan)?));
        }
        if options.negate {
            plan = plan.transform_up(negate).data()?;
        }
        if options.wrap {
            plan = plan.transform_up(wrap_source).data()?;
        }
        Ok(if options.skip > 0 { Arc::new(GlobalLimitExec::new(plan, options.skip, None)) } else { plan })
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn negate(node: Plan) -> Result<Transformed<Plan>> {
    if is_stand_in(node.as_ref()) && node.name() == "FilterExec" {
        return plan_err!("a filter cannot be read");
    }
    let Some(filter) = node.downcast_ref::<FilterExec>() else { return Ok(Transformed::no(node)) };
    let negated = FilterExecBuilder::from(filter).with_predicate(not(Arc::clone(filter.predicate()))?);
    Ok(Transformed::yes(Arc::new(negated.build()?)))
}

/// Changes no answer, and has every node above a source made again.
fn wrap_source(node: Plan) -> Result<Transformed<Plan>> {
    Ok(match node.children().is_empty() {
        true => Transformed::yes(Arc::new(LocalLimitExec::new(node, 1 << 30))),
        false => Transformed::no(node),
    })
}
