//! Whether a stage is still the same once a worker has decoded it. The encoding drops things silently.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion_distributed::{DistributedCodec, DistributedLeafExec, NetworkBoundaryExt};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_proto_converter, physical_plan_to_bytes_with_proto_converter,
};
use datafusion_proto::physical_plan::DeduplicatingProtoConverter;
use querycluster_engine::message;

use super::subqueries::Subqueries;
use super::{Plan, windows};

const MAX_CAUSE_BYTES: usize = 160;

pub fn check(stage: &Plan, subqueries: &Subqueries, context: &TaskContext) -> Result<()> {
    let as_first_task = |node: Plan| match node.downcast_ref::<DistributedLeafExec>() {
        Some(leaf) => Ok(Transformed::yes(Arc::clone(&leaf.variants()[0]))),
        None => Ok(Transformed::no(node)),
    };
    let task = subqueries.bind(without_inputs(stage)?.transform_down(as_first_task).data()?)?;
    let codec = DistributedCodec::new_combined_with_user(context.session_config());
    let converter = DeduplicatingProtoConverter::default;
    let decoded = physical_plan_to_bytes_with_proto_converter(Arc::clone(&task), &codec, &converter())
        .and_then(|bytes| {
            physical_plan_from_bytes_with_proto_converter(&bytes, context, &codec, &converter())
        })
        .map_err(|error| {
            let cause = message(&error);
            plan_datafusion_err!(
                "a stage cannot be sent to a worker ({})",
                &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)]
            )
        })?;
    compare(&task, &decoded)
}

/// A task is sent without the stages that feed it.
fn without_inputs(stage: &Plan) -> Result<Plan> {
    let empty = |node: Plan| {
        if !node.is_network_boundary() {
            return Ok(Transformed::no(node));
        }
        let input = node.children()[0];
        let partitions = input.output_partitioning().partition_count();
        let empty =
            datafusion::physical_plan::empty::EmptyExec::new(input.schema()).with_partitions(partitions);
        super::with_children(node, vec![Arc::new(empty)]).map(Transformed::yes)
    };
    Arc::clone(stage).transform_down(empty).data()
}

fn compare(sent: &Plan, received: &Plan) -> Result<()> {
    let outline = |node: &Plan| {
        let types: Vec<_> = node.schema().fields().iter().map(|field| field.data_type().clone()).collect();
        let skip = node.downcast_ref::<GlobalLimitExec>().map(GlobalLimitExec::skip);
        // An aggregate keeps the order of its input only if it knows of that order.
        let keeps_order =
            node.is::<AggregateExec>() && sent.output_ordering().and(node.output_ordering()).is_some();
        let partitions = node.output_partitioning().partition_count();
        (node.name().to_owned(), node.children().len(), types, partitions, node.fetch(), skip, keeps_order)
    };
    if outline(sent) != outline(received) || windows::check_order(received).is_err() {
        return plan_err!("{} changes when it is sent to a worker", sent.name());
    }
    let children =
        sent.children().into_iter().zip(received.children()).filter(|_| !sent.is_network_boundary());
    children.into_iter().try_for_each(|(sent, received)| compare(sent, received))
}
