//! Which queue a request joins, under which limits.

use std::collections::HashMap;
use std::sync::Mutex;

use querycluster_config::Limits;
use querycluster_engine::QueueKind;

use super::Result;
use super::queue::{Capacity, Permit, Queue, Share};

const SYSTEM_CAPACITY: Capacity = Capacity { running: 1, waiting: 200 };

#[derive(Default)]
pub struct Admission {
    queries: Queue,
    /// One queue for each user, so that a slow table holds up only its readers.
    planning: Mutex<HashMap<String, Queue>>,
    /// One queue for each user, so that anyone can inspect a cluster that others have filled.
    system: Mutex<HashMap<String, Queue>>,
    system_planning: Mutex<HashMap<String, Queue>>,
}

fn capacity(limits: &Limits) -> Capacity {
    Capacity { running: limits.max_concurrent_queries(), waiting: limits.max_queued_queries() }
}

fn join_own(queues: &Mutex<HashMap<String, Queue>>, user: &str, capacity: Capacity) -> Result<Permit> {
    queues
        .lock()
        .expect("no panic while locked")
        .entry(user.to_owned())
        .or_default()
        .join(user, None, capacity)
}

impl Admission {
    /// `None` if the script waits for nothing.
    pub(super) fn join(
        &self,
        kind: QueueKind,
        user: &str,
        share: Option<Share>,
        limits: &Limits,
    ) -> Result<Option<Permit>> {
        match kind {
            QueueKind::Queries => self.queries.join(user, share, capacity(limits)).map(Some),
            QueueKind::SystemTables => join_own(&self.system, user, SYSTEM_CAPACITY).map(Some),
            QueueKind::Call => Ok(None),
        }
    }

    /// Runs work that plans or reads metadata. It counts against the queue's size as a query does, but has
    /// separate slots: a client that plans before it runs would otherwise wait for the running queries twice.
    pub(super) async fn plan<T>(
        &self,
        kind: QueueKind,
        user: &str,
        limits: &Limits,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match kind {
            QueueKind::Queries => {}
            QueueKind::SystemTables => {
                let permit = join_own(&self.system_planning, user, SYSTEM_CAPACITY)?;
                permit.slot().await?;
                return work.await;
            }
            QueueKind::Call => return work.await,
        }
        let entry = self.queries.reserve(user, capacity(limits))?;
        let planned = async {
            // The other queue bounds how many wait here.
            let permit =
                join_own(&self.planning, user, Capacity { waiting: usize::MAX, ..capacity(limits) })?;
            permit.slot().await?;
            work.await
        };
        tokio::select! {
            biased;
            done = planned => done,
            displaced = entry.evicted() => Err(displaced),
        }
    }

    /// How many queries are running, and how many requests are queued.
    pub fn counts(&self) -> (usize, usize) {
        self.queries.counts()
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::pin::pin;

    use futures::poll;
    use querycluster_engine::ErrorKind;

    use super::*;

    fn limits(running: usize, waiting: usize) -> Limits {
        let limits = serde_json::json!({"maxConcurrentQueries": running, "maxQueuedQueries": waiting});
        serde_json::from_value(limits).unwrap()
    }

    #[tokio::test]
    async fn planning_needs_a_place_but_waits_for_no_running_query() {
        let (admission, limits) = (Admission::default(), limits(1, 1));
        let plan = async |kind| admission.plan(kind, "a", &limits, async { Ok(()) }).await;
        let _running = admission.join(QueueKind::Queries, "a", None, &limits).unwrap();
        assert_eq!(plan(QueueKind::Queries).await, Ok(()));
        let _waiting = admission.join(QueueKind::Queries, "a", None, &limits).unwrap();
        assert_eq!(plan(QueueKind::Queries).await.unwrap_err().kind, ErrorKind::OutOfResources);
        assert_eq!((plan(QueueKind::SystemTables).await, plan(QueueKind::Call).await), (Ok(()), Ok(())));
    }

    #[tokio::test]
    async fn a_users_planning_waits_only_for_their_own() {
        let (admission, limits) = (Admission::default(), limits(1, 5));
        let mut slow = Box::pin(admission.plan::<()>(QueueKind::Queries, "a", &limits, pending()));
        let mut quick = pin!(admission.plan(QueueKind::Queries, "a", &limits, async { Ok(()) }));
        assert!(poll!(&mut slow).is_pending() && poll!(&mut quick).is_pending());
        assert_eq!(admission.plan(QueueKind::Queries, "b", &limits, async { Ok(()) }).await, Ok(()));
        assert_eq!(admission.counts(), (0, 0));
        drop(slow);
        assert_eq!(quick.await, Ok(()));
    }
}
