//! A worker's tasks, and the call in which a coordinator asks how far they are.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use datafusion::physical_plan::ExecutionPlan;
use datafusion_distributed::TaskKey;
use http::HeaderMap;
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};

use super::Reading;
use crate::distributed::{Channels, Member, Plan};

/// The plan's id follows it.
pub(in crate::distributed) const PATH: &str = "/querycluster.Worker/Progress/";
/// datafusion-distributed does not tell a worker's session which task it is for. No passthrough header has this prefix.
const HEADER: &str = "x-datafusion-distributed-config-querycluster-task";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::distributed) struct TaskId {
    /// A script or a subquery makes several plans, each with its own stage numbers.
    pub plan: String,
    pub stage: usize,
    pub number: usize,
}

impl TaskId {
    pub fn of(key: TaskKey) -> Self {
        Self { plan: key.query_id.to_string(), stage: key.stage_id, number: key.task_number }
    }

    pub fn send(&self, headers: &mut HeaderMap) {
        headers
            .insert(HEADER, serde_json::to_string(self).expect("plain data").parse().expect("it is ASCII"));
    }

    pub fn receive(headers: &HeaderMap) -> Option<Self> {
        serde_json::from_slice(headers.get(HEADER)?.as_bytes()).ok()
    }
}

type Entry = (Option<TaskId>, Weak<dyn ExecutionPlan>);

/// Those whose plans are in memory.
#[derive(Clone, Default)]
pub struct Tasks(Arc<Mutex<Vec<Entry>>>);

impl Tasks {
    fn all(&self) -> MutexGuard<'_, Vec<Entry>> {
        let mut all = self.0.lock().expect("no panic while locked");
        all.retain(|(_, plan)| plan.strong_count() > 0);
        all
    }

    pub fn count(&self) -> usize {
        self.all().len()
    }

    pub(in crate::distributed) fn add(&self, id: Option<TaskId>, plan: &Plan) {
        self.all().push((id, Arc::downgrade(plan)));
    }

    pub(in crate::distributed) fn readings(&self, plan: &str) -> Vec<(TaskId, Reading)> {
        let is_meant = |(id, _): &&Entry| id.as_ref().is_some_and(|id| id.plan == plan);
        let meant: Vec<_> = self.all().iter().filter(is_meant).cloned().collect();
        meant.into_iter().filter_map(|(id, task)| id.zip(Reading::of_plan(&task.upgrade()?))).collect()
    }
}

pub(in crate::distributed) async fn ask(
    channels: &Channels,
    worker: &Member,
    plan: &str,
) -> anyhow::Result<Vec<(TaskId, Reading)>> {
    let answer = channels.post(worker, &format!("{PATH}{plan}"), Vec::new()).await?;
    Ok(serde_json::from_slice(&answer.into_body().collect().await?.to_bytes())?)
}
