//! Making a plan for the workers out of the local one, which is left as it is.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedConfig, DistributedExec, DistributedExt,
    NetworkBoundary, NetworkBoundaryExt, NetworkCoalesceExec, SessionStateBuilderExt, Stage,
};
use querycluster_engine::{Candidate, Distribution, QcOptions, Query, file_scan, message, scan_bytes};

use super::safety;

type Plan = Arc<dyn ExecutionPlan>;

/// Stages on many workers if that is valid; else the whole plan on one; else why neither is.
pub(super) async fn propose(
    query: &Query,
    config: SessionConfig,
    workers: usize,
) -> Result<Candidate, String> {
    let attempt = async {
        let planner = planning_state(query, config, workers)?;
        let context = Arc::new(TaskContext::from(&query.state).with_session_config(planner.config().clone()));
        let checked = |plan: Plan| safety::check(&plan, &context).map(|()| plan);
        let plan = match in_stages(query, &planner).await.and_then(checked) {
            Ok(plan) => plan,
            Err(why) => {
                tracing::debug!("trying the whole plan on one worker: {}", message(&why));
                checked(as_one_task(Arc::clone(&query.local))?)?
            }
        };
        let tasks = task_counts(&plan)?;
        let used = tasks.iter().copied().max().unwrap_or_default().min(workers);
        Ok(Candidate { plan, context, stages: tasks.len(), workers: used })
    };
    attempt.await.map_err(|why| message(&why))
}

/// The distributed planner changes its session's options, so it gets a session of its own.
fn planning_state(query: &Query, mut config: SessionConfig, workers: usize) -> Result<SessionState> {
    let always = QcOptions::of(config.options()).distribution == Distribution::Always;
    let options = DistributedConfig::from_config_options_mut(config.options_mut())?;
    if options.dynamic_task_count {
        return plan_err!("with distributed.dynamic_task_count, stages cannot be checked before they run");
    }
    if options.max_tasks_per_stage == 0 {
        options.max_tasks_per_stage = workers;
    }
    let bytes_per_task = if always { 1 } else { options.file_scan_config_bytes_per_partition.max(1) };
    config.set_distributed_desired_task_count_handler(move |event: DesiredTaskCountEvent| {
        scan_tasks(event.plan, bytes_per_task).map(Ok)
    });
    let builder = SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(Arc::clone(query.state.runtime_env()));
    Ok(builder.with_distributed_planner().build())
}

fn scan_tasks(plan: &Plan, bytes_per_task: usize) -> Option<DesiredTaskCountEventResponse> {
    file_scan(plan.as_ref())?;
    // Above a scan with one partition, DataFusion leaves out the steps that combine partitions.
    Some(match plan.output_partitioning().partition_count() {
        1 => DesiredTaskCountEventResponse::maximum(1),
        _ => DesiredTaskCountEventResponse::desired(
            (scan_bytes(plan) as usize).div_ceil(bytes_per_task).max(1),
        ),
    })
}

async fn in_stages(query: &Query, planner: &SessionState) -> Result<Plan> {
    let input = match query.local.exists(|node| Ok(node.is::<ScalarSubqueryExec>()))? {
        true => with_subqueries_as_joins(query).await?,
        false => Arc::clone(&query.local),
    };
    let distributing =
        SessionStateBuilder::new().with_query_planner(Arc::new(Planned(input))).with_distributed_planner();
    let plan = distributing.build().query_planner().create_physical_plan(&query.optimized, planner).await?;
    if plan.is::<DistributedExec>() { Ok(plan) } else { plan_err!("it has only one stage") }
}

/// A scalar subquery's value is handed over in memory, so it cannot cross to another stage. A join
/// can, but would not notice a second row.
async fn with_subqueries_as_joins(query: &Query) -> Result<Plan> {
    query.optimized.apply_with_subqueries(|node| match node {
        LogicalPlan::Subquery(subquery) if subquery.subquery.max_rows().is_none_or(|rows| rows > 1) => {
            plan_err!("a scalar subquery may return more than one row")
        }
        _ => Ok(TreeNodeRecursion::Continue),
    })?;
    let mut state = query.state.clone();
    state.config_mut().options_mut().optimizer.enable_physical_uncorrelated_scalar_subquery = false;
    Ok(Query::plan(state, Arc::clone(&query.spec), query.logical.clone()).await?.local)
}

fn as_one_task(mut plan: Plan) -> Result<Plan> {
    if plan.output_partitioning().partition_count() != 1 {
        plan = Arc::new(CoalescePartitionsExec::new(plan));
    }
    let boundary = NetworkCoalesceExec::try_new(plan, 1, 1)?;
    let mut stage = boundary.input_stage().clone();
    if let Stage::Local(stage) = &mut stage {
        // The constructor gives every query the same id.
        (stage.query_id, stage.num) = (uuid::Uuid::new_v4(), 1);
    }
    Ok(Arc::new(DistributedExec::new(boundary.with_input_stage(stage)?).with_metrics_collection(true)))
}

/// The number of tasks of each stage that runs on workers.
fn task_counts(plan: &Plan) -> Result<Vec<usize>> {
    let mut counts = Vec::new();
    plan.apply(|node| {
        counts.extend(node.as_network_boundary().map(|boundary| boundary.input_stage().task_count()));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(counts)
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
