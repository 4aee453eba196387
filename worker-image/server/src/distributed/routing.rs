//! The same files go to the same workers each time, whose caches have them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use datafusion::common::Result;
use datafusion_distributed::{
    DistributedLeafExec, NetworkBoundaryExt, RouteTasksEvent, RouteTasksEventResponse, WorkerResolver,
};
use querycluster_engine::file_scan;

use super::Plan;
use super::lease::Lease;

/// A stage that reads no file is left to datafusion-distributed, which picks at random.
pub(super) fn by_files(event: &RouteTasksEvent, lease: &Lease) -> Option<Result<RouteTasksEventResponse>> {
    let start = hash_of_first_file(event.plan)?;
    Some(lease.get_urls().map(|urls| {
        let first =
            (start as usize % urls.len().max(1) + lease.group() * event.task_count) % urls.len().max(1);
        let in_turn = urls.iter().cycle().skip(first);
        RouteTasksEventResponse::new(in_turn.take(event.task_count).cloned().collect())
    }))
}

fn hash_of_first_file(node: &Plan) -> Option<u64> {
    if node.is_network_boundary() {
        return None;
    }
    let node = node.downcast_ref::<DistributedLeafExec>().map_or(node, DistributedLeafExec::original);
    let Some(scan) = file_scan(node.as_ref()) else {
        return node.children().into_iter().find_map(hash_of_first_file);
    };
    let first = scan.file_groups.iter().flat_map(|group| group.iter()).map(|file| file.path()).min()?;
    Some(BuildHasherDefault::<DefaultHasher>::default().hash_one(first))
}
