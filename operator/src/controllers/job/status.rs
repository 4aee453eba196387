//! Step 5: write the status, and publish an Event if its reason has changed.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Api, Client, ResourceExt};
use querycluster_api::{EffectiveSession, JobPhase, QueryJobStatus};
use querycluster_config::{Level, Source};

use super::snapshot::Snapshot;
use super::transition::Transition;
use crate::model::conditions::{Cause, ConditionState};
use crate::runtime::{api, events};

pub async fn update(client: &Client, snapshot: &Snapshot, transition: Transition) -> kube::Result<()> {
    let (status, event) = summarize(snapshot, transition);
    if status != snapshot.status {
        let jobs = Api::namespaced(client.clone(), &snapshot.parent.namespace);
        api::write_status(&jobs, &*snapshot.job, &status).await?;
        if let Some(cause) = event {
            events::publish(client, &*snapshot.job, &cause).await;
        }
    }
    Ok(())
}

fn summarize(
    snapshot: &Snapshot,
    Transition { mut status, cause }: Transition,
) -> (QueryJobStatus, Option<Cause>) {
    let previous = &snapshot.status;
    let complete = ConditionState::new("Complete", status.phase == JobPhase::Succeeded, cause.clone());
    let failed = ConditionState::new("Failed", status.phase == JobPhase::Failed, cause.clone());
    status.conditions = [&complete, &failed]
        .map(|state| state.to_condition(&previous.conditions, snapshot.job.metadata.generation, snapshot.now))
        .into();
    if status.phase != JobPhase::Running {
        (status.progress, status.progress_time) = (None, None);
    } else if snapshot.progress.is_some() {
        (status.progress, status.progress_time) = (snapshot.progress.clone(), Some(Time(snapshot.now)));
    }
    if status.attempts > previous.attempts {
        status.effective_session = effective_session(snapshot);
    }
    (*status, complete.has_changed(&previous.conditions).then_some(cause))
}

/// Absent if the layers do not merge. The coordinator then rejects the job and says why.
fn effective_session(Snapshot { job, spec, cluster_configs, .. }: &Snapshot) -> Option<EffectiveSession> {
    let config = cluster_configs.accepted()?;
    let user = config.users.iter().find(|user| Some(&user.name) == spec.user.as_ref());
    // A job that will be rejected must not show its author someone else's profile.
    let profile = match user.filter(|user| user.allow_jobs) {
        Some(user) => user.caller().profile(spec.profile.as_deref()).ok()?,
        None if config.users.is_empty() => spec.profile.clone(),
        None => return None,
    };
    let session = config.session_for(profile.as_deref()).ok()?;
    Some((&session.merge(&Source::new(Level::Job, job.name_any()), &spec.session).ok()?).into())
}

#[cfg(test)]
mod tests {
    use querycluster_config::ClusterConfig;

    use super::*;
    use crate::controllers::job::attempt::is_progress_due;
    use crate::controllers::job::fixtures::snapshot;
    use crate::model::conditions::Reason;
    use crate::model::fixtures::yaml;

    #[test]
    fn only_a_new_reason_is_an_event() {
        let mut snapshot = snapshot("", "", None);
        for (reason, message, is_written, is_event) in [
            (Reason::WaitingForCluster, "a", true, true),
            (Reason::WaitingForCluster, "a", false, false),
            (Reason::WaitingForCluster, "b", true, false),
            (Reason::PodRefused, "b", true, true),
        ] {
            let (status, event) =
                summarize(&snapshot, Transition::same_phase(&snapshot, Cause::new(reason, message)));
            assert_eq!(
                (status != snapshot.status, event.is_some()),
                (is_written, is_event),
                "{reason:?} {message}"
            );
            snapshot.status = status;
        }
    }

    #[test]
    fn progress_is_not_asked_for_again_at_once_and_ends_with_its_attempt() {
        let mut snapshot =
            snapshot("", "phase: Running, attempts: 1, startTime: '1970-01-01T00:00:00Z'", None);
        assert!(is_progress_due(&snapshot.status, snapshot.now));
        snapshot.progress = Some(Default::default());
        snapshot.status = summarize(&snapshot, Transition::still_running(&snapshot)).0;
        assert!(snapshot.status.progress.is_some() && !is_progress_due(&snapshot.status, snapshot.now));
        let retry = Transition::retrying(&snapshot, Cause::new(Reason::QueryFailed, "no"));
        assert_eq!(summarize(&snapshot, retry).0.progress, None);
    }

    #[test]
    fn the_session_is_shown_only_to_a_job_that_may_use_its_profile() {
        let users = "[{name: a, allowJobs: true, profiles: [p]}, {name: b, profiles: [p]}]";
        for (users, spec, is_shown) in [
            ("[]", "profile: q", true),
            (users, "user: a", true),
            (users, "user: a, profile: q", false),
            (users, "user: b", false),
            (users, "profile: p", false),
        ] {
            let config =
                ClusterConfig { users: yaml(users), profiles: yaml("{p: {}, q: {}}"), ..Default::default() };
            let mut snapshot = snapshot(spec, "", None);
            snapshot.cluster_configs.accepted = serde_json::to_string(&config).ok();
            assert_eq!(effective_session(&snapshot).is_some(), is_shown, "{spec}");
        }
    }
}
