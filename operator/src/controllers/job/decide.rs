//! A job's next step. Pure.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use querycluster_api::{JobPhase, QueryJobSpec, QueryJobStatus};
use querycluster_config::JobResult;

use crate::model::conditions::{Cause, ConditionState, Reason};
use crate::resources::job_pod;

const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(60);

pub struct Situation<'a> {
    pub spec: &'a QueryJobSpec,
    pub invalid: Option<Cause>,
    pub status: &'a QueryJobStatus,
    pub created: Timestamp,
    pub now: Timestamp,
    /// The current attempt's.
    pub pod: Option<&'a Pod>,
    pub pod_trouble: Option<Cause>,
    pub cluster_not_ready: Option<String>,
}

#[derive(Debug)]
pub enum Step {
    Nothing,
    CreatePod,
    Ungate,
    /// The findings are Complete and Failed.
    Record(Box<QueryJobStatus>, [ConditionState; 2]),
    DeleteJob,
}

/// The attempt that is running or comes next; `None` once the job has ended.
pub fn current_attempt(status: &QueryJobStatus) -> Option<i32> {
    match status.phase {
        JobPhase::Pending => Some(status.attempts + 1),
        JobPhase::Running => Some(status.attempts),
        JobPhase::Succeeded | JobPhase::Failed => None,
    }
}

