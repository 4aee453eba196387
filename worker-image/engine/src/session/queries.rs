//! From a logical plan to its rows.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::LogicalPlan;

use super::{SqlSession, StatementResult};
use crate::common::options::QcOptions;
use crate::execution::{Computed, Placement, Purpose, Query, Runner, Sharing};
use crate::extensions::PlannedQuery;

impl SqlSession {
    pub(super) async fn plan_query(&self, plan: LogicalPlan, purpose: Purpose) -> Result<Query> {
        if let LogicalPlan::Copy(_) | LogicalPlan::Ddl(_) | LogicalPlan::Statement(_) = plan {
            return plan_err!(
                "only a query can go here; for a COPY or CREATE TABLE, give the query inside it"
            );
        }
        // DataFusion's own would show what a row filter hides.
        if let LogicalPlan::Explain(_) | LogicalPlan::Analyze(_) = plan {
            return plan_err!("an EXPLAIN cannot be explained");
        }
        Query::plan(self.state_for(&plan).await?, &self.merged.spec, plan, purpose).await
    }

    /// The query once its repeated aggregates are computed, and where they were if that was on workers.
    pub(super) async fn prepare(
        &self,
        plan: LogicalPlan,
        purpose: Purpose,
    ) -> Result<(Query, Option<Placement>)> {
        let (mut sharing, mut on_workers) = (Sharing::new(self.checked(plan, purpose).await?), None);
        while let Some(Computed { placed, .. }) = sharing.compute_next(&self.runner()).await? {
            on_workers = placed.placement.if_distributed().or(on_workers);
        }
        Ok((sharing.rest(purpose).await?, on_workers))
    }

    /// The query, unless an extension refuses it.
    pub(super) async fn checked(&self, plan: LogicalPlan, purpose: Purpose) -> Result<Query> {
        let query = self.plan_query(plan, purpose).await?;
        let (optimized, physical) = (&query.optimized, &query.local);
        let planned = PlannedQuery { optimized, physical, options: query.state.config_options() };
        for extension in self.services.engine.extensions()?.select(&query.spec.extensions)? {
            extension.admit(&planned, &self.merged.session)?;
        }
        Ok(query)
    }

    pub(super) fn runner(&self) -> Runner {
        Runner {
            workers: self.merged.workers.clone(),
            worker_wait_timeout: self.config.limits.worker_wait_timeout(),
            retries: QcOptions::of(self.merged.state.config_options()).retries,
        }
    }

    pub(super) async fn read(&self, logical: LogicalPlan, purpose: Purpose) -> Result<StatementResult> {
        let (query, on_workers) = self.prepare(logical, purpose).await?;
        let (rows, placement) = self.runner().read(query, purpose).await?;
        let placement = placement.if_distributed().or(on_workers).unwrap_or(placement);
        Ok(StatementResult { rows, written: None, placement: Some(placement) })
    }
}
