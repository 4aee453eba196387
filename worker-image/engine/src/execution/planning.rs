//! The optimizers never yield. So a query is planned on a thread of its own, where it holds up no other, and each
//! rule first asks whether to go on.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, resources_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizerContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::common::error::ErrorKind;
use crate::common::options::QcOptions;
use crate::io::storage::blocking;
use crate::memory::QueryMemory;

/// Planning that has taken less is not what has filled the memory.
const BRIEF: Duration = Duration::from_millis(500);

struct Budget {
    /// Closed once nobody waits for the plan.
    wanted: watch::Sender<()>,
    memory: Arc<QueryMemory>,
    limit: Duration,
    /// Waiting for a store or a catalog does not count.
    spent: Duration,
    resumed_at: Instant,
}

thread_local! {
    static BUDGET: RefCell<Option<Budget>> = const { RefCell::new(None) };
}

pub(super) fn within_budget<T: Send + 'static, Planning: Future<Output = Result<T>> + Send + 'static>(
    config: &SessionConfig,
    planning: Planning,
) -> impl Future<Output = Result<T>> + use<T, Planning> {
    let (wanted, waiting) = watch::channel(());
    let mut budget = Some(Budget {
        wanted: wanted.clone(),
        memory: QueryMemory::of(config),
        limit: Duration::from_secs(QcOptions::of(config.options()).max_planning_seconds),
        spent: Duration::ZERO,
        resumed_at: Instant::now(),
    });
    let planning = Box::pin(planning);
    async move {
        let _while_waiting = waiting;
        blocking(move || {
            let mut planning = pin!(planning);
            let timed = std::future::poll_fn(|context| {
                BUDGET.set(budget.take().map(|budget| Budget { resumed_at: Instant::now(), ..budget }));
                let _even_on_a_panic = PutBack(&mut budget);
                planning.as_mut().poll(context)
            });
            Handle::current().block_on(async {
                tokio::select! {
                    planned = timed => planned,
                    () = wanted.closed() => Err(abandoned()),
                }
            })
        })
        .await
    }
}

struct PutBack<'a>(&'a mut Option<Budget>);

impl Drop for PutBack<'_> {
    fn drop(&mut self) {
        *self.0 = BUDGET
            .take()
            .map(|budget| Budget { spent: budget.spent + budget.resumed_at.elapsed(), ..budget });
    }
}

fn abandoned() -> datafusion::error::DataFusionError {
    ErrorKind::Cancelled.error("nobody waits for this plan").into()
}

fn check() -> Result<()> {
    BUDGET.with_borrow(|budget| {
        let Some(budget) = budget else { return Ok(()) };
        let spent = budget.spent + budget.resumed_at.elapsed();
        if budget.wanted.is_closed() {
            Err(abandoned())
        } else if spent >= budget.limit {
            let why =
                format!("planning took more than {} s (qc.max_planning_seconds)", budget.limit.as_secs());
            Err(ErrorKind::TimedOut.error(why).into())
        } else if spent > BRIEF && budget.memory.is_process_full() {
            resources_err!("the process ran out of memory while it planned this query")
        } else {
            Ok(())
        }
    })
}

pub(super) fn check_before_each_rule(builder: &mut SessionStateBuilder) {
    for rule in builder.optimizer().iter_mut().flat_map(|optimizer| &mut optimizer.rules) {
        *rule = Arc::new(Checked(Arc::clone(rule)));
    }
    for rule in builder.physical_optimizers().iter_mut().flat_map(|optimizer| &mut optimizer.rules) {
        *rule = Arc::new(Checked(Arc::clone(rule)));
    }
}

#[derive(Debug)]
struct Checked<Rule: ?Sized>(Arc<Rule>);

impl OptimizerRule for Checked<dyn OptimizerRule + Send + Sync> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        check().and_then(|()| self.0.rewrite(plan, config))
    }
}

impl PhysicalOptimizerRule for Checked<dyn PhysicalOptimizerRule + Send + Sync> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        check().and_then(|()| self.0.optimize(plan, options))
    }

    fn optimize_with_context(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        context: &dyn PhysicalOptimizerContext,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        check().and_then(|()| self.0.optimize_with_context(plan, context))
    }
}
