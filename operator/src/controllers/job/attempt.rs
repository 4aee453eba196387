//! Which attempt a job is on, and how an attempt ended. Pure.

use k8s_openapi::api::core::v1::Pod;
use querycluster_api::{JobPhase, QueryJobStatus};
use querycluster_config::JobResult;

use crate::model::conditions::{Cause, Reason};
use crate::model::pods::phase;
use crate::resources::job_pod;

pub enum Outcome<'a> {
    Running(&'a Pod),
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

/// The job runner leaves its result in the container's termination message.
pub fn outcome(pod: Option<&Pod>) -> Outcome<'_> {
    let Some(pod) = pod else { return unknown("the job's pod is gone") };
    let Some(terminated) = job_pod::terminated_state(pod) else {
        if phase(pod) != Some("Failed") {
            return Outcome::Running(pod);
        }
        let message = pod.status.as_ref().and_then(|status| status.message.as_deref());
        return unknown(&format!("the job's pod failed ({})", message.unwrap_or("no cause given")));
    };
    let message = terminated.message.as_deref().unwrap_or_default();
    match serde_json::from_str(message) {
        Ok(JobResult { error: Some(error), outcome_unknown: true, .. }) => unknown(&error),
        Ok(JobResult { error: Some(error), .. }) => Outcome::Failed(Cause::new(Reason::QueryFailed, error)),
        Ok(result) => Outcome::Succeeded(result),
        Err(_) => {
            let detail = format!("{} {message}", terminated.reason.as_deref().unwrap_or_default());
            unknown(&format!(
                "the job's pod ended with code {} and no result ({})",
                terminated.exit_code,
                detail.trim()
            ))
        }
    }
}

fn unknown(what: &str) -> Outcome<'static> {
    let message = format!("{what}, so the outcome is unknown: its writes may have taken effect");
    Outcome::Failed(Cause::new(Reason::OutcomeUnknown, message))
}
