//! Whether a candidate gives what one process would. The engine checks none of this, and whatever
//! is not known to be safe is refused.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::physical_plan::{CsvSource, FileScanConfig, ParquetSource};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion_distributed::{DistributedCodec, DistributedLeafExec, NetworkBoundaryExt, NetworkShuffleExec};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_proto_converter, physical_plan_to_bytes_with_proto_converter,
};
use datafusion_proto::physical_plan::DeduplicatingProtoConverter;
use querycluster_engine::{file_scan, message};

type Plan = Arc<dyn ExecutionPlan>;

/// Nodes whose partitions are independent, so that it makes no difference which task has which.
const SAFE_AS_MANY_TASKS: [&str; 23] = [
    "AggregateExec",
    "BoundedWindowAggExec",
    "BroadcastExec",
    "BufferExec",
    "CoalescePartitionsExec",
    "CooperativeExec",
    "CrossJoinExec",
    "DistributedLeafExec",
    "FilterExec",
    "HashJoinExec",
    "InterleaveExec",
    "LocalLimitExec",
    "NestedLoopJoinExec",
    "NetworkBroadcastExec",
    "NetworkShuffleExec",
    "ProjectionExec",
    "RepartitionExec",
    "SortExec",
    "SortExec(TopK)",
    "SortMergeJoinExec",
    "UnionExec",
    "UnnestExec",
    "WindowAggExec",
];

pub(super) fn check(plan: &Plan, context: &TaskContext) -> Result<()> {
    check_node(plan, 1, context)
}

/// `tasks` is how many the node's stage has.
fn check_node(node: &Plan, tasks: usize, context: &TaskContext) -> Result<()> {
    if tasks > 1 && !SAFE_AS_MANY_TASKS.contains(&node.name()) {
        return plan_err!("{} is not known to be safe as several tasks", node.name());
    }
    let leaf = node.downcast_ref::<DistributedLeafExec>().map_or(node, DistributedLeafExec::original);
    if let Some(scan) = file_scan(leaf.as_ref()) {
        check_scan(scan, tasks)?;
    }
    let Some(boundary) = node.as_network_boundary() else {
        return node.children().into_iter().try_for_each(|child| check_node(child, tasks, context));
    };
    if node.is::<NetworkShuffleExec>() && node.output_ordering().is_some() {
        return plan_err!("a shuffle would lose the order of its rows");
    }
    let stage = boundary.input_stage();
    let input = stage.local_plan().expect("no task has been sent yet");
    check_node(input, stage.task_count(), context)?;
    round_trip(input, context)
}

/// The encoding of a scan leaves out some of its options without a word.
fn check_scan(scan: &FileScanConfig, tasks: usize) -> Result<()> {
    if tasks > 1 && scan.output_partitioning.is_some() {
        return plan_err!("a scan's declared partitioning does not hold across tasks");
    }
    let source = scan.file_source();
    if source.is::<ParquetSource>() {
        return Ok(());
    }
    let plain = match source.downcast_ref::<CsvSource>() {
        Some(csv) => csv.terminator().is_none() && !csv.newlines_in_values(),
        None => source.file_type() == "json",
    };
    if plain && !scan.file_compression_type.is_compressed() {
        return Ok(());
    }
    plan_err!("workers cannot read {} files with these options", source.file_type())
}

fn round_trip(stage: &Plan, context: &TaskContext) -> Result<()> {
    let as_first_task = |node: Plan| match node.downcast_ref::<DistributedLeafExec>() {
        Some(leaf) => Ok(Transformed::yes(Arc::clone(&leaf.variants()[0]))),
        None => Ok(Transformed::no(node)),
    };
    let task = Arc::clone(stage).transform_down(as_first_task).data()?;
    let codec = DistributedCodec::new_combined_with_user(context.session_config());
    let converter = DeduplicatingProtoConverter::default;
    let decoded = physical_plan_to_bytes_with_proto_converter(Arc::clone(&task), &codec, &converter())
        .and_then(|bytes| {
            physical_plan_from_bytes_with_proto_converter(&bytes, context, &codec, &converter())
        });
    match decoded {
        Ok(decoded)
            if decoded.output_partitioning().partition_count()
                == task.output_partitioning().partition_count() =>
        {
            Ok(())
        }
        Ok(_) => plan_err!("a stage changes when it is sent to a worker"),
        Err(error) => {
            let cause = message(&error);
            plan_err!("a stage cannot be sent to a worker ({})", &cause[..cause.floor_char_boundary(160)])
        }
    }
}
