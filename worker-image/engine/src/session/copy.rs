//! `COPY … TO`.

use datafusion::common::Result;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast;

use super::statement::Mode;
use super::{SqlSession, StatementResult};
use crate::execution::{PlacedQuery, Purpose};
use crate::sql;
use crate::tables::copy::Write;

impl SqlSession {
    pub(super) async fn copy(&self, copy: CopyToStatement, mode: &mut Mode<'_>) -> Result<StatementResult> {
        let (state, caches) = (&self.merged.state, &self.services.engine.caches);
        let source = match &copy.source {
            CopyToSource::Query(query) => {
                Statement::Statement(Box::new(ast::Statement::Query(query.clone())))
            }
            CopyToSource::Relation(name) => sql::parse(&format!("SELECT * FROM {name}"), state)?.remove(0),
        };
        let plan = self.plan(source, mode).await?;
        let plan = mode.bind(plan)?;
        let Mode::Run(parameters) = mode else { return Ok(StatementResult::count(0, None)) };
        let target = parameters.fill_path(&copy.target)?;
        self.named_tables.add_path(&target);
        let write = Write::new(&target, &copy, plan.schema().as_arrow(), &self.config.storage, state).await?;
        write.check_target(state).await?;
        let (mut query, _) = self.prepare(plan, Purpose::Files).await?;
        let schema = query.local.schema();
        query.local = write.plan(query.local)?;
        let PlacedQuery { placement, plan, context, .. } = self.runner().place(&query).await?;
        let count = write.run(plan, &schema, context, state, &caches.schemas, &self.committing).await?;
        caches.listings.invalidate();
        Ok(StatementResult::count(count, Some(placement)))
    }
}
