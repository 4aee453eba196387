//! Executes one statement.

use std::sync::Arc;
use std::task::Context;

use chrono::SubsecRound;
use datafusion::arrow::array::{AsArray, RecordBatch, UInt64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Execute, Expr, LogicalPlan, Statement as PlanStatement};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt, stream};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::script::Step;
use super::settings::Variable;
use super::{SqlSession, StatementResult, calls, changes};
use crate::catalog::Loader;
use crate::common::error::{denied, find_cause};
use crate::execution::{Placement, Purpose, analyze};
use crate::idioms::pivot_values;
use crate::io::storage::{PinnedVersions, SessionPaths};
use crate::repairs::output_schema;
use crate::sql::Parameters;

pub(super) enum Mode<'a> {
    Run(&'a Parameters),
    /// Changes the session as running would, but reads no row and writes no file.
    Describe {
        parameters: Option<&'a Parameters>,
        /// The plans whose parameters are still unbound.
        plans: Vec<LogicalPlan>,
    },
}

impl Mode<'_> {
    pub fn runs(&self) -> bool {
        matches!(self, Self::Run(_))
    }

    pub fn parameters(&self) -> Option<&Parameters> {
        match self {
            Self::Run(parameters) => Some(parameters),
            Self::Describe { parameters, .. } => *parameters,
        }
    }

    pub fn bind(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        match self {
            Self::Run(parameters) | Self::Describe { parameters: Some(parameters), .. } => {
                parameters.bind(plan)
            }
            Self::Describe { parameters: None, plans } => {
                plans.push(plan.clone());
                Ok(plan)
            }
        }
    }
}

impl StatementResult {
    pub(super) fn of(batch: RecordBatch) -> Self {
        let rows = Box::pin(RecordBatchStreamAdapter::new(batch.schema(), stream::iter([Ok(batch)])));
        Self { rows, written: None, placement: None }
    }

    pub(super) fn without_rows(schema: SchemaRef) -> Self {
        Self::of(RecordBatch::new_empty(schema))
    }

    /// For a statement that writes or changes rows.
    pub(super) fn count(rows: u64, placement: Option<Placement>) -> Self {
        Self { written: Some(rows), placement, ..Self::numbers([("count", rows)]) }
    }

    pub(super) fn numbers<const N: usize>(named: [(&str, u64); N]) -> Self {
        let columns = named.map(|(name, number)| (name, Arc::new(UInt64Array::from(vec![number])) as _));
        Self::of(RecordBatch::try_from_iter(columns).expect("each column has one row"))
    }

    pub(super) fn nothing() -> Self {
        Self::without_rows(Arc::new(Schema::empty()))
    }
}

