//! datafusion-distributed, and what it takes to get right answers from it.

mod attendance;
mod candidate;
mod channels;
mod cluster;
mod codec;
mod crew;
mod demand;
mod dispatch;
mod load;
mod members;
mod prepare;
mod render;
mod round_trip;
mod routing;
mod safety;
mod scans;
mod session;
mod subqueries;
mod trace;
mod windows;
mod worker;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::BroadcastExec;
use querycluster_engine::with_children;

pub use self::attendance::{Attended, IfUnreachable, attend};
pub use self::channels::Channels;
pub use self::cluster::Cluster;
pub use self::demand::Demand;
pub use self::load::{Gauges, Load};
pub use self::members::{Member, Membership, parse_worker_urls};
pub use self::trace::{Ids, Stage, Trace};
pub use self::worker::{Tasks, sweep, worker};

type Plan = Arc<dyn ExecutionPlan>;

/// Rewrites a stage below the node that deals out its rows, which a worker looks for at the top.
fn rewrite_body(stage: Plan, rewrite: impl FnOnce(Plan) -> Result<Plan>) -> Result<Plan> {
    if !stage.is::<RepartitionExec>() && !stage.is::<BroadcastExec>() {
        return rewrite(stage);
    }
    let body = rewrite(Arc::clone(stage.children()[0]))?;
    with_children(stage, vec![body])
}
