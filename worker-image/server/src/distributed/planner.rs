//! Making a plan for the workers out of the local one, which is left as it is.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DesiredTaskCountEvent, DistributedConfig, DistributedExec, DistributedExt, DistributedLeafExec,
    NetworkBoundary, NetworkBoundaryExt, NetworkCoalesceExec, SessionStateBuilderExt, Stage,
};
use futures::FutureExt;
use futures::future::BoxFuture;
use querycluster_engine::{Distribution, QcOptions, Query, WriteExec, file_scan, message, unsendable};
use uuid::Uuid;

use super::repairs::subqueries::Subqueries;
use super::repairs::{rewrites, safety, windows};
use super::widths::{Limits, Widths};
use super::{Plan, scans, with_children};

/// Distributes one query. datafusion-distributed sees each subquery as a separate query.
pub(super) struct Planner<'a> {
    query: &'a Query,
    state: SessionState,
    context: Arc<TaskContext>,
    limits: Limits<'a>,
    /// Of the plan that is being cut into stages.
    widths: Arc<Mutex<Widths>>,
    /// Whether any stage has fewer tasks than its files call for.
    pub is_narrowed: bool,
    /// The number of tasks of each stage so far.
    pub task_counts: Vec<usize>,
    /// What the tasks need, by datafusion-distributed's query id.
    pub subqueries: HashMap<Uuid, Subqueries>,
}

impl<'a> Planner<'a> {
    /// datafusion-distributed's planner changes the options that it is given, so it gets a copy.
    pub fn new(query: &'a Query, mut config: SessionConfig, workers: usize) -> Result<Self> {
        let always = QcOptions::of(config.options()).distribution == Distribution::Always;
        let options = DistributedConfig::from_config_options_mut(config.options_mut())?;
        if options.dynamic_task_count || options.children_isolator_unions || !options.collect_metrics {
            return plan_err!(
                "distributed.dynamic_task_count and children_isolator_unions must be false, and collect_metrics true"
            );
        }
        if options.max_tasks_per_stage == 0 {
            options.max_tasks_per_stage = workers;
        }
        let bytes_per_task = if always { 1 } else { options.file_scan_config_bytes_per_partition.max(1) };
        let (workers, widths) = (options.max_tasks_per_stage, Arc::<Mutex<Widths>>::default());
        let current = Arc::clone(&widths);
        config.set_distributed_desired_task_count_handler(move |event: DesiredTaskCountEvent| {
            let most = current.lock().expect("no panic while locked").most_tasks(event.plan);
            scans::task_count(event.plan, bytes_per_task, most).map(Ok)
        });
        config.set_distributed_scale_up_leaf_node_handler(scans::share);
        let builder = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(Arc::clone(query.state.runtime_env()));
        let state = builder.with_distributed_planner().build();
        let context = Arc::new(TaskContext::from(&query.state).with_session_config(state.config().clone()));
        let limits = Limits { options: QcOptions::of(query.state.config_options()), workers, bytes_per_task };
        Ok(Self {
            query,
            state,
            context,
            limits,
            widths,
            is_narrowed: false,
            task_counts: Vec::new(),
            subqueries: HashMap::new(),
        })
    }

    pub fn config(&self) -> &SessionConfig {
        self.state.config()
    }

    /// An error says why the query cannot be distributed.
    pub async fn plan(&mut self) -> Result<Plan> {
        let plan = rewrites::read_catalog_tables(Arc::clone(&self.query.local), &self.context).await?;
        let plan = self.with_subqueries(rewrites::for_encoding(plan)?).await?;
        match unsendable::first_in(&plan) {
            Some(why) if self.task_counts.is_empty() => plan_err!("{why}"),
            _ => Ok(plan),
        }
    }

