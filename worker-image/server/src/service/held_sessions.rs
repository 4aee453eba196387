//! Temporary tables and views for a client that has no connection of its own here, but keeps one call open.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use querycluster_config::wire::NO_HELD_SESSION;
use querycluster_engine::{ErrorKind, Temporaries};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Result;

const MAX_PER_USER: usize = 256;

#[derive(Clone, Default)]
pub struct HeldSessions {
    /// By id, each with its user.
    all: Arc<Mutex<HashMap<String, (String, Temporaries)>>>,
    /// The calls must end with this, or the coordinator would wait for them.
    pub closed: CancellationToken,
}

/// The session ends when this is dropped.
pub struct HeldSession {
    pub id: String,
    sessions: HeldSessions,
}

impl HeldSessions {
    fn all(&self) -> MutexGuard<'_, HashMap<String, (String, Temporaries)>> {
        self.all.lock().expect("no panic while locked")
    }

    pub fn open(&self, user: &str) -> Result<HeldSession> {
        let (mut all, id) = (self.all(), Uuid::new_v4().to_string());
        if all.values().filter(|(owner, _)| owner == user).count() >= MAX_PER_USER {
            return Err(
                ErrorKind::OutOfResources.error(format!("{user} has {MAX_PER_USER} shells open already"))
            );
        }
        all.insert(id.clone(), (user.to_owned(), Temporaries::default()));
        Ok(HeldSession { id, sessions: self.clone() })
    }

    pub(super) fn get(&self, id: &str, user: &str) -> Result<Temporaries> {
        let found = self.all().get(id).filter(|(owner, _)| owner == user).map(|(_, found)| found.clone());
        found.ok_or_else(|| ErrorKind::Unavailable.error(NO_HELD_SESSION))
    }

    /// For one that was got for this user. It may have ended since.
    pub(super) fn change(&self, id: &str, change: impl FnOnce(&mut Temporaries)) {
        if let Some((_, temporaries)) = self.all().get_mut(id) {
            change(temporaries);
        }
    }
}

impl Drop for HeldSession {
    fn drop(&mut self) {
        let _freed_after_the_lock = self.sessions.all().remove(&self.id);
    }
}
