//! The queries of all of a cluster's coordinators, also of those that have ended.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use querycluster_config::Caller;

use super::{Archive, CancelKeys, History, QueryDetails, QueryRow, Result};

/// The other coordinators. Without a `user`, everyone's queries are meant.
#[async_trait]
pub trait PeerHistory: Send + Sync {
    async fn queries(&self, user: Option<&str>) -> Result<Vec<QueryRow>>;

    async fn details(&self, id: &str, user: Option<&str>) -> Result<Option<QueryDetails>>;

    async fn cancel(&self, id: &str, user: Option<&str>) -> Result<bool>;

    async fn cancel_by_key(&self, key: u64) -> Result<()>;
}

/// Shows each caller only the queries that they may see.
#[derive(Clone)]
pub struct ClusterHistory {
    pub local: Arc<History>,
    pub cancel_keys: CancelKeys,
    pub(super) peers: Arc<dyn PeerHistory>,
    pub(super) archive: Archive,
}

impl ClusterHistory {
    pub async fn queries(&self, caller: &Caller) -> Result<Vec<QueryRow>> {
        let user = caller.oversees_only();
        let mut remembered = self.peers.queries(user).await?;
        remembered.extend(self.local.rows(user));
        let ids: HashSet<_> = remembered.iter().map(|row| &row.id).collect();
        let mut all =
            self.archive.rows(|row| user.is_none_or(|user| user == row.user) && !ids.contains(&row.id));
        all.extend(remembered);
        Ok(all)
    }

    pub async fn details(&self, id: &str, caller: &Caller) -> Result<Option<QueryDetails>> {
        let user = caller.oversees_only();
        let remembered = match self.local.details(id, user) {
            None => self.peers.details(id, user).await?,
            here => here,
        };
        if remembered.is_some() { Ok(remembered) } else { Ok(self.archive.details(id, user).await?) }
    }

    /// Stops what the connection with this key is running, at whichever coordinator it is.
    pub async fn cancel_by_key(&self, key: u64) -> Result<()> {
        if self.cancel_keys.cancel(key) { Ok(()) } else { self.peers.cancel_by_key(key).await }
    }

    /// False if no such query is waiting or running.
    pub async fn cancel(&self, id: &str, caller: &Caller) -> Result<bool> {
        let user = caller.oversees_only();
        Ok(self.local.cancel(id, user) || self.peers.cancel(id, user).await?)
    }
}