    fn with_subqueries(&mut self, plan: Plan) -> BoxFuture<'_, Result<Plan>> {
        async move {
            let (mut subqueries, rest) = Subqueries::take_from(plan)?;
            for link in &mut subqueries.links {
                link.plan = self.with_subqueries(Arc::clone(&link.plan)).await?;
            }
            let rest = match unsendable::first_in(&rest) {
                Some(why) => {
                    self.below_unsendable(windows::add_explicit_sorts(rest)?, why, &subqueries).await?
                }
                None => self.distribute(rest, &subqueries).await?,
            };
            Ok(subqueries.before(rest))
        }
        .boxed()
    }

    /// An unsendable node stays on the coordinator with all that is above it. That gains only if
    /// every file is read by workers.
    fn below_unsendable<'b>(
        &'b mut self,
        node: Plan,
        why: &'static str,
        subqueries: &'b Subqueries,
    ) -> BoxFuture<'b, Result<Plan>> {
        async move {
            let reads_files = |plan: &Plan| plan.exists(|node| Ok(file_scan(node.as_ref()).is_some()));
            if !reads_files(&node)? {
                return Ok(node);
            }
            // Workers give back one partition, so the cut is where the plan counts on no more.
            if unsendable::first_in(&node).is_none() {
                if node.output_partitioning().partition_count() == 1 {
                    return self.distribute(node, subqueries).await;
                }
                if node.downcast_ref::<RepartitionExec>().is_some_and(|exec| !exec.preserve_order()) {
                    let input = self.distribute(as_one_partition(Arc::clone(node.children()[0])), subqueries);
                    return with_children(node, vec![input.await?]);
                }
            }
            // A stage runs once, and a recursive step again and again.
            let step = node.downcast_ref::<RecursiveQueryExec>().map(RecursiveQueryExec::recursive_term);
            if node.children().is_empty() || step.map_or(Ok(false), reads_files)? {
                return plan_err!("{why}, and this one reads files there");
            }
            let mut children = Vec::new();
            for child in node.children() {
                children.push(self.below_unsendable(Arc::clone(child), why, subqueries).await?);
            }
            let node = with_children(node, children)?;
            windows::check_order(&node).map(|()| node)
        }
        .boxed()
    }

    /// Stages on many workers if that is valid; else all of it on one.
    async fn distribute(&mut self, plan: Plan, subqueries: &Subqueries) -> Result<Plan> {
        let staged = self.in_stages(Arc::clone(&plan)).await;
        let checked = |plan: Plan| safety::check(&plan, subqueries, &self.context).map(|()| plan);
        let head = match staged.and_then(checked) {
            Ok(head) => head,
            Err(why) => {
                tracing::debug!(cause = message(&why), "trying the whole plan on one worker");
                checked(on_one_worker(plan)?)?
            }
        };
        for stage in stages(&head)? {
            self.task_counts.push(stage.task_count());
            self.subqueries.insert(stage.query_id(), subqueries.clone());
        }
        // datafusion-distributed's display leaves out a stage that nothing stands above.
        let head = if head.is_network_boundary() { Arc::new(CooperativeExec::new(head)) } else { head };
        Ok(Arc::new(DistributedExec::new(head).with_metrics_collection(true)))
    }

    async fn in_stages(&mut self, plan: Plan) -> Result<Plan> {
        let planned = Arc::new(Planned(rewrites::for_stages(plan)?));
        let widths = Widths::of(&planned.0, &self.limits);
        self.is_narrowed |= widths.narrows_any();
        *self.widths.lock().expect("no panic while locked") = widths;
        let distributed =
            SessionStateBuilder::new().with_query_planner(planned).with_distributed_planner().build();
        let plan =
            distributed.query_planner().create_physical_plan(&self.query.optimized, &self.state).await?;
        if !plan.is::<DistributedExec>() {
            return plan_err!("it has only one stage");
        }
        // datafusion-distributed leaves to the coordinator whatever has one task, scans and writes included.
        let head = Arc::clone(plan.children()[0]);
        if needs_worker(&head) { on_one_worker(head) } else { Ok(head) }
    }
}

fn needs_worker(node: &Plan) -> bool {
    node.is::<DistributedLeafExec>()
        || node.is::<WriteExec>()
        || (!node.is_network_boundary() && node.children().into_iter().any(needs_worker))
}

fn as_one_partition(plan: Plan) -> Plan {
    match plan.output_partitioning().partition_count() {
        1 => plan,
        _ => Arc::new(CoalescePartitionsExec::new(plan)),
    }
}

fn on_one_worker(plan: Plan) -> Result<Plan> {
    let plan = as_one_partition(plan);
    let earlier = stages(&plan)?;
    let boundary = NetworkCoalesceExec::try_new(plan, 1, 1)?;
    let mut stage = boundary.input_stage().clone();
    if let Stage::Local(stage) = &mut stage {
        // The constructor gives every query the same id.
        stage.query_id = earlier.first().map_or_else(Uuid::new_v4, Stage::query_id);
        stage.num = earlier.len() + 1;
    }
    Ok(boundary.with_input_stage(stage)?)
}

fn stages(plan: &Plan) -> Result<Vec<Stage>> {
    let mut stages = Vec::new();
    plan.apply(|node| {
        stages.extend(node.as_network_boundary().map(|boundary| boundary.input_stage().clone()));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(stages)
}

/// Hands the distributed planner a plan that is already made.
#[derive(Debug)]
struct Planned(Plan);

#[async_trait]
impl QueryPlanner for Planned {
    async fn create_physical_plan(&self, _: &LogicalPlan, _: &dyn Session) -> Result<Plan> {
        Ok(Arc::clone(&self.0))
    }
}
