//! `limits.queryTimeout`.

use querycluster_config::{Duration, Limits};
use querycluster_engine::ErrorKind;
use tokio::time::{Instant, sleep_until};

use super::Result;

pub(super) struct Deadline(Option<(Instant, Duration)>);

impl Deadline {
    pub fn from_now(limits: &Limits) -> Self {
        Self(limits.query_timeout.and_then(|limit| Some((Instant::now().checked_add(limit.0)?, limit))))
    }

    pub async fn bound<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Some((deadline, limit)) = self.0 else { return work.await };
        tokio::select! {
            biased;
            () = sleep_until(deadline) => {
                Err(ErrorKind::TimedOut.error(format!("the query did not end within limits.queryTimeout ({limit})")))
            }
            done = work => done,
        }
    }
}
