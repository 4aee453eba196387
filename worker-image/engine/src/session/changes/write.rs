//! Runs the plans of a change, and commits the files that they write.
//!
//! A change to existing rows takes two plans. The first writes the new rows, and reports which old ones go. The second
//! copies what is left of the files that had those.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::physical_expr::expressions::Column as PhysicalColumn;
use futures::{StreamExt, TryStreamExt, stream};
use querycluster_config::Format;

use crate::catalog::{Attempt, Loader, Place, Target, Transaction, Turn};
use crate::common::error::ErrorKind;
use crate::common::options::QcOptions;
use crate::execution::{PlacedQuery, Placement, Purpose, Query};
use crate::io::storage::SessionPaths;
use crate::session::{SqlSession, StatementResult};
use crate::tables::lake::{
    DATA_PREFIX, Definition, Operation, Redefinition, Removed, ScanScope, Transform, files_to_compact,
    partition_function,
};
use crate::tables::row_filter::conceal;
use crate::tables::writer::{self, Encoding, RowSet, WriteSpec, Written, WrittenFile};

const MAX_COMPACTIONS_AT_ONCE: usize = 8;

pub(super) struct Step {
    /// The table's columns, and with `changes_rows` the three that the writer needs for that.
    pub rows: LogicalPlan,
    pub changes_rows: bool,
    /// The error if a row of the table comes twice.
    pub repeats: Option<&'static str>,
}

impl Step {
    pub fn inserting(rows: LogicalPlan) -> Self {
        Self { rows, changes_rows: false, repeats: None }
    }
}

pub(super) struct Writer<'a> {
    pub session: &'a SqlSession,
    pub loader: &'a Loader<'a>,
    pub turn: Turn,
}

/// What the steps of a statement have written.
#[derive(Default)]
struct Progress {
    added: Vec<WrittenFile>,
    /// `None` unless a step has looked for rows to remove.
    removed: Option<Removed>,
    /// These two are of the last step.
    count: Option<u64>,
    placement: Option<Placement>,
}