impl Situation<'_> {
    pub fn next_step(&self) -> Step {
        match self.status.phase {
            JobPhase::Pending => self.pending(),
            JobPhase::Running => self.running(),
            _ if self.expiry().is_some_and(|expiry| expiry <= self.now) => Step::DeleteJob,
            _ => Step::Nothing,
        }
    }

    /// How long until something is due although nothing has changed.
    pub fn next_deadline(&self) -> Option<Duration> {
        let due = match current_attempt(self.status) {
            Some(_) => [self.timeout(), self.retry_time()],
            None => [self.expiry(), None],
        };
        due.into_iter()
            .flatten()
            .filter_map(|time| Duration::try_from(time.duration_since(self.now)).ok())
            .min()
    }

    /// The step after the pod could not be created.
    pub fn refused(&self, cause: Cause) -> Step {
        if cause.reason == Reason::InvalidSpec {
            self.fail(cause)
        } else {
            record(self.status.clone(), cause)
        }
    }

    fn pending(&self) -> Step {
        if let Some(cause) = self.invalid.clone().or_else(|| self.reason_to_stop()) {
            return self.fail(cause);
        }
        match (self.pod, &self.cluster_not_ready) {
            (Some(pod), _) if pod.metadata.deletion_timestamp.is_some() => Step::Nothing,
            (Some(pod), _) => {
                let status = QueryJobStatus {
                    phase: JobPhase::Running,
                    attempts: self.status.attempts + 1,
                    query_id: pod.uid(),
                    start_time: self.status.start_time.clone().or(Some(Time(self.now))),
                    last_failure_time: None,
                    ..self.status.clone()
                };
                record(status, running(pod))
            }
            _ if self.retry_time().is_some_and(|time| time > self.now) => Step::Nothing,
            (None, Some(why)) => record(self.status.clone(), Cause::new(Reason::WaitingForCluster, why)),
            (None, None) => Step::CreatePod,
        }
    }

    fn running(&self) -> Step {
        let pod = self.pod.filter(|pod| pod.uid() == self.status.query_id);
        let failure = match pod.map_or_else(|| Some(Err(unknown("the job's pod is gone"))), outcome) {
            Some(Ok(result)) => return self.succeed(result),
            Some(Err(failure)) => Some(failure),
            None => None,
        };
        match (self.reason_to_stop(), failure, pod) {
            (Some(stop), ..) => self.fail(stop),
            (None, Some(failure), _) if self.status.attempts <= self.spec.retries.unwrap_or(0) => {
                let status = QueryJobStatus {
                    phase: JobPhase::Pending,
                    last_failure_time: Some(Time(self.now)),
                    error: Some(failure.message.clone()),
                    ..self.status.clone()
                };
                record(
                    status,
                    Cause::new(
                        Reason::Retrying,
                        format!("attempt {} failed: {}", self.status.attempts, failure.message),
                    ),
                )
            }
            (None, Some(failure), _) => self.fail(failure),
            (None, None, Some(pod)) if job_pod::is_gated(pod) => Step::Ungate,
            (None, None, Some(pod)) => {
                record(self.status.clone(), self.pod_trouble.clone().unwrap_or_else(|| running(pod)))
            }
            (None, None, None) => unreachable!("a pod that is gone is a failure"),
        }
    }

    fn reason_to_stop(&self) -> Option<Cause> {
        if self.spec.cancel {
            return Some(Cause::new(Reason::Cancelled, "the job was cancelled"));
        }
        let timeout = self.spec.timeout.filter(|_| self.timeout().is_some_and(|time| time <= self.now))?;
        let waiting = self.cluster_not_ready.as_ref().filter(|_| self.status.phase == JobPhase::Pending);
        let waiting = waiting.map(|why| format!("; {why}")).unwrap_or_default();
        Some(Cause::new(
            Reason::TimedOut,
            format!("the job did not end within its timeout of {timeout}{waiting}"),
        ))
    }

    fn timeout(&self) -> Option<Timestamp> {
        // The creation time is rounded down to a second, and a job must get all of its time.
        self.created.checked_add(self.spec.timeout?.0 + Duration::from_secs(1)).ok()
    }

    fn retry_time(&self) -> Option<Timestamp> {
        let pause = LONGEST_RETRY_PAUSE.min(Duration::from_secs(1 << self.status.attempts.clamp(0, 6)));
        self.status.last_failure_time.as_ref()?.0.checked_add(pause).ok()
    }

    fn expiry(&self) -> Option<Timestamp> {
        self.status.completion_time.as_ref()?.0.checked_add(self.spec.ttl_after_finished?.0).ok()
    }

    fn ended(&self, phase: JobPhase) -> QueryJobStatus {
        let seconds = self
            .status
            .start_time
            .as_ref()
            .map(|start| (self.now.as_second() - start.0.as_second()).max(0) as u64);
        QueryJobStatus {
            phase,
            completion_time: Some(Time(self.now)),
            duration: seconds
                .map(|seconds| querycluster_config::Duration(Duration::from_secs(seconds)).to_string()),
            last_failure_time: None,
            error: None,
            ..self.status.clone()
        }
    }

    fn succeed(&self, JobResult { rows, preview, preview_truncated, .. }: JobResult) -> Step {
        let status = QueryJobStatus {
            rows: Some(rows as i64),
            preview,
            preview_truncated,
            ..self.ended(JobPhase::Succeeded)
        };
        record(status, Cause::new(Reason::Succeeded, format!("{rows} rows")))
    }

    fn fail(&self, cause: Cause) -> Step {
        record(QueryJobStatus { error: Some(cause.message.clone()), ..self.ended(JobPhase::Failed) }, cause)
    }
}

fn record(status: QueryJobStatus, cause: Cause) -> Step {
    let complete = ConditionState::new("Complete", status.phase == JobPhase::Succeeded, cause.clone());
    let failed = ConditionState::new("Failed", status.phase == JobPhase::Failed, cause);
    Step::Record(Box::new(status), [complete, failed])
}

fn running(pod: &Pod) -> Cause {
    Cause::new(Reason::Running, format!("the pod {} runs the job", pod.name_any()))
}

fn unknown(what: &str) -> Cause {
    Cause::new(
        Reason::OutcomeUnknown,
        format!("{what}, so the outcome is unknown: its writes may have taken effect"),
    )
}

