//! From what was observed to a cluster's conditions. Pure.

use querycluster_config::Report;

use super::reports::{Heard, Hearsay};
use super::rollout::Rollout;
use crate::model::conditions::{Cause, ConditionState, Reason};
use crate::model::configs::Configs;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub suspended: bool,
    pub autoscales: bool,
    pub refusal: Option<Cause>,
    pub configs: Configs,
    pub coordinators: Rollout,
    pub workers: Rollout,
    pub heard: Hearsay,
    pub has_been_ready: bool,
    pub service_answers: bool,
}

/// The condition holds, or not, and why.
type Holds = Result<Cause, Cause>;

impl Facts {
    /// `Progressing` is the last.
    pub fn findings(&self) -> [ConditionState; 5] {
        let finding = |kind, holds: Holds| {
            ConditionState::new(kind, holds.is_ok(), holds.unwrap_or_else(|cause| cause))
        };
        let unchecked = || ConditionState { type_: "ConfigValid", status: None, cause: self.validating() };
        [
            finding("Ready", self.ready()),
            self.config_valid().map_or_else(unchecked, |valid| finding("ConfigValid", valid)),
            finding("CoordinatorReady", self.coordinator_ready()),
            finding("WorkersReady", self.workers_ready()),
            finding("Progressing", self.progressing()),
        ]
    }

    pub fn is_ready(&self) -> bool {
        self.ready().is_ok()
    }

    /// The fewest workers that any coordinator would use.
    pub fn members(&self) -> usize {
        self.serving().map(|report| report.members.len()).min().unwrap_or(0)
    }

    fn serving(&self) -> impl Iterator<Item = &Report> {
        self.coordinators.ready.iter().filter_map(|pod| self.heard.report(pod))
    }

    fn suspension(&self) -> Result<(), Cause> {
        if self.suspended { Err(Cause::new(Reason::Suspended, "spec.suspend is true")) } else { Ok(()) }
    }

    fn validating(&self) -> Cause {
        self.suspension().err().unwrap_or_else(|| {
            Cause::new(Reason::Validating, "waiting for a coordinator to check the config")
        })
    }

    fn config_valid(&self) -> Option<Holds> {
        if let Some(refusal) = &self.refusal {
            return Some(Err(refusal.clone()));
        }
        if let Some(problem) = self.heard.reports().find_map(|report| report.certificate_problem.as_ref()) {
            return Some(Err(Cause::new(Reason::InvalidSpec, problem)));
        }
        match self.configs.verdict(self.heard.reports()) {
            Some(problems @ [_, ..]) => {
                let message = problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
                Some(Err(Cause::new(Reason::InvalidSpec, message)))
            }
            verdict => (verdict.is_some() || self.configs.is_promoted())
                .then(|| Ok(Cause::new(Reason::Valid, "the config is valid"))),
        }
    }

    fn coordinator_ready(&self) -> Holds {
        self.suspension()?;
        let (ready, wanted) = (self.coordinators.up_to_date(), self.coordinators.wanted);
        let count = format!("{ready} of {wanted} coordinators are ready");
        if ready >= wanted.max(1) {
            return Ok(Cause::new(Reason::Available, count));
        }
        Err(self
            .coordinators
            .trouble
            .clone()
            .or(self.config_valid().and_then(Result::err))
            // A new revision's coordinator waits for a worker.
            .or(self.workers.trouble.clone().filter(|_| !self.coordinators.ready.is_empty()))
            .unwrap_or(Cause::new(Reason::Starting, count)))
    }

