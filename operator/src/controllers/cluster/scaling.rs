//! How many workers each Deployment is to have. The answer goes into Deployments only, never into a spec.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use querycluster_api::Autoscaling;
use serde::Deserialize;

use crate::model::names::{MAIN_POOL, POOL_LABEL};

/// The part of a spec that scaling needs. It is read apart, so that it holds whatever else is refused.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Sizes {
    pub suspend: bool,
    pub disruption_budgets: Option<bool>,
    pub coordinator: Size,
    workers: Option<Size>,
    worker_pools: Vec<Size>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Size {
    name: String,
    pub replicas: Option<usize>,
    autoscaling: Option<Autoscaling>,
}

/// What the autoscaler goes by.
pub struct Observed {
    /// Absent if some coordinator has not said. Silence is not idleness.
    pub queries: Option<usize>,
    pub replicas: usize,
    /// A new revision takes over only once it has a worker.
    pub is_upgrading: bool,
}

pub struct Counts {
    by_pool: BTreeMap<String, usize>,
    pub autoscales: bool,
    /// When the count may fall with nothing else changing.
    pub recheck: Option<Duration>,
}

impl Sizes {
    pub fn of(spec: &serde_json::Value) -> serde_json::Result<Self> {
        Option::deserialize(spec).map(Option::unwrap_or_default)
    }

    pub fn counts(&self, history: &mut History, observed: &Observed, now: Instant) -> Counts {
        let mut by_pool: BTreeMap<_, _> =
            self.worker_pools.iter().map(|pool| (pool.name.clone(), pool.replicas.unwrap_or(0))).collect();
        let autoscaling = self.workers.as_ref().and_then(|workers| workers.autoscaling.as_ref());
        let (own, recheck) = match autoscaling {
            Some(autoscaling) => history.advance(autoscaling, by_pool.values().sum(), observed, now),
            None => {
                *history = History::default();
                (self.workers.as_ref().and_then(|workers| workers.replicas).unwrap_or(0), None)
            }
        };
        by_pool.extend(self.workers.as_ref().map(|_| (MAIN_POOL.to_owned(), own)));
        Counts { by_pool, autoscales: autoscaling.is_some(), recheck }
    }
}

impl Counts {
    /// Absent for a pool that the spec no longer has, and for the coordinator.
    pub fn of(&self, deployment: &Deployment) -> Option<usize> {
        self.by_pool.get(deployment.labels().get(POOL_LABEL)?).copied()
    }
}

/// What was needed lately. A cluster grows at once, and shrinks to the most that it has needed within
/// `idleTimeout`. It is kept in memory only: a new operator takes the workers that it finds to be needed now.
#[derive(Default)]
pub struct History {
    last_needed: BTreeMap<usize, Instant>,
    /// This has been needed ever since the last look.
    needed: usize,
    decided: usize,
}

impl History {
    fn advance(
        &mut self,
        autoscaling: &Autoscaling,
        in_pools: usize,
        observed: &Observed,
        now: Instant,
    ) -> (usize, Option<Duration>) {
        let found = if self.last_needed.is_empty() { observed.replicas } else { 0 };
        let needed = observed.queries.map(|queries| autoscaling.workers_for(queries, in_pools));
        for workers in [found, self.needed] {
            self.last_needed.insert(workers, now);
        }
        self.needed = needed.unwrap_or(0);
        self.last_needed.retain(|workers, at| *workers == 0 || now - *at < autoscaling.idle_timeout());
        let (held, at) = self.last_needed.last_key_value().expect("one has just been added");
        let recheck = (*held > self.needed).then(|| autoscaling.idle_timeout().saturating_sub(now - *at));
        let unsure = if needed.is_none() { self.decided } else { 0 };
        self.decided = autoscaling.bound(self.needed.max(*held).max(unsure));
        (self.decided.max(observed.is_upgrading.into()), recheck)
    }
}

/// By the cluster's UID.
#[derive(Default)]
pub struct Histories(pub Mutex<HashMap<String, History>>);

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is a second, and the queries that are reported then.
    fn play(spec: &str, found: usize, steps: &[(u64, Option<usize>)]) -> Vec<usize> {
        let sizes: Sizes = serde_saphyr::from_str(spec).unwrap();
        let (start, mut history, mut replicas) = (Instant::now(), History::default(), found);
        let step = |(second, queries): &(u64, _)| {
            let observed = Observed { queries: *queries, replicas, is_upgrading: false };
            replicas = sizes.counts(&mut history, &observed, start + Duration::from_secs(*second)).by_pool
                [MAIN_POOL];
            replicas
        };
        steps.iter().map(step).collect()
    }

    const SPEC: &str = "workers: {autoscaling: {max: 4, idleTimeout: 60s}}";

    #[test]
    fn it_grows_at_once_and_shrinks_only_to_what_the_whole_timeout_needed() {
        let steps =
            [(0, 0), (1, 1), (2, 9), (100, 2), (130, 0), (159, 1), (160, 0), (190, 0), (219, 0), (220, 0)];
        assert_eq!(
            play(SPEC, 0, &steps.map(|(at, queries)| (at, Some(queries)))),
            [0, 1, 4, 4, 4, 4, 2, 1, 1, 0]
        );
    }

    #[test]
    fn neither_a_restart_nor_silence_shrinks_it() {
        assert_eq!(play(SPEC, 3, &[(0, Some(0)), (59, Some(0)), (60, Some(0))]), [3, 3, 0]);
        assert_eq!(play(SPEC, 0, &[(0, Some(2)), (1, None), (500, None), (501, Some(0))]), [2, 2, 2, 0]);
    }

    #[test]
    fn pools_count_and_the_bounds_hold() {
        let spec = "{workers: {autoscaling: {min: 1, max: 6, workersPerQuery: 4}}, workerPools: [{name: p, replicas: 3}]}";
        assert_eq!(play(spec, 0, &[(0, Some(0)), (1, Some(2)), (2, Some(3))]), [1, 5, 6]);
        assert_eq!(play(SPEC, 9, &[(0, None)]), [4]);
    }
}
