//! Runs a script's statements in order. One that loses a worker runs again: until it commits or sends a row, it
//! has had no effect.

use std::sync::Arc;

use datafusion::arrow::compute::concat_batches;
use datafusion::common::Result;
use datafusion::error::DataFusionError;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::TryStreamExt;

use super::script::Step;
use super::settings::Variable;
use super::statement::Mode;
use super::{Script, SqlSession, StatementResult, in_statement};
use crate::common::error::may_be_stale_listing;
use crate::sql::Parameters;

impl SqlSession {
    /// Returns the result of the last statement.
    pub async fn run_script(&mut self, script: Script, parameters: &Parameters) -> Result<StatementResult> {
        let refresh = self.refresh_listings();
        let (last, count) = self.run_all_but_last(script, parameters).await.inspect_err(&refresh)?;
        let started = async {
            loop {
                match self.start(&last, parameters, true).await {
                    Err(error) => self.runner().allow_retry(error)?,
                    result => return result,
                }
            }
        };
        let result =
            started.await.map_err(|error| in_statement(error, count, count)).inspect_err(&refresh)?;
        let rows = RecordBatchStreamAdapter::new(result.rows.schema(), result.rows.inspect_err(refresh));
        Ok(StatementResult { rows: Box::pin(rows), ..result })
    }

    /// Gives one batch with the first rows, and as `written` the number of all. No row leaves before the end, so
    /// the last statement can start over however large its result is.
    pub async fn summarize_script(
        &mut self,
        script: Script,
        parameters: &Parameters,
        preview_rows: usize,
    ) -> Result<StatementResult> {
        let refresh = self.refresh_listings();
        let (last, count) = self.run_all_but_last(script, parameters).await.inspect_err(&refresh)?;
        let summary = self.run_to_end(&last, parameters, Some(preview_rows)).await;
        summary.map_err(|error| in_statement(error, count, count)).inspect_err(refresh)
    }

    /// After an error, the next request must see the files as they are now.
    fn refresh_listings(&self) -> impl Fn(&DataFusionError) + use<> {
        let (engine, opened) = (Arc::clone(&self.services.engine), Arc::clone(&self.opened_locations));
        move |error| {
            if may_be_stale_listing(error) {
                engine.caches.listings.invalidate_at(&opened.lock().expect("no panic while locked"));
            }
        }
    }

    /// Returns the last statement, and the number of statements.
    async fn run_all_but_last(&mut self, script: Script, parameters: &Parameters) -> Result<(Step, usize)> {
        let mut statements = self.begin(script);
        let count = statements.len();
        let last = statements.pop().expect("a script has a statement");
        for (statement, position) in statements.iter().zip(1..) {
            let ended = self.run_to_end(statement, parameters, None).await;
            ended.map_err(|error| in_statement(error, position, count))?;
            self.merged.workers.iter().for_each(|workers| workers.begin_statement());
        }
        Ok((last, count))
    }

    /// Only the last statement has `preview_rows`.
    async fn run_to_end(
        &mut self,
        statement: &Step,
        parameters: &Parameters,
        preview_rows: Option<usize>,
    ) -> Result<StatementResult> {
        loop {
            let attempt = async {
                let result = self.start(statement, parameters, preview_rows.is_some()).await?;
                summarize(result, preview_rows.unwrap_or(0)).await
            };
            match attempt.await {
                Err(error) => self.runner().allow_retry(error)?,
                summary => return summary,
            }
        }
    }

    async fn start(
        &mut self,
        statement: &Step,
        parameters: &Parameters,
        is_last: bool,
    ) -> Result<StatementResult> {
        if matches!(Variable::of(&statement.statement), Ok(None)) {
            self.ran_with = Some(self.merged.session.clone());
        }
        let mut result = self.perform(statement.clone(), &mut Mode::Run(parameters)).await?;
        if is_last && result.written.is_none() && result.placement.is_some() {
            for extension in self.services.engine.extensions()?.select(&self.merged.spec.extensions)? {
                let options = self.merged.state.config_options();
                result.rows = extension.watch_result(result.rows, options, &self.merged.session);
            }
        }
        Ok(result)
    }
}

async fn summarize(result: StatementResult, mut preview_rows: usize) -> Result<StatementResult> {
    let StatementResult { mut rows, written, placement } = result;
    let (mut count, mut preview) = (0, Vec::new());
    while let Some(batch) = rows.try_next().await? {
        count += batch.num_rows() as u64;
        let shown = preview_rows.min(batch.num_rows());
        preview.extend((shown > 0).then(|| batch.slice(0, shown)));
        preview_rows -= shown;
    }
    let preview = StatementResult::of(concat_batches(&rows.schema(), &preview)?);
    Ok(StatementResult { written: written.or(Some(count)), placement, ..preview })
}