    fn workers_ready(&self) -> Holds {
        self.suspension()?;
        if self.coordinators.wanted == 0 {
            return self.coordinator_ready();
        }
        let wanted = self.workers.wanted;
        let up_to_date = |report: &Report| {
            report.members.iter().filter(|pod| self.workers.wanted_pods.contains(*pod)).count()
        };
        let members = self.serving().map(up_to_date).min().unwrap_or(0);
        let count = format!("{members} of {wanted} workers are members");
        match wanted {
            0 if self.autoscales => {
                Ok(Cause::new(Reason::Asleep, "the next query that needs workers starts them"))
            }
            0 => Ok(Cause::new(Reason::NoWorkersRequested, "queries run on the coordinator")),
            _ if members >= wanted => Ok(Cause::new(Reason::Available, count)),
            _ => Err(self.workers.trouble.clone().unwrap_or(Cause::new(Reason::Starting, count))),
        }
    }

    fn ready(&self) -> Holds {
        self.suspension()?;
        if let (Some(Err(cause)), false) =
            (self.config_valid(), self.refusal.is_none() && self.configs.is_promoted())
        {
            return Err(match self.serving().next() {
                Some(_) => Cause::new(
                    Reason::ServingLastGoodConfig,
                    format!("the last good config is being served: {}", cause.message),
                ),
                None => cause,
            });
        }
        if self.coordinators.up_to_date() == 0 {
            self.coordinator_ready()?;
        }
        let updating = |what| Err(Cause::new(Reason::Updating, what));
        for pod in &self.coordinators.ready {
            match self.heard.get(pod) {
                _ if !self.coordinators.wanted_pods.contains(pod) => {
                    return updating("an old coordinator still takes queries");
                }
                Some(Heard::Report(report))
                    if report.serving == self.configs.candidate_digest()
                        && (report.requested == 0) == (self.workers.wanted == 0 && !self.autoscales) => {}
                Some(Heard::Silent(error)) => {
                    return Err(Cause::new(
                        Reason::CoordinatorUnreachable,
                        format!("the operator cannot reach port 8080 of {pod}: {error}"),
                    ));
                }
                _ => return updating("the coordinator is taking up the new config"),
            }
        }
        // Once ready, a cluster stays so while it scales or replaces a pod: queries go on working.
        let outdated =
            |pod: &String| self.workers.ready.contains(pod) && !self.workers.wanted_pods.contains(pod);
        let has_outdated = self.serving().flat_map(|report| &report.members).any(outdated);
        // A query waits for a cluster that is waking.
        let is_waking = self.autoscales && self.workers.trouble.is_none();
        if !self.has_been_ready || (self.members() == 0 && !is_waking) || has_outdated {
            self.workers_ready()?;
        }
        if has_outdated {
            return updating("old workers still take tasks");
        }
        if !self.configs.is_promoted() || !self.service_answers {
            return Err(Cause::new(Reason::Starting, "waiting for the Service to answer"));
        }
        Ok(Cause::new(Reason::Available, "the cluster takes queries"))
    }

