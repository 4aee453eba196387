//! Which attempt a job is on, and how an attempt ended. Pure.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use querycluster_api::{JobPhase, QueryJobStatus};
use querycluster_config::{JobAction, JobResult, JobState};

use crate::model::conditions::{Cause, Reason};
use crate::model::object::is_terminating;
use crate::model::pods::{disruption, main_container_status, node_name, phase};
use crate::resources::job_pod;

const PROGRESS_SECONDS: i64 = 5;

pub enum Outcome {
    Running,
    NeverStarted,
    Succeeded(JobResult),
    Failed(Cause),
}

/// The attempt that is running or comes next; `None` once the job has finished.
pub fn current_attempt(status: &QueryJobStatus) -> Option<i32> {
    match status.phase {
        JobPhase::Pending => Some(status.attempts + 1),
        JobPhase::Running => Some(status.attempts),
        JobPhase::Succeeded | JobPhase::Failed => None,
    }
}

/// Each write of the status leads to a reconcile, which must not lead to another write.
pub fn is_progress_due(status: &QueryJobStatus, now: Timestamp) -> bool {
    let since = status.progress_time.as_ref().or(status.start_time.as_ref());
    status.phase == JobPhase::Running
        && since.is_some_and(|since| now.as_second() - since.0.as_second() >= PROGRESS_SECONDS)
}

/// What is known of the pod of a running attempt.
#[derive(Clone, Default)]
pub struct Runner {
    /// As it is, or as it was last seen.
    pub pod: Option<Arc<Pod>>,
    pub is_gone: bool,
    pub is_on_lost_node: bool,
    pub is_on_steady_node: bool,
}

impl Runner {
    /// It leaves its result in the container's termination message.
    fn result(&self) -> Option<JobResult> {
        JobResult::from_termination_message(job_pod::terminated_state(self.pod.as_ref()?)?.message.as_ref()?)
    }

    fn has_ended(&self) -> bool {
        let has_ended = |pod: &Pod| phase(pod) == Some("Failed") || job_pod::terminated_state(pod).is_some();
        self.is_gone || self.pod.as_deref().is_some_and(has_ended)
    }

    /// It was deleted before it had a node, or before its kubelet, which has since ended it, had made its container.
    fn never_started(&self) -> bool {
        self.pod.as_deref().is_some_and(|pod| {
            let has_container = main_container_status(pod).is_some_and(|container| {
                let has_ended_before =
                    container.last_state.as_ref().is_some_and(|last| last.terminated.is_some());
                container.container_id.is_some() || has_ended_before
            });
            // The garbage collector also marks pods as failed, without knowing what they have done.
            let is_kubelets_word = self.is_on_steady_node && disruption(pod) != Some("DeletionByPodGC");
            let was_ended = phase(pod) == Some("Failed") && is_kubelets_word && !has_container;
            is_terminating(pod) && (node_name(pod).is_none() || was_ended)
        })
    }

    /// What to ask of the coordinators, if anything. The query of a pod that Kubernetes takes away goes on.
    pub fn action(&self) -> Option<JobAction> {
        if self.is_on_lost_node || self.pod.as_deref().is_none_or(|pod| disruption(pod).is_some()) {
            return Some(JobAction::Follow);
        }
        self.has_ended().then_some(JobAction::Stop)
    }

    /// `state` is the coordinators' answer, or `None` if one of them gave none.
    pub fn outcome(&self, state: Option<&JobState>) -> Outcome {
        let is_abandoned = self.is_on_lost_node && self.pod.as_deref().is_some_and(is_terminating);
        match (state, self.result()) {
            (Some(JobState::Ended(result)), _) => ended(result.clone()),
            (_, Some(result)) if !result.outcome_unknown => ended(result),
            (None | Some(JobState::Running), _) => Outcome::Running,
            (_, Some(result)) => ended(result),
            _ if self.never_started() => Outcome::NeverStarted,
            _ if self.has_ended() || is_abandoned => unknown(&self.fate()),
            _ => Outcome::Running,
        }
    }

    fn fate(&self) -> String {
        let Some(pod) = self.pod.as_deref().filter(|_| !self.is_gone) else {
            return "the job's pod is gone".to_owned();
        };
        match job_pod::terminated_state(pod) {
            Some(ended) => {
                let detail =
                    [&ended.reason, &ended.message].map(|text| text.clone().unwrap_or_default()).join(" ");
                format!("the job's pod ended with code {} and no result ({})", ended.exit_code, detail.trim())
            }
            None if self.is_on_lost_node => "the job's pod is on a lost node".to_owned(),
            None => {
                let message = pod.status.as_ref().and_then(|status| status.message.as_deref());
                format!("the job's pod failed ({})", message.unwrap_or("no cause given"))
            }
        }
    }
}

fn ended(result: JobResult) -> Outcome {
    match result {
        JobResult { error: Some(error), outcome_unknown: true, .. } => unknown(&error),
        JobResult { error: Some(error), .. } => Outcome::Failed(Cause::new(Reason::QueryFailed, error)),
        result => Outcome::Succeeded(result),
    }
}

fn unknown(what: &str) -> Outcome {
    let message = format!("{what}, so the outcome is unknown: its writes may have taken effect");
    Outcome::Failed(Cause::new(Reason::OutcomeUnknown, message))
}
