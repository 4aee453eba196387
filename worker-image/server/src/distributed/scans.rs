//! Sharing a scan's files among tasks.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::datasource::physical_plan::{FileGroup, FileGroupPartitioner, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion_distributed::{
    DesiredTaskCountEventResponse, DistributedLeafExec, ScaleUpLeafNodeEvent, ScaleUpLeafNodeEventResponse,
};
use querycluster_engine::file_scan;

use super::Plan;

pub(super) fn task_count(
    plan: &Plan,
    bytes_per_task: usize,
    most: Option<usize>,
) -> Option<DesiredTaskCountEventResponse> {
    let scan = file_scan(plan.as_ref())?;
    Some(match (plan.output_partitioning().partition_count(), most) {
        // Above a scan with one partition, DataFusion leaves out the steps that combine partitions.
        (1, _) => DesiredTaskCountEventResponse::maximum(1),
        (_, Some(most)) => DesiredTaskCountEventResponse::maximum(most),
        (_, None) => DesiredTaskCountEventResponse::desired(wanted_tasks(scan, bytes_per_task)),
    })
}

pub(super) fn wanted_tasks(scan: &FileScanConfig, bytes_per_task: usize) -> usize {
    let pieces = if can_cut(scan) { usize::MAX } else { scan.file_groups.iter().map(FileGroup::len).sum() };
    let bytes: u64 =
        scan.file_groups.iter().flat_map(FileGroup::iter).map(|file| file.effective_size()).sum();
    (bytes as usize).div_ceil(bytes_per_task).min(pieces).max(1)
}

fn can_cut(scan: &FileScanConfig) -> bool {
    scan.file_source.supports_repartitioning() && scan.output_ordering.is_empty()
}

/// Each task gets as many partitions as the scan has, since the plan above counts on that.
pub(super) fn share(event: ScaleUpLeafNodeEvent) -> Option<Result<ScaleUpLeafNodeEventResponse>> {
    let scan = file_scan(event.plan.as_ref())?;
    let (tasks, partitions) = (event.task_count, scan.file_groups.len());
    let partitioner = FileGroupPartitioner::new()
        .with_target_partitions(tasks * partitions)
        .with_repartition_file_min_size(0);
    let cut = (tasks > 1 && can_cut(scan))
        .then(|| partitioner.repartition_file_groups(&scan.file_groups))
        .flatten();
    let mut shares = vec![vec![FileGroup::default(); partitions]; tasks];
    match cut {
        Some(groups) => {
            groups.into_iter().enumerate().for_each(|(at, group)| shares[at % tasks][at / tasks] = group)
        }
        // A file stays in its partition, so files that were in order still are.
        None => {
            let files = scan
                .file_groups
                .iter()
                .enumerate()
                .flat_map(|(at, group)| group.iter().map(move |file| (at, file)));
            files.enumerate().for_each(|(index, (at, file))| shares[index % tasks][at].push(file.clone()));
        }
    }
    let variants = shares.into_iter().map(|groups| {
        let mut variant = scan.clone();
        variant.file_groups = groups;
        DataSourceExec::from_data_source(variant) as Plan
    });
    let leaf = DistributedLeafExec::try_new(Arc::clone(event.plan), variants);
    Some(leaf.map(|leaf| ScaleUpLeafNodeEventResponse::new(Arc::new(leaf))))
}
