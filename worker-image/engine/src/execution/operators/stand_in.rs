//! A node that runs in place of another. The coordinator matches a task's metrics to its nodes by their order, so it
//! shows as that other node, and adds none.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, internal_datafusion_err, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::work_table::WorkTableExec;
use datafusion::physical_plan::{
    ChildStats, ChildrenPropertiesMode, DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties,
    ReplaceChildrenOptions, StatisticsArgs, replace_children_if_necessary,
};
use futures::StreamExt;

use super::{Plan, Reader, Rows};
use crate::common::options::QcOptions;

/// One partition of a node, about to run.
#[derive(Clone)]
pub(super) struct Part {
    pub partition: usize,
    pub context: Arc<TaskContext>,
    /// If any is added, these are shown instead of the other node's.
    pub metrics: ExecutionPlanMetricsSet,
}

impl Part {
    pub fn execute(&self, plan: &Plan) -> Result<Rows> {
        Ok(plan.execute(self.partition, Arc::clone(&self.context))?.boxed())
    }

    pub fn batch_size(&self) -> usize {
        self.context.session_config().batch_size()
    }

    /// A program that embeds the engine may run a plan in a session without our settings.
    pub fn is_on(&self, setting: fn(&QcOptions) -> bool) -> bool {
        self.context.session_config().options().extensions.get().is_some_and(setting)
    }

    /// For a plan that runs in place of the node that is shown, whose metrics then count as that node's.
    pub fn execute_instead(&self, plan: &Plan) -> Result<Rows> {
        let (rows, metrics) = (self.execute(plan)?, plan.metrics().unwrap_or_default());
        let own = metrics.iter().filter(|metric| metric.partition() == Some(self.partition));
        own.for_each(|metric| self.metrics.register(Arc::clone(metric)));
        Ok(rows)
    }

    /// Runs a node with one input on other rows.
    pub fn execute_on(&self, node: &Plan, rows: Rows) -> Result<Rows> {
        let rewired = Rewired::new(node)?;
        rewired.give(0, self.partition, rows);
        rewired.execute(self)
    }
}

/// Makes the stand-in of a node. It is called again when the plan is rewritten, as for each step of a recursion.
pub(super) type Make = fn(Plan, Reader) -> Result<Plan>;

struct StandIn {
    shows: Plan,
    make: Make,
    reader: Reader,
    run: Box<dyn Fn(Part) -> Result<Rows> + Send + Sync>,
    metrics: ExecutionPlanMetricsSet,
}

pub(super) fn stand_in(
    shows: Plan,
    (make, reader): (Make, Reader),
    run: impl Fn(Part) -> Result<Rows> + Send + Sync + 'static,
) -> Result<Plan> {
    Ok(Arc::new(StandIn { shows, make, reader, run: Box::new(run), metrics: Default::default() }))
}

/// The change is lost if the plan is rewritten.
pub(super) fn with_inputs_changed(
    node: Plan,
    change: impl Fn(Rows, &Part) -> Rows + Clone + Send + Sync + 'static,
) -> Result<Plan> {
    let changed = |input: &Plan| {
        let (input, change) = (Arc::clone(input), change.clone());
        // A recursion must find its work table.
        if input.is::<WorkTableExec>() {
            return Ok(input);
        }
        stand_in(Arc::clone(&input), (|node, _| Ok(node), Reader::Streams), move |part| {
            Ok(change(part.execute(&input)?, &part))
        })
    };
    let inputs = node.children().into_iter().map(changed).collect::<Result<_>>()?;
    replace_children_if_necessary(node, inputs)
}

/// A copy of a node that reads the streams that it is given, in place of its inputs.
pub(super) struct Rewired {
    plan: Plan,
    given: Arc<Mutex<HashMap<(usize, usize), Rows>>>,
}

impl Rewired {
    pub fn new(node: &Plan) -> Result<Self> {
        let given = Arc::new(Mutex::new(HashMap::new()));
        let input = |(position, input): (usize, &Plan)| {
            let given = Arc::clone(&given);
            let never: Make = |_, _| internal_err!("a running node cannot be rewritten");
            stand_in(Arc::clone(input), (never, Reader::Streams), move |part| {
                let rows = given.lock().expect("no panic while locked").remove(&(position, part.partition));
                rows.ok_or_else(|| internal_datafusion_err!("an input was read a second time"))
            })
        };
        let inputs = node.children().into_iter().enumerate().map(input).collect::<Result<_>>()?;
        let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep);
        Ok(Self { plan: Arc::clone(node).replace_children(inputs, options)?, given })
    }

    pub fn give(&self, position: usize, partition: usize, rows: Rows) {
        self.given.lock().expect("no panic while locked").insert((position, partition), rows);
    }

    pub fn execute(&self, part: &Part) -> Result<Rows> {
        part.execute_instead(&self.plan)
    }
}

impl ExecutionPlan for StandIn {
    fn name(&self) -> &str {
        self.shows.name()
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(self.shows.as_ref())
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.shows.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.shows.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.shows.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        (self.make)(replace_children_if_necessary(Arc::clone(&self.shows), children)?, self.reader)
    }

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        (self.make)(Arc::clone(&self.shows).reset_state()?, self.reader)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let rows = (self.run)(Part { partition, context, metrics: self.metrics.clone() })?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
            .filter(|own| own.iter().next().is_some())
            .or_else(|| self.shows.metrics())
    }

    fn fetch(&self) -> Option<usize> {
        self.shows.fetch()
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.shows.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.shows.statistics_from_inputs(inputs, args)
    }
}

impl DisplayAs for StandIn {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.shows.fmt_as(format, f)
    }
}

impl fmt::Debug for StandIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shows.fmt(f)
    }
}
