//! DataFusion pushes a filter into places where it drops rows that belong in the answer:
//!
//! - onto the first of two columns that have the same name, whichever was meant;
//! - below a limit that has already moved into a scan;
//! - from a join on floats, whose filter tells 0.0 from -0.0 where the join does not.
//!
//! So while its rule runs, a node that takes no filter stands in each such place.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use crate::with_children;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct GuardedPushdown(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for GuardedPushdown {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let guarded = plan.transform_up(add_stops)?;
        let pushed = self.0.optimize(guarded.data, options)?;
        let remove = |node: Plan| match node.downcast_ref() {
            Some(Stop(input)) => Ok(Transformed::yes(Arc::clone(input))),
            None => Ok(Transformed::no(node)),
        };
        if guarded.transformed { pushed.transform_up(remove).data() } else { Ok(pushed) }
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }
}

fn add_stops(node: Plan) -> Result<Transformed<Plan>> {
    let joins_floats = node.downcast_ref::<HashJoinExec>().is_some_and(|join| {
        let mut kinds = join.on().iter().flat_map(|(key, _)| key.data_type(&join.left().schema()));
        kinds.any(|kind| kind.is_floating())
    });
    let needs_stop = |input: &Plan| {
        let (schema, mut names) = (input.schema(), HashSet::new());
        joins_floats
            || input.fetch().is_some()
            || !schema.fields().iter().all(|field| names.insert(field.name()))
    };
    if !node.children().into_iter().any(needs_stop) {
        return Ok(Transformed::no(node));
    }
    let inputs = node.children().into_iter().cloned();
    let inputs = inputs.map(|input| if needs_stop(&input) { Arc::new(Stop(input)) } else { input }).collect();
    with_children(node, inputs).map(Transformed::yes)
}

#[derive(Debug)]
struct Stop(Plan);

impl ExecutionPlan for Stop {
    fn name(&self) -> &str {
        "Stop"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.0]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self(children.remove(0))))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a stop is gone before its plan runs")
    }
}

impl DisplayAs for Stop {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
