//! `EXPLAIN`: where the query would run and why, then the plan that would really run.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt};

use super::statement::Mode;
use super::{SqlSession, StatementResult};
use crate::execution::{Computed, PlacedQuery, Placement, Purpose, Sharing, batches_to_read};
use crate::repairs::changes_rows;

impl SqlSession {
    pub(super) async fn explain(
        &self,
        plan: LogicalPlan,
        verbose: bool,
        mode: &Mode<'_>,
    ) -> Result<StatementResult> {
        if !mode.runs() {
            return lines("");
        }
        let (plan, purpose) = match plan {
            LogicalPlan::Copy(copy) => (Arc::unwrap_or_clone(copy.input), Purpose::Files),
            // Planning it changes the table.
            change if changes_rows(&change) => return plan_err!("a DELETE or an UPDATE cannot be explained"),
            query => (query, Purpose::Result),
        };
        let query = self.plan_query(plan, purpose).await?;
        let mut text = self.render(query.place(self.merged.workers.as_deref()).await?, false).await?;
        if verbose {
            text += &format!("\nlogical plan:\n{}", query.optimized.display_indent());
        }
        let mut sharing = Sharing::new(query);
        while let Some((aggregate, _, uses)) = sharing.next().await? {
            text += &format!("\nto be computed once for {uses} uses: {}", aggregate.plan.display());
        }
        lines(&text)
    }

    pub(super) async fn analyze(&self, plan: LogicalPlan, mode: &Mode<'_>) -> Result<StatementResult> {
        if !mode.runs() {
            return lines("");
        }
        let batches = batches_to_read(&plan);
        let (mut sharing, mut parts) =
            (Sharing::new(self.checked(plan, Purpose::Result).await?), String::new());
        while let Some(Computed { placed, uses, is_kept }) = sharing.compute_next(&self.runner()).await? {
            let outcome = if is_kept { "computed once" } else { "computed but not kept" };
            parts += &format!("\n{outcome} for {uses} uses, {}", self.render(placed, true).await?);
        }
        let placed = self.runner().place(&sharing.rest(Purpose::Result).await?).await?;
        let rows = execute_stream(Arc::clone(&placed.plan), Arc::clone(&placed.context))?;
        rows.take(batches).try_for_each(async |_| Ok(())).await?;
        lines(&(self.render(placed, true).await? + &parts))
    }

    async fn render(
        &self,
        PlacedQuery { placement, plan, may_count, .. }: PlacedQuery,
        metrics: bool,
    ) -> Result<String> {
        let note = if metrics && !may_count { "no metrics: a table has a rowFilter\n" } else { "" };
        let metrics = metrics && may_count;
        let plan = match (&placement, &self.merged.workers) {
            (Placement::Distributed { .. }, Some(workers)) => workers.render(plan, metrics).await?,
            _ if metrics => DisplayableExecutionPlan::with_metrics(plan.as_ref()).indent(false).to_string(),
            _ => DisplayableExecutionPlan::new(plan.as_ref()).indent(false).to_string(),
        };
        // The names of files hold partition values, which a filter or a view may hide.
        let plan = if self.merged.grants.is_some() { without_files(&plan) } else { plan };
        Ok(format!("{placement}\n{note}{}", plan.trim_end()))
    }
}

fn without_files(plan: &str) -> String {
    let line = |line: &str| match line.split_once("file_groups=") {
        Some((scan, _)) => format!("{scan}files are not shown\n"),
        None => format!("{line}\n"),
    };
    plan.lines().map(line).collect()
}

fn lines(text: &str) -> Result<StatementResult> {
    let lines: ArrayRef = Arc::new(StringArray::from_iter_values(text.lines().collect::<Vec<_>>()));
    Ok(StatementResult::of(RecordBatch::try_from_iter([("plan", lines)])?))
}
