//! Running a query on workers, with datafusion-distributed.

mod channels;
mod cluster;
mod codec;
mod demand;
mod dispatch;
mod drain;
mod lease;
mod load;
mod losses;
mod members;
mod planner;
mod polling;
mod progress;
mod render;
mod repairs;
mod routing;
mod scans;
mod session;
mod task_error;
mod trace;
mod tracking;
mod widths;
mod worker;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::BroadcastExec;
use querycluster_engine::with_children;

pub use self::channels::Channels;
pub use self::cluster::Cluster;
use self::demand::Demand;
pub use self::drain::Draining;
pub use self::load::{Gauges, Load};
pub use self::members::{Member, Membership, parse_worker_urls};
pub use self::progress::{Stage, Tasks};
pub use self::repairs::tasks::evict_ended_tasks;
pub use self::trace::{Ids, Stall, Trace};
pub use self::tracking::track_worker;
pub use self::worker::worker;

type Plan = Arc<dyn ExecutionPlan>;

/// Rewrites a stage below the node that partitions its output. A worker expects that node at the top.
fn rewrite_body(stage: Plan, rewrite: impl FnOnce(Plan) -> Result<Plan>) -> Result<Plan> {
    let Some(body) = below_head(&stage) else { return rewrite(stage) };
    let body = rewrite(Arc::clone(body))?;
    with_children(stage, vec![body])
}

fn below_head(stage: &Plan) -> Option<&Plan> {
    (stage.is::<RepartitionExec>() || stage.is::<BroadcastExec>()).then(|| stage.children()[0])
}
