//! DataFusion pushes a filter into places where it drops rows that belong in the answer:
//!
//! - onto the first of two columns that have the same name, whichever was meant;
//! - below a limit that has already moved into a scan;
//! - from a join on floats, whose filter tells 0.0 from -0.0 where the join does not.
//!
//! It also pushes a projection below a sort-merge join, whose condition then reads other columns.
//!
//! So while those rules run, a node that lets nothing past stands in each such place.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::projection_pushdown::ProjectionPushdown;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

use crate::with_children;

type Plan = Arc<dyn ExecutionPlan>;
type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;
/// Whether a node and one of its inputs need a stop between them.
type NeedsStop = fn(&Plan, &Plan) -> bool;

/// Any other rule comes back as it is.
pub(crate) fn guard_pushdown(rule: Rule) -> Rule {
    let needs_stop: NeedsStop = match rule.name() {
        name if name.starts_with(FilterPushdown::new().name()) => misplaces_filters,
        name if name == ProjectionPushdown::new().name() => |_, input| input.is::<SortMergeJoinExec>(),
        _ => return rule,
    };
    Arc::new(Guarded { rule, needs_stop })
}

#[derive(Debug)]
struct Guarded {
    rule: Rule,
    needs_stop: NeedsStop,
}

impl PhysicalOptimizerRule for Guarded {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let guarded = plan.transform_up(|node| add_stops(node, self.needs_stop))?;
        let pushed = self.rule.optimize(guarded.data, options)?;
        let remove = |node: Plan| match node.downcast_ref() {
            Some(Stop(input)) => Ok(Transformed::yes(Arc::clone(input))),
            None => Ok(Transformed::no(node)),
        };
        if guarded.transformed { pushed.transform_up(remove).data() } else { Ok(pushed) }
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }
}

fn misplaces_filters(node: &Plan, input: &Plan) -> bool {
    let joins_floats = node.downcast_ref::<HashJoinExec>().is_some_and(|join| {
        let mut kinds = join.on().iter().flat_map(|(key, _)| key.data_type(&join.left().schema()));
        kinds.any(|kind| kind.is_floating())
    });
    let (schema, mut names) = (input.schema(), HashSet::new());
    joins_floats || input.fetch().is_some() || !schema.fields().iter().all(|field| names.insert(field.name()))
}

fn add_stops(node: Plan, needs_stop: NeedsStop) -> Result<Transformed<Plan>> {
    let needs_stop = |input: &Plan| needs_stop(&node, input);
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