impl SqlSession {
    pub(super) fn perform<'a>(
        &'a mut self,
        step: Step,
        mode: &'a mut Mode<'_>,
    ) -> BoxFuture<'a, Result<StatementResult>> {
        self.committing.set(false);
        let planning_memory = step.planning_memory.clone();
        let mut work = match self.postgres {
            Some(_) => self.perform_for_postgres(step, mode).boxed(),
            None => self.perform_plain(step, mode).boxed(),
        };
        let is_threaded =
            Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
        if planning_memory.is_none() || !is_threaded {
            return work;
        }
        // DataFusion may take seconds to turn long SQL into a plan. Meanwhile another thread runs the other queries.
        let poll = move |context: &mut Context<'_>| {
            let _until_planned = &planning_memory;
            tokio::task::block_in_place(|| work.poll_unpin(context))
        };
        std::future::poll_fn(poll).boxed()
    }

    pub(super) async fn perform_plain(
        &mut self,
        Step { mut statement, view_query, .. }: Step,
        mode: &mut Mode<'_>,
    ) -> Result<StatementResult> {
        // Planning never yields, so a long script could otherwise not be cancelled or timed out.
        tokio::task::yield_now().await;
        self.start_statement();
        let is_lasting = changes::is_lasting(&statement, &self.merged.state);
        if let Statement::Statement(inner) = &mut statement
            && let ast::Statement::CreateTable(create) = inner.as_mut()
            && std::mem::take(&mut create.temporary)
            && is_lasting
        {
            return plan_err!("a temporary table is in the catalog main; name it as main.public.NAME");
        }
        if is_lasting {
            self.begin_write(mode.runs())?;
            return Box::pin(self.change(statement, view_query, mode)).await;
        }
        changes::check_not_nested(&statement, &self.merged.state)?;
        if let Some(call) = calls::of(&statement) {
            return self.call(call, mode).await;
        }
        if let Some(variable) = Variable::of(&statement)? {
            return Ok(self
                .perform_variable(variable)?
                .map_or_else(StatementResult::nothing, StatementResult::of));
        }
        if let Statement::Statement(inner) = &statement
            && let ast::Statement::Use(target) = inner.as_ref()
        {
            return self.perform_use(target).await.map(|()| StatementResult::nothing());
        }
        if let Statement::CopyTo(copy) = statement {
            self.begin_write(mode.runs())?;
            return self.copy(copy, mode).await;
        }
        match self.plan(statement.clone(), mode).await? {
            LogicalPlan::Ddl(definition) => self.define(definition, statement, mode).await?,
            LogicalPlan::Statement(PlanStatement::Prepare(prepare)) => {
                self.prepared.insert(prepare.name, statement);
            }
            LogicalPlan::Statement(PlanStatement::Deallocate(deallocate)) => {
                self.find_prepared(&deallocate.name)?;
                self.prepared.remove(&deallocate.name);
            }
            LogicalPlan::Statement(PlanStatement::Execute(execute)) => {
                let plan = self.expand(execute).await?;
                return self.answer(plan, mode).await;
            }
            LogicalPlan::Statement(other) => return plan_err!("{} is not supported", other.name()),
            plan => return self.answer(plan, mode).await,
        }
        Ok(StatementResult::nothing())
    }

    pub(super) fn begin_write(&mut self, runs: bool) -> Result<()> {
        if runs && self.postgres.as_ref().is_some_and(|connection| connection.is_read_only) {
            return Err(denied("cannot write in a read-only transaction"));
        }
        self.has_written |= runs;
        Ok(())
    }

    pub(super) fn start_statement(&mut self) {
        let state = &mut self.merged.state;
        state.mark_start_execution();
        // A table keeps microseconds, and refuses a time that has more.
        let start = &mut state.execution_props_mut().query_execution_start_time;
        *start = start.map(|time| time.trunc_subsecs(6));
        PinnedVersions::of(state.config()).clear();
        SessionPaths::of(state).reset();
    }

    pub(super) async fn plan(&self, statement: Statement, mode: &mut Mode<'_>) -> Result<LogicalPlan> {
        self.plan_with(&self.loader(), statement, &self.merged.state, None, mode).await
    }

    /// Even to be described, a `PIVOT` may have to read the values that name its columns.
    pub(super) async fn plan_with(
        &self,
        loader: &Loader<'_>,
        mut statement: Statement,
        state: &SessionState,
        table: Option<(String, Arc<dyn TableProvider>)>,
        mode: &mut Mode<'_>,
    ) -> Result<LogicalPlan> {
        pivot_values::mark_all(&mut statement);
        loop {
            let error = match loader.plan_with(statement.clone(), state, table.clone()).await {
                Ok(plan) => return Ok(plan),
                Err(error) => error,
            };
            let Some(question) = find_cause::<pivot_values::Question>(&error) else { return Err(error) };
            let mut rows = self.read(mode.bind(question.plan.clone())?, Purpose::Table).await?.rows;
            let mut values = Vec::new();
            while let Some(batch) = rows.try_next().await? {
                let column = cast(batch.column(0), &DataType::Utf8)?;
                values.extend(column.as_string::<i32>().iter().flatten().map(str::to_owned));
            }
            question.answer(&mut statement, &values);
        }
    }

    pub(super) async fn answer(&mut self, plan: LogicalPlan, mode: &mut Mode<'_>) -> Result<StatementResult> {
        if !matches!(plan, LogicalPlan::Explain(_))
            && plan.exists(|node| Ok(matches!(node, LogicalPlan::Dml(_))))?
        {
            self.begin_write(mode.runs())?;
        }
        match plan {
            LogicalPlan::Explain(explain) => {
                self.explain(mode.bind(Arc::unwrap_or_clone(explain.plan))?, explain.verbose, mode).await
            }
            LogicalPlan::Analyze(analyze) => {
                self.analyze(mode.bind(Arc::unwrap_or_clone(analyze.input))?, mode).await
            }
            plan => self.query(mode.bind(plan)?, Purpose::Result, mode).await,
        }
    }

    pub(super) async fn query(
        &self,
        plan: LogicalPlan,
        purpose: Purpose,
        mode: &Mode<'_>,
    ) -> Result<StatementResult> {
        if !mode.runs() {
            return Ok(StatementResult::without_rows(self.schema_of(plan, purpose, mode)?));
        }
        self.read(plan, purpose).await
    }

    fn schema_of(&self, plan: LogicalPlan, purpose: Purpose, mode: &Mode<'_>) -> Result<SchemaRef> {
        let unsettled = Arc::new(output_schema(plan.schema().as_arrow()));
        let has_open_types = mode.parameters().is_none() && !plan.get_parameter_names()?.is_empty();
        match analyze(plan, &self.merged.state, purpose) {
            Ok(analyzed) => Ok(Arc::clone(analyzed.schema().inner())),
            Err(_) if has_open_types => Ok(unsettled),
            Err(error) => Err(error),
        }
    }

    fn find_prepared(&self, name: &str) -> Result<&Statement> {
        self.prepared.get(name).map_or_else(|| plan_err!("no statement is prepared as {name:?}"), Ok)
    }

    /// The prepared statement's plan, with the arguments of `EXECUTE`.
    async fn expand(&self, execute: Execute) -> Result<LogicalPlan> {
        let statement = self.find_prepared(&execute.name)?.clone();
        let LogicalPlan::Statement(PlanStatement::Prepare(prepare)) = self.loader().plan(statement).await?
        else {
            unreachable!("only PREPARE statements are kept")
        };
        let ExecutionProps { query_execution_start_time, .. } = self.merged.state.execution_props();
        let context = SimplifyContext::builder()
            .with_config_options(Arc::clone(self.merged.state.config_options()))
            .with_query_execution_start_time(*query_execution_start_time);
        let simplifier = ExprSimplifier::new(context.build());
        let value = |argument: Expr| match simplifier.simplify(argument)? {
            Expr::Literal(value, _) => Ok(value),
            other => plan_err!("an argument of EXECUTE must be a constant, not {other}"),
        };
        let values: Vec<ScalarValue> = execute.parameters.into_iter().map(value).collect::<Result<_>>()?;
        Parameters::positional(values).bind(Arc::unwrap_or_clone(prepare.input))
    }
}
