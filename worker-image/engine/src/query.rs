//! From a logical plan to a placed physical one.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions};

use crate::extensions::{misresolved_function, name_shadowed_functions};
use crate::optimizer::ReadAgain;
use crate::placement::{Facts, decide};
use crate::plugins::apply_rules;
use crate::repairs::{after_optimizer, stop_early_only_unordered, without_internal_zone};
use crate::row_filter::hides_rows;
use crate::storage::{Paths, Reach};
use crate::{Crew, Placement, QcOptions, SessionSpec, Workers};

/// A query with its plan for one process.
pub struct Query {
    pub state: SessionState,
    /// Its paths include the tables that the plan reads.
    pub spec: SessionSpec,
    /// As the SQL says it.
    pub logical: LogicalPlan,
    pub optimized: LogicalPlan,
    pub local: Arc<dyn ExecutionPlan>,
    /// False if it reads a table of which its user may not see every row: what a scan counts would tell of them.
    pub may_count: bool,
}

/// What a query's rows are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Result,
    /// Those of `COPY`.
    Files,
    /// Those of `CREATE TABLE`, which later statements read.
    Table,
}

/// The plan that runs, and where.
pub(crate) struct Placed {
    pub placement: Placement,
    pub crew: Option<Box<dyn Crew>>,
    pub plan: Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
    pub may_count: bool,
}

impl Query {
    pub(crate) async fn plan(
        mut state: SessionState,
        spec: &SessionSpec,
        logical: LogicalPlan,
        purpose: Purpose,
    ) -> Result<Self> {
        if QcOptions::of(state.config_options()).preserve_insertion_order {
            let execution = &mut state.config_mut().options_mut().execution;
            execution.target_partitions = 1;
            // Under a LIMIT, a scan keeps whichever files' statistics arrive first.
            execution.collect_statistics = false;
        }
        let analyzed = analyze(logical.clone(), &state, purpose)?;
        let optimized = state.optimizer().optimize(analyzed, &state, |_, _| {})?;
        let optimized = name_shadowed_functions(optimized, &state)?;
        let optimized = after_optimizer(optimized, &state)?;
        let local = state.query_planner().create_physical_plan(&optimized, &state).await?;
        let local = stop_early_only_unordered(apply_rules(local, &state, purpose)?)?;
        let spec = SessionSpec { paths: Reach::of(&state).paths().map(Paths::for_workers), ..spec.clone() };
        Ok(Self { state, spec, may_count: !hides_rows(&logical)?, logical, optimized, local })
    }

    pub(crate) async fn place(&self, workers: Option<&dyn Workers>) -> Result<Placed> {
        let options = self.state.config_options();
        let qc = QcOptions::of(options);
        let mut facts = Facts {
            distribution: qc.distribution,
            workers_configured: workers.is_some_and(Workers::are_configured),
            preserve_insertion_order: qc.preserve_insertion_order,
            scan_bytes: scan_bytes(&self.local),
            min_scan_bytes: workers.map_or(0, |workers| workers.min_scan_bytes(options)),
            obstacle: None,
        };
        if let (None, Some(workers)) = (decide(&facts)?, workers) {
            let proposal = match misresolved_function(&self.optimized, &self.state)? {
                Some(name) => Err(format!("workers cannot find this query's function {name} by its name")),
                None => workers.propose(self).await?,
            };
            match proposal {
                Ok(crate::Candidate { crew, plan, context, stages, workers }) => {
                    return Ok(Placed {
                        placement: Placement::Distributed { stages, workers },
                        crew: Some(crew),
                        plan,
                        context,
                        may_count: self.may_count,
                    });
                }
                Err(obstacle) => facts.obstacle = Some(obstacle),
            }
        }
        let placement = Placement::Local(decide(&facts)?.expect("something kept the query local"));
        Ok(Placed {
            placement,
            crew: None,
            plan: Arc::clone(&self.local),
            context: self.state.task_ctx(),
            may_count: self.may_count,
        })
    }
}

/// The plan with the types that its rows will have.
pub(crate) fn analyze(plan: LogicalPlan, state: &SessionState, purpose: Purpose) -> Result<LogicalPlan> {
    let analyzed = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?;
    if purpose == Purpose::Table { Ok(analyzed) } else { without_internal_zone(analyzed) }
}

pub fn file_scan(plan: &dyn ExecutionPlan) -> Option<&FileScanConfig> {
    plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}

/// The size of the files that the plan reads. A second reading that the optimizer adds does not count.
pub(crate) fn scan_bytes(plan: &Arc<dyn ExecutionPlan>) -> u64 {
    let groups = file_scan(plan.as_ref()).into_iter().flat_map(|scan| &scan.file_groups);
    let files = groups.flat_map(|group| group.files()).filter(|file| file.extension::<ReadAgain>().is_none());
    let own: u64 = files.map(|file| file.effective_size()).sum();
    own + plan.children().into_iter().map(scan_bytes).sum::<u64>()
}

pub fn with_children(
    node: Arc<dyn ExecutionPlan>,
    children: Vec<Arc<dyn ExecutionPlan>>,
) -> Result<Arc<dyn ExecutionPlan>> {
    node.replace_children(children, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute))
}
