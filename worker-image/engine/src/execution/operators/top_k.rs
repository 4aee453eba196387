//! A sort with a limit keeps its rows in a heap, which cannot spill. So with a limit that might not fit, all the rows
//! are sorted.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::limit::LimitStream;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;

use super::stand_in::{Rewired, stand_in};
use super::{Plan, Reader};

const FEW_ROWS: usize = 10_000;
/// The heap keeps whole batches for a few of their rows.
const ROW_BYTES: usize = 1024;

pub(super) fn spilling_if_large(node: Plan, reader: Reader) -> Result<Plan> {
    let Some((sort, fetch)) =
        node.downcast_ref::<SortExec>().zip(node.fetch().filter(|fetch| *fetch > FEW_ROWS))
    else {
        return Ok(node);
    };
    let input = Arc::clone(sort.input());
    let whole = SortExec::new(sort.expr().clone(), Arc::clone(&input));
    let whole =
        Rewired::new(&(Arc::new(whole.with_preserve_partitioning(sort.preserve_partitioning())) as _))?;
    let heap_bytes = fetch.saturating_mul(ROW_BYTES * node.output_partitioning().partition_count());
    stand_in(Arc::clone(&node), (spilling_if_large, reader), move |part| {
        if !matches!(part.context.memory_pool().memory_limit(), MemoryLimit::Finite(pool) if heap_bytes > pool)
        {
            return part.execute(&node);
        }
        whole.give(0, part.partition, part.execute(&input)?);
        let sorted = Box::pin(RecordBatchStreamAdapter::new(node.schema(), whole.execute(&part)?));
        let not_shown = BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), part.partition);
        Ok(LimitStream::new(sorted, 0, Some(fetch), not_shown).boxed())
    })
}
