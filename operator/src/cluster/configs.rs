//! The ConfigMap: the candidate that coordinators check, and the accepted config that they serve.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use querycluster_config::wire::{ACCEPTED_KEY, CANDIDATE_KEY};
use querycluster_config::{ClusterConfig, Problem, Report, digest};

use crate::render::{COORDINATOR, Parent};

/// Both as JSON, since their digests are of the text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configs {
    pub candidate: Option<String>,
    pub accepted: Option<String>,
}

impl Configs {
    pub fn stored(map: Option<&ConfigMap>) -> Self {
        let value = |key| map?.data.as_ref()?.get(key).cloned();
        Self { candidate: value(CANDIDATE_KEY), accepted: value(ACCEPTED_KEY) }
    }

    /// With a new candidate, if there is one, which is promoted once coordinators find it valid.
    pub fn advanced<'a>(
        self,
        candidate: Option<&ClusterConfig>,
        reports: impl Iterator<Item = &'a Report>,
    ) -> Self {
        let Some(candidate) = candidate else { return self };
        let mut next =
            Self { candidate: Some(serde_json::to_string(candidate).expect("plain data")), ..self };
        if next.verdict(reports).is_some_and(<[Problem]>::is_empty) {
            next.accepted = next.candidate.clone();
        }
        next
    }

    /// What coordinators say of the candidate. One that refuses it outweighs any that do not.
    pub fn verdict<'a>(&self, reports: impl Iterator<Item = &'a Report>) -> Option<&'a [Problem]> {
        let candidate = self.candidate_digest()?;
        let verdicts = reports
            .filter_map(|report| report.verdict.as_ref())
            .filter(|verdict| verdict.digest == candidate);
        verdicts.map(|verdict| &verdict.problems[..]).max_by_key(|problems| problems.len())
    }

    pub fn candidate_digest(&self) -> Option<String> {
        self.candidate.as_ref().map(digest)
    }

    pub fn is_promoted(&self) -> bool {
        self.candidate.is_some() && self.candidate == self.accepted
    }

    pub fn candidate(&self) -> Option<ClusterConfig> {
        serde_json::from_str(self.candidate.as_ref()?).ok()
    }

    pub fn accepted(&self) -> Option<ClusterConfig> {
        serde_json::from_str(self.accepted.as_ref()?).ok()
    }

    pub fn config_map(&self, parent: &Parent, mut data: BTreeMap<String, String>) -> ConfigMap {
        let configs = [(CANDIDATE_KEY, self.candidate.clone()), (ACCEPTED_KEY, self.accepted.clone())];
        data.extend(configs.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        ConfigMap {
            metadata: parent.metadata(parent.child_name("config"), COORDINATOR),
            data: Some(data),
            ..Default::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use querycluster_config::Verdict;

    use super::*;

    #[test]
    fn a_candidate_is_promoted_only_on_its_own_unopposed_verdict() {
        let config = ClusterConfig::default();
        let before = Configs { candidate: Some("old".to_owned()), accepted: Some("old".to_owned()) };
        let offered = before.clone().advanced(Some(&config), [].iter());
        let says = |digest: Option<String>, problems| Report {
            verdict: Some(Verdict { digest: digest.unwrap(), problems }),
            ..Default::default()
        };
        let valid = says(offered.candidate_digest(), vec![]);
        let invalid = says(offered.candidate_digest(), vec![Problem::new("spec", "no")]);
        let stale = says(before.candidate_digest(), vec![]);
        for (reports, promoted) in [
            (vec![], false),
            (vec![&stale], false),
            (vec![&valid, &invalid], false),
            (vec![&stale, &valid], true),
        ] {
            let after = before.clone().advanced(Some(&config), reports.into_iter());
            assert_eq!((after.is_promoted(), after.accepted == before.accepted), (promoted, !promoted));
        }
    }
}
