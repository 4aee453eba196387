//! For a client whose connection lasts. Each of its statements has a session, so that an edit of the cluster holds
//! from the next one, and what they define is carried from one to the other.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::sql::parser::Statement;
use querycluster_config::{Caller, ClusterConfig, TableName};

use super::merged::workers_of;
use super::{Services, SessionRequest, SqlSession};
use crate::catalog::Definition;
use crate::postgres::PostgresConnection;
use crate::sql::TextUses;

/// The tables, views and prepared statements that SQL has made in `main`.
#[derive(Clone, Default)]
pub struct Temporaries {
    definitions: Vec<(TableName, Definition)>,
    prepared: HashMap<String, Statement>,
    text_uses: TextUses,
}

impl Temporaries {
    /// Whether there was such a one.
    pub fn deallocate(&mut self, name: &str) -> bool {
        self.prepared.remove(name).is_some()
    }

    pub fn deallocate_all(&mut self) {
        self.prepared.clear();
    }

    pub fn drop_tables(&mut self) {
        self.definitions.clear();
    }

    /// As in PostgreSQL, what has been prepared since stays.
    pub fn roll_back_to(&mut self, earlier: &Self) {
        self.definitions = earlier.definitions.clone();
    }
}

impl SqlSession {
    /// Whether a new session of these would be the same. If so, this one can run another script once its rows are read.
    pub fn is_of(&self, config: &Arc<ClusterConfig>, caller: &Caller, request: &SessionRequest) -> bool {
        Arc::ptr_eq(&self.config, config) && self.caller == *caller && self.request == *request
    }

    /// Makes it the session of a connection's next statement.
    pub fn attach(
        &mut self,
        services: Services,
        temporaries: &Temporaries,
        postgres: PostgresConnection,
    ) -> Result<()> {
        self.merged.workers = workers_of(&self.merged.state, &services)?;
        self.restore(temporaries);
        (self.services, self.postgres) = (services, Some(postgres));
        (self.has_written, self.has_defined, self.ran_with) = (false, false, None);
        self.memory().begin_query();
        Ok(())
    }

    /// Gives it what earlier statements have defined.
    pub fn restore(&mut self, temporaries: &Temporaries) {
        self.catalog.set_temporary(&temporaries.definitions);
        (self.prepared, self.text_uses) = (temporaries.prepared.clone(), temporaries.text_uses.clone());
    }

    /// Takes over what the statements have defined and dropped.
    pub fn save(&self, temporaries: &mut Temporaries) {
        (temporaries.definitions, temporaries.prepared) = (self.catalog.temporary(), self.prepared.clone());
        // How one query uses a column must not change its type for the next.
        if self.has_defined {
            temporaries.text_uses = self.text_uses.clone();
        }
    }

    pub fn has_written(&self) -> bool {
        self.has_written
    }
}
