//! The cluster's and the profile's `limits.queryTimeout`, and a client's own limit.

use querycluster_config::{ClusterConfig, Duration};
use querycluster_engine::{ErrorKind, QueryError};
use tokio::time::{Instant, sleep_until};

use super::Result;

/// When it ends, how long it is, and what has set it.
type Limit = (Instant, Duration, &'static str);

pub(super) struct Deadline {
    cluster: Option<Limit>,
    profile: Option<Limit>,
    own: Option<Limit>,
}

fn from_now(limit: Option<Duration>, name: &'static str) -> Option<Limit> {
    Some((Instant::now().checked_add(limit?.0)?, limit?, name))
}

impl Deadline {
    /// `own` is the client's limit.
    pub fn from_now(config: &ClusterConfig, profile: Option<&str>, own: Option<std::time::Duration>) -> Self {
        let mut deadline = Self {
            cluster: from_now(config.limits.query_timeout, "limits.queryTimeout"),
            profile: from_now(config.limits_of(profile).query_timeout, "its profile's limits.queryTimeout"),
            own: None,
        };
        deadline.restart_own(own);
        deadline
    }

    pub fn restart_own(&mut self, limit: Option<std::time::Duration>) {
        self.own = from_now(limit.map(Duration), "statement_timeout");
    }

    /// Waits for it, and gives the error.
    pub async fn passed(&self) -> QueryError {
        let first = self
            .cluster
            .into_iter()
            .chain(self.profile)
            .chain(self.own)
            .min_by_key(|(deadline, ..)| *deadline);
        let Some((deadline, limit, name)) = first else { return std::future::pending().await };
        sleep_until(deadline).await;
        ErrorKind::TimedOut.error(format!("the query did not end within {name} ({limit})"))
    }

    pub async fn bound<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            late = self.passed() => Err(late),
            done = work => done,
        }
    }
}