/// `None` while the pod has not ended.
fn outcome(pod: &Pod) -> Option<Result<JobResult, Cause>> {
    let Some(ending) = job_pod::terminated_state(pod) else {
        let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Failed"))?;
        return Some(Err(unknown(&format!(
            "the job's pod failed ({})",
            status.message.as_deref().unwrap_or("no cause given")
        ))));
    };
    let message = ending.message.as_deref().unwrap_or_default();
    Some(match serde_json::from_str(message) {
        Ok(JobResult { error: Some(error), outcome_unknown: true, .. }) => Err(unknown(&error)),
        Ok(JobResult { error: Some(error), .. }) => Err(Cause::new(Reason::QueryFailed, error)),
        Ok(result) => Ok(result),
        Err(_) => {
            let how = format!("{} {message}", ending.reason.as_deref().unwrap_or_default());
            Err(unknown(&format!(
                "the job's pod ended with code {} and no result ({})",
                ending.exit_code,
                how.trim()
            )))
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(uid: &str, gated: bool, result: Option<Value>) -> Option<Value> {
        let gates = if gated { json!([{"name": "querycluster.dev/recorded"}]) } else { json!([]) };
        let state =
            result.map(|result| json!({"terminated": {"exitCode": 0, "message": result.to_string()}}));
        Some(json!({
            "metadata": {"name": "p", "uid": uid},
            "spec": {"schedulingGates": gates},
            "status": {"containerStatuses": [{"name": "querycluster", "state": state}]},
        }))
    }

    /// The step, 100 seconds after the job was created.
    fn step(mut spec: Value, status: &Value, pod: Option<Value>) -> String {
        (spec["cluster"], spec["sql"]) = (json!("c"), json!("SELECT 1"));
        let pod: Option<Pod> = pod.map(|pod| from_value(pod).unwrap());
        let situation = Situation {
            spec: &from_value(spec).unwrap(),
            invalid: None,
            status: &from_value(status.clone()).unwrap(),
            created: Timestamp::UNIX_EPOCH,
            now: Timestamp::from_second(100).unwrap(),
            pod: pod.as_ref(),
            pod_trouble: None,
            cluster_not_ready: None,
        };
        match situation.next_step() {
            Step::Record(status, [finding, _]) => {
                format!("{:?} {} {:?}", status.phase, status.attempts, finding.cause.reason)
            }
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn only_the_recorded_pod_is_ever_ungated() {
        let (new, running) = (json!({}), json!({"phase": "Running", "attempts": 1, "queryId": "a"}));
        assert_eq!(step(json!({}), &new, None), "CreatePod");
        assert_eq!(step(json!({}), &new, pod("a", true, None)), "Running 1 Running");
        assert_eq!(step(json!({}), &running, pod("a", true, None)), "Ungate");
        assert_eq!(step(json!({}), &running, pod("b", true, None)), "Failed 1 OutcomeUnknown");
        assert_eq!(step(json!({}), &running, None), "Failed 1 OutcomeUnknown");
        assert_eq!(step(json!({"cancel": true}), &running, pod("a", true, None)), "Failed 1 Cancelled");
    }

    #[test]
    fn a_result_outweighs_a_late_cancel_and_retries_are_counted() {
        let running = |attempts| json!({"phase": "Running", "attempts": attempts, "queryId": "a"});
        let (succeeded, failed) =
            (|| pod("a", false, Some(json!({"rows": 1}))), || pod("a", false, Some(json!({"error": "x"}))));
        assert_eq!(
            step(json!({"cancel": true, "timeout": "1s"}), &running(1), succeeded()),
            "Succeeded 1 Succeeded"
        );
        assert_eq!(step(json!({"retries": 1}), &running(1), failed()), "Pending 1 Retrying");
        assert_eq!(step(json!({"retries": 1}), &running(2), failed()), "Failed 2 QueryFailed");
        assert_eq!(step(json!({"retries": 1, "timeout": "99s"}), &running(1), failed()), "Failed 1 TimedOut");
    }

    #[test]
    fn an_ended_job_stays_ended_until_its_time_is_up() {
        let ended = json!({"phase": "Failed", "attempts": 1, "completionTime": "1970-01-01T00:01:00Z"});
        assert_eq!(step(json!({"retries": 5}), &ended, None), "Nothing");
        assert_eq!(step(json!({"ttlAfterFinished": "41s"}), &ended, None), "Nothing");
        assert_eq!(step(json!({"ttlAfterFinished": "40s"}), &ended, None), "DeleteJob");
    }
}