impl Writer<'_> {
    /// It replaces the table that is there. `or_append` is for one that someone else makes meanwhile.
    pub async fn create(
        self,
        place: Place,
        definition: Definition,
        or_append: bool,
        step: Option<Step>,
    ) -> Result<Attempt<StatementResult>> {
        let steps = Vec::from_iter(step);
        if place.is_taken() {
            return self
                .change(&place.open().await?, Operation::Replace, Redefinition::Replace(definition), steps)
                .await;
        }
        match Transaction::create(place.clone(), definition, or_append, &self.loader.snapshots.reads).await? {
            Attempt::Done(transaction) => self.run(transaction, &place, None, steps, Removed::none()).await,
            Attempt::Conflict => Ok(Attempt::Conflict),
        }
    }

    pub async fn change(
        self,
        target: &Target,
        operation: Operation,
        redefinition: Redefinition,
        steps: Vec<Step>,
    ) -> Result<Attempt<StatementResult>> {
        let transaction =
            Transaction::begin(target, operation, redefinition, &self.loader.snapshots.reads).await?;
        let replaces = matches!(operation, Operation::Replace | Operation::Overwrite);
        self.run(
            transaction,
            &target.place,
            Some(target),
            steps,
            if replaces { Removed::All } else { Removed::none() },
        )
        .await
    }

    /// `removed` holds unless a step says which rows go.
    async fn run(
        self,
        transaction: Transaction,
        place: &Place,
        target: Option<&Target>,
        steps: Vec<Step>,
        removed: Removed,
    ) -> Result<Attempt<StatementResult>> {
        SessionPaths::of(&self.session.merged.state).add_target(transaction.root.url());
        let mut progress = Progress::default();
        for step in steps {
            if let Err(error) = self.run_step(step, &transaction, place, target, &mut progress).await {
                return transaction.fail(error).await;
            }
        }
        let Progress { added, removed: found, count, placement } = progress;
        let committed =
            transaction.commit(added, found.unwrap_or(removed), self.turn, &self.session.committing).await?;
        Ok(committed.map(|()| {
            count.map_or_else(StatementResult::nothing, |rows| StatementResult::count(rows, placement))
        }))
    }

    async fn run_step(
        &self,
        step: Step,
        transaction: &Transaction,
        place: &Place,
        target: Option<&Target>,
        progress: &mut Progress,
    ) -> Result<()> {
        let check = self.loader.row_check(&place.name, &transaction.layout.columns)?;
        let refusal = check.as_ref().map(|_| {
            format!(
                "a new row would be hidden from you by the rowFilter of {}, so nothing has changed",
                place.name
            )
        });
        let spec = WriteSpec { refusal, changes_rows: step.changes_rows, ..self.spec(transaction) };
        let (query, _) = self.session.prepare(step.rows, Purpose::Table).await?;
        let (written, placement) = self.write(query, transaction, spec, check).await?;
        if let Some(why) = step.repeats.filter(|_| written.has_repeats) {
            return Err(ErrorKind::BadValue.error(why).into());
        }
        progress.placement = Some(placement);
        progress.count =
            Some(if step.changes_rows { written.removed_rows() + written.inserted } else { written.rows() });
        progress.added.extend(written.files);
        if let Some(target) = target.filter(|_| step.changes_rows) {
            progress.removed = Some(Removed::Files(written.removed.keys().copied().collect()));
            if !written.removed.is_empty() {
                let copied =
                    self.copy_files(target, written.removed, transaction, self.spec(transaction)).await;
                let hides_rows = self.loader.hides_rows_of(place);
                progress.added.extend(copied.map_err(|error| {
                    if hides_rows { conceal(error, &place.name.to_string()) } else { error }
                })?);
            }
        }
        Ok(())
    }

    pub async fn optimize(self, target: &Target, runs: bool) -> Result<Attempt<StatementResult>> {
        let result = |removed: usize, added: usize| StatementResult {
            written: Some(0),
            ..StatementResult::numbers([("files_removed", removed as u64), ("files_added", added as u64)])
        };
        if !runs {
            return Ok(Attempt::Done(result(0, 0)));
        }
        let (state, reads) = (&self.session.merged.state, &self.loader.snapshots.reads);
        let transaction = Transaction::begin(target, Operation::Optimize, Redefinition::None, reads).await?;
        SessionPaths::of(state).add_target(transaction.root.url());
        let full = self.full_bytes();
        let groups =
            files_to_compact(target.head.snapshot(&target.root).await?.as_ref(), &target.root, full).await?;
        let removed: std::collections::HashSet<_> = groups.iter().flatten().copied().collect();
        // A group may be somewhat over a full file, and is still to become one.
        let spec =
            WriteSpec { compacts: true, file_bytes: Some(full.saturating_mul(2)), ..self.spec(&transaction) };
        let whole = |group: Vec<i64>| group.into_iter().map(|id| (id, RowSet::default())).collect();
        let copies: Vec<_> = groups
            .into_iter()
            .map(|group| self.copy_files(target, whole(group), &transaction, spec.clone()))
            .collect();
        let at_once = state.config().target_partitions().min(MAX_COMPACTIONS_AT_ONCE);
        let added: Vec<_> = match stream::iter(copies).buffer_unordered(at_once).try_concat().await {
            Ok(added) => added,
            Err(error) => return transaction.fail(error).await,
        };
        let done = result(removed.len(), added.len());
        Ok(transaction
            .commit(added, Removed::Files(removed), self.turn, &self.session.committing)
            .await?
            .map(|()| done))
    }

    /// Writes the files again, without these rows.
    async fn copy_files(
        &self,
        target: &Target,
        files: HashMap<i64, RowSet>,
        transaction: &Transaction,
        spec: WriteSpec,
    ) -> Result<Vec<WrittenFile>> {
        let (table, merged) =
            (self.loader.files_of(target, ScanScope::Files(files)).await?, &self.session.merged);
        let query = Query::scan(merged.state.clone(), &merged.spec, Arc::new(table)).await?;
        Ok(self.write(query, transaction, spec, None).await?.0.files)
    }

    fn full_bytes(&self) -> u64 {
        QcOptions::of(self.session.merged.state.config_options()).target_file_bytes.0
    }

    fn spec(&self, Transaction { id, root, layout, .. }: &Transaction) -> WriteSpec {
        // Other engines would take Arrow's types from it, and some of them have no views of text.
        let options = HashMap::from([("format.skip_arrow_metadata".to_owned(), "true".to_owned())]);
        let directory = root.url().join(layout.directory).expect("it is a plain name");
        WriteSpec {
            prefix: format!("{DATA_PREFIX}{id}-"),
            file_bytes: Some(self.full_bytes()),
            keys: layout.keys.iter().map(|(.., key)| key.clone()).collect(),
            table_columns: Some(
                layout.stored_columns.iter().map(|at| layout.columns.field(*at).name().clone()).collect(),
            ),
            ..WriteSpec::new(directory, Encoding { format: Format::Parquet, options })
        }
    }

    async fn write(
        &self,
        mut query: Query,
        transaction: &Transaction,
        spec: WriteSpec,
        check: Option<Expr>,
    ) -> Result<(Written, Placement)> {
        let (layout, input) = (&transaction.layout, query.local.schema());
        let column = |at: usize| Expr::from(Column::new_unqualified(input.field(at).name()));
        let key = |(at, transform, _): &(usize, Transform, _)| match transform {
            Transform::Identity => column(*at),
            transform => partition_function().call(vec![column(*at), lit(transform.to_string())]),
        };
        let schema = DFSchema::try_from(Arc::clone(&input))?;
        let plain = |at: usize| Ok(Arc::new(PhysicalColumn::new(input.field(at).name(), at)) as _);
        let computed = layout
            .keys
            .iter()
            .map(key)
            .chain(check)
            .map(|value| query.state.create_physical_expr(value, &schema));
        let values = layout.stored_columns.iter().copied().map(plain).chain(computed);
        let values = values
            .chain((layout.columns.fields().len()..input.fields().len()).map(plain))
            .collect::<Result<_>>()?;
        query.local = writer::plan(query.local, values, spec, Arc::clone(&layout.stored))?;
        let PlacedQuery { placement, plan, context, .. } = self.session.runner().place(&query).await?;
        Ok((Written::collect(plan, context).await?, placement))
    }
}