    fn progressing(&self) -> Holds {
        let pods_settled = self.coordinators.is_settled() && self.workers.is_settled();
        if self.suspended && pods_settled {
            self.suspension()?;
        }
        if let (Some(Err(cause)), false) = (self.config_valid(), self.suspended) {
            return Err(cause);
        }
        match self.ready().and(self.workers_ready()) {
            Ok(_) if pods_settled => Err(Cause::new(Reason::Settled, "everything is as the spec asks")),
            Err(cause) if !self.suspended => Ok(self.coordinators.trouble.clone().unwrap_or(cause)),
            _ => Ok(self
                .coordinators
                .trouble
                .clone()
                .unwrap_or(Cause::new(Reason::Updating, "pods are starting or stopping"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use querycluster_config::{Problem, Verdict, digest};

    use super::*;

    fn rollout(pods: &[&str]) -> Rollout {
        let names = || pods.iter().map(ToString::to_string).collect();
        Rollout {
            wanted: pods.len(),
            wanted_pods: names(),
            ready: names(),
            existing: pods.len(),
            trouble: None,
        }
    }

    fn settled() -> Facts {
        let report = Report {
            serving: Some(digest("v1")),
            requested: 2,
            members: vec!["w1".into(), "w2".into()],
            ..Default::default()
        };
        Facts {
            configs: Configs { candidate: Some("v1".into()), accepted: Some("v1".into()) },
            coordinators: rollout(&["c"]),
            workers: rollout(&["w1", "w2"]),
            heard: Hearsay { staying: [("c".to_owned(), Heard::Report(report))].into(), leaving: Vec::new() },
            service_answers: true,
            ..Default::default()
        }
    }

    fn report(facts: &mut Facts) -> &mut Report {
        let Some(Heard::Report(report)) = facts.heard.staying.get_mut("c") else { unreachable!() };
        report
    }

    /// The reasons of Ready, ConfigValid, CoordinatorReady, WorkersReady and Progressing.
    fn after(change: impl FnOnce(&mut Facts)) -> String {
        let mut facts = settled();
        change(&mut facts);
        let sign =
            |finding: &ConditionState| finding.status.map_or('?', |holds| if holds { '+' } else { '-' });
        facts.findings().map(|finding| format!("{}{:?}", sign(&finding), finding.cause.reason)).join(" ")
    }

    #[test]
    fn ready_waits_for_every_worker_only_the_first_time() {
        assert_eq!(after(|_| {}), "+Available +Valid +Available +Available -Settled");
        assert_eq!(
            after(|facts| facts.workers.wanted = 3),
            "-Starting +Valid +Available -Starting +Starting"
        );
        assert_eq!(
            after(|facts| (facts.workers.wanted, facts.has_been_ready) = (3, true)),
            "+Available +Valid +Available -Starting +Starting"
        );
        let none_left = |facts: &mut Facts| {
            facts.has_been_ready = true;
            facts.workers.trouble = Some(Cause::new(Reason::Unschedulable, ""));
            report(facts).members.clear();
        };
        assert_eq!(after(none_left), "-Unschedulable +Valid +Available -Unschedulable +Unschedulable");
    }

    #[test]
    fn ready_means_that_this_generation_is_live() {
        assert_eq!(
            after(|facts| facts.configs.candidate = Some("v2".into())),
            "-Updating ?Validating +Available +Available +Updating"
        );
        assert_eq!(
            after(|facts| facts.service_answers = false),
            "-Starting +Valid +Available +Available +Starting"
        );
        let old_worker = |facts: &mut Facts| {
            facts.has_been_ready = true;
            facts.workers.ready.insert("old".into());
            report(facts).members.push("old".into());
        };
        assert_eq!(after(old_worker), "-Updating +Valid +Available +Available +Updating");
    }

    #[test]
    fn a_refused_edit_leaves_the_last_good_config_serving() {
        let refused = |facts: &mut Facts| {
            facts.configs.candidate = Some("v2".into());
            report(facts).verdict =
                Some(Verdict { digest: digest("v2"), problems: vec![Problem::new("spec", "no")] });
        };
        assert_eq!(after(refused), "-ServingLastGoodConfig -InvalidSpec +Available +Available -InvalidSpec");
    }

    #[test]
    fn a_cluster_is_ready_while_it_sleeps_and_while_it_wakes() {
        let with_wanted = |wanted| {
            after(|facts| {
                (facts.autoscales, facts.has_been_ready) = (true, true);
                facts.workers = Rollout { wanted, ..Default::default() };
                report(facts).members.clear();
            })
        };
        assert_eq!(with_wanted(0), "+Available +Valid +Available +Asleep -Settled");
        assert_eq!(with_wanted(1), "+Available +Valid +Available -Starting +Starting");
    }

    #[test]
    fn silence_is_not_taken_for_health() {
        let silent = |facts: &mut Facts| {
            drop(facts.heard.staying.insert("c".into(), Heard::Silent("timed out".into())))
        };
        assert!(after(silent).starts_with("-CoordinatorUnreachable"));
    }
}
