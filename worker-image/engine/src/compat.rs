//! The names under which programs that embed the engine first knew these items.

use datafusion::common::Result;

pub use crate::common::map_stream::MapStreamExec as Around;
pub use crate::execution::{WorkerLease as Crew, prepare_task as pace_joins};
pub use crate::session::{
    QueueKind as Lane, SessionRequest as Job, SqlSession as Conversation, StatementResult as Outcome,
};

impl Conversation {
    #[doc(hidden)]
    pub fn job(&self) -> &Job {
        self.request()
    }

    #[doc(hidden)]
    pub fn lane(&self, sql: &str) -> Result<Lane> {
        Ok(self.parse(sql)?.queue())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures::TryStreamExt;
    use querycluster_config::Caller;

    use crate::{Conversation, Engine, Job, Lane, Outcome, Parameters, Resources, Services};

    #[tokio::test]
    async fn a_program_written_with_the_first_names_still_runs() {
        let engine = Arc::new(Engine::new("test", Resources { threads: 1, ..Resources::default() }).unwrap());
        let services = Services { engine, workers: None, system: None };
        let job = Job { name: "embedded".to_owned(), ..Job::default() };
        let mut conversation = Conversation::new(services, Arc::default(), Caller::Admin, job).unwrap();
        assert_eq!(conversation.job().name, "embedded");
        assert_eq!(conversation.lane("SELECT 1").unwrap(), Lane::Queries);
        let Outcome { rows, .. } = conversation.run("SELECT 1", &Parameters::default()).await.unwrap();
        assert_eq!(rows.try_collect::<Vec<_>>().await.unwrap()[0].num_rows(), 1);
    }
}
