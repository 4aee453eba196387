//! From a logical plan to a physical one for a single process.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::ExecutionPlan;

use super::large_values::project_large_values;
use super::planning::within_budget;
use crate::common::options::QcOptions;
use crate::common::session_spec::{Paths, SessionSpec};
use crate::extensions::{apply_rules, name_shadowed_functions};
use crate::io::storage::SessionPaths;
use crate::postgres::{PgCatalog, read_literals};
use crate::repairs::{after_optimizer, check_centroids, stop_early_only_unordered, without_internal_zone};
use crate::tables::row_filter::hides_rows;

/// A query with its plan for one process.
pub struct Query {
    pub state: SessionState,
    /// Its paths include the tables that the plan reads.
    pub spec: SessionSpec,
    /// The plan before optimization.
    pub logical: LogicalPlan,
    pub optimized: LogicalPlan,
    pub local: Arc<dyn ExecutionPlan>,
    /// False if a row filter hides rows from the user: scan metrics would reveal them.
    pub may_count: bool,
}

/// What a query's rows are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Result,
    /// They are written by `COPY`.
    Files,
    /// They are stored by `CREATE TABLE`, or in a lake table, for later statements to read.
    Table,
}

impl Query {
    pub(crate) async fn plan(
        state: SessionState,
        spec: &SessionSpec,
        logical: LogicalPlan,
        purpose: Purpose,
    ) -> Result<Self> {
        within_budget(&state.config().clone(), Self::optimize(state, spec.clone(), logical, purpose)).await
    }

    async fn optimize(
        mut state: SessionState,
        spec: SessionSpec,
        logical: LogicalPlan,
        purpose: Purpose,
    ) -> Result<Self> {
        if QcOptions::of(state.config_options()).preserve_insertion_order {
            let execution = &mut state.config_mut().options_mut().execution;
            execution.target_partitions = 1;
            // Under a LIMIT, a scan keeps whichever files' statistics arrive first.
            execution.collect_statistics = false;
        }
        let analyzed = analyze(logical.clone(), &state, purpose)?;
        let optimized = state.optimizer().optimize(analyzed, &state, |_, _| {})?;
        let optimized = name_shadowed_functions(optimized, &state)?;
        let optimized = after_optimizer(project_large_values(optimized)?, &state)?;
        check_centroids(&optimized)?;
        let local = physical(&optimized, &state, purpose).await?;
        let (spec, may_count) = (with_paths(&spec, &state), !hides_rows(&logical)?);
        Ok(Self { state, spec, may_count, logical, optimized, local })
    }

    /// A query in the same session, for a plan that is optimized already.
    pub(crate) async fn with_plan(&self, optimized: LogicalPlan, purpose: Purpose) -> Result<Self> {
        let (state, spec, logical) = (self.state.clone(), self.spec.clone(), self.logical.clone());
        let may_count = self.may_count;
        within_budget(self.state.config(), async move {
            let local = physical(&optimized, &state, purpose).await?;
            Ok(Self { state, spec, logical, optimized, local, may_count })
        })
        .await
    }

    /// All the rows of a table as they are stored, with no rule or extension in between.
    pub(crate) async fn scan(
        state: SessionState,
        spec: &SessionSpec,
        table: Arc<dyn TableProvider>,
    ) -> Result<Self> {
        let (scan, options) = (table.scan(&state, None, &[], None).await?, state.config_options());
        let local = scan.repartitioned(options.execution.target_partitions, options)?.unwrap_or(scan);
        let logical = LogicalPlanBuilder::scan("files", provider_as_source(table), None)?.build()?;
        let spec = with_paths(spec, &state);
        Ok(Self { state, spec, may_count: false, optimized: logical.clone(), logical, local })
    }
}

async fn physical(
    plan: &LogicalPlan,
    state: &SessionState,
    purpose: Purpose,
) -> Result<Arc<dyn ExecutionPlan>> {
    let plan = state.query_planner().create_physical_plan(plan, state).await?;
    stop_early_only_unordered(apply_rules(plan, state, purpose == Purpose::Result)?)
}

fn with_paths(spec: &SessionSpec, state: &SessionState) -> SessionSpec {
    SessionSpec { paths: SessionPaths::of(state).paths().map(Paths::for_workers), ..spec.clone() }
}

/// The plan with the types that its rows will have.
pub(crate) fn analyze(plan: LogicalPlan, state: &SessionState, purpose: Purpose) -> Result<LogicalPlan> {
    let is_postgres = PgCatalog::of(state).is_some();
    let plan = if is_postgres { read_literals(plan, state)? } else { plan };
    let analyzed = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?;
    // A Postgres client has been told that the zone is UTC, and has a type for an instant.
    let keeps_zone = purpose == Purpose::Table || (purpose == Purpose::Result && is_postgres);
    if keeps_zone { Ok(analyzed) } else { without_internal_zone(analyzed) }
}
