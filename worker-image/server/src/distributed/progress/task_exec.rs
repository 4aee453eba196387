//! The top node of a task. It shows as the node that it runs, whose metrics it adds the task's usage to.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Instant;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::memory_pool::{MemoryPool, PeakRecordingPool};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, stream};

use super::meter::Meter;
use super::reading::Usage;
use crate::distributed::Plan;

#[derive(Debug)]
pub(in crate::distributed) struct TaskExec {
    body: Plan,
    meter: Arc<Meter>,
    run: Arc<Mutex<Run>>,
}

#[derive(Debug, Default)]
struct Run {
    /// The session's, once a partition has begun.
    pool: Option<Arc<dyn MemoryPool>>,
    peak_memory_bytes: usize,
    ended_partitions: usize,
    last_end: Option<Instant>,
}

/// A partition has ended when this is dropped.
struct Partition(Arc<Mutex<Run>>);

impl Drop for Partition {
    fn drop(&mut self) {
        let mut run = locked(&self.0);
        (run.ended_partitions, run.last_end) = (run.ended_partitions + 1, Some(Instant::now()));
    }
}

fn locked(run: &Mutex<Run>) -> MutexGuard<'_, Run> {
    run.lock().expect("no panic while locked")
}

impl Run {
    /// The pool tells only its peak, which a reset sets to what it holds now.
    fn memory_bytes(&mut self) -> usize {
        let Some(pool) = self.pool.as_deref().and_then(PeakRecordingPool::from_pool) else { return 0 };
        self.peak_memory_bytes = self.peak_memory_bytes.max(pool.peak_reserved());
        pool.reset_peak();
        pool.peak_reserved()
    }
}

impl TaskExec {
    pub fn around(body: Plan) -> Plan {
        Arc::new(Self { body, meter: Meter::new(), run: Arc::default() })
    }

    fn usage(&self) -> Usage {
        let mut run = locked(&self.run);
        let has_ended = run.ended_partitions >= self.properties().partitioning.partition_count();
        Usage {
            cpu: self.meter.cpu(),
            computing: self.meter.computing(),
            memory_bytes: run.memory_bytes(),
            peak_memory_bytes: run.peak_memory_bytes,
            ended_ago: run.last_end.filter(|_| has_ended).map(|end| end.elapsed()),
        }
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        self.body.name()
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(self.body.as_ref())
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.body.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.body.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.body.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        internal_err!("a plan that is ready to run cannot be rewritten")
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        locked(&self.run).pool.get_or_insert_with(|| {
            // On the coordinator, the peak so far is an earlier statement's.
            PeakRecordingPool::from_pool(context.memory_pool().as_ref()).inspect(|pool| pool.reset_peak());
            Arc::clone(context.memory_pool())
        });
        let (meter, mut open) = (Arc::clone(&self.meter), Some(Partition(Arc::clone(&self.run))));
        let mut rows = meter.run(|| self.body.execute(partition, context))?;
        let rows = stream::poll_fn(move |context| {
            let next = meter.run(|| rows.poll_next_unpin(context));
            open.take_if(|_| matches!(next, Poll::Ready(None)));
            next
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let mut metrics = self.body.metrics().unwrap_or_default();
        self.usage().add_to(&mut metrics);
        Some(metrics)
    }
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.body.fmt_as(format, f)
    }
}
