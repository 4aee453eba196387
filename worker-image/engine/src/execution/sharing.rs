//! Runs a query's repeated aggregates first, each as a query of its own. The rest reads their results as small tables.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::logical_expr::{LogicalPlan, TableScanBuilder};
use futures::TryStreamExt;
use futures::stream::BoxStream;

use super::{PlacedQuery, Purpose, Query, Runner};
use crate::common::error::ErrorKind;
use crate::common::options::{Distribution, QcOptions};
use crate::common::plan::scan_bytes;
use crate::extensions::has_rules;
use crate::memory::{QueryMemory, coalesced, compact_batch};
use crate::optimizer::{Repeated, is_worth_sharing};

/// For all results of a query, if each has two uses. Every use is a copy in the plan that a worker is sent.
const MAX_BYTES: usize = 48 << 20;
/// And they may take this part of the query's memory.
const MEMORY_DIVISOR: usize = 16;
/// Each costs a physical plan.
const MAX_CANDIDATES: usize = 8;

pub(crate) struct Sharing {
    query: Query,
    /// With the results so far in place of their aggregates. Absent until there is one, as for most queries.
    rest: Option<LogicalPlan>,
    tried: Vec<Repeated>,
    memory: MemoryReservation,
    /// What is left for the copies of further results.
    room: usize,
}

/// An aggregate that has run.
pub(crate) struct Computed {
    pub placed: PlacedQuery,
    pub uses: usize,
    /// False if its result was too large or had a bad value, so that each use computes it again.
    pub is_kept: bool,
}

impl Sharing {
    pub fn new(query: Query) -> Self {
        let pool: Arc<dyn MemoryPool> = QueryMemory::of(query.state.config());
        let most_bytes = match pool.memory_limit() {
            MemoryLimit::Finite(limit) => MAX_BYTES.min(limit / MEMORY_DIVISOR),
            _ => MAX_BYTES,
        };
        let memory = MemoryConsumer::new("the results of repeated aggregates").register(&pool);
        Self { rest: None, query, tried: Vec::new(), memory, room: 2 * most_bytes }
    }

    fn applies_to(query: &Query) -> bool {
        let qc = QcOptions::of(query.state.config_options());
        // A plugin's rule expects a whole query, and planning a change to a temporary table makes that change.
        qc.share_aggregates
            && !qc.preserve_insertion_order
            && query.may_count
            && !has_rules(query.state.config())
            && !matches!(query.optimized, LogicalPlan::Dml(_))
    }

    /// The next aggregate to compute, with its query and the number of its uses.
    pub async fn next(&mut self) -> Result<Option<(Repeated, Query, usize)>> {
        if !Self::applies_to(&self.query) {
            return Ok(None);
        }
        let from_rows = QcOptions::of(self.query.state.config_options()).optimize_from_rows;
        for (aggregate, uses) in Repeated::all_in(self.plan())? {
            if self.tried.len() == MAX_CANDIDATES || self.tried.contains(&aggregate) {
                continue;
            }
            self.tried.push(aggregate.clone());
            let part = self.query.with_plan(aggregate.plan.clone(), Purpose::Table).await?;
            if aggregate.plan.schema().as_arrow().contains(&part.local.schema())
                && is_worth_sharing(&part.local, &self.query.local, from_rows, self.room / uses)
            {
                return Ok(Some((aggregate, part, uses)));
            }
        }
        Ok(None)
    }

    pub async fn compute_next(&mut self, runner: &Runner) -> Result<Option<Computed>> {
        let Some((aggregate, part, uses)) = self.next().await? else { return Ok(None) };
        let (placed, held) = (runner.place(&part).await?, self.memory.size());
        let rows = coalesced(runner.start(&part, &placed)?, part.state.config().batch_size());
        let batches = match self.collect(rows, aggregate.plan.schema().inner(), self.room / uses).await {
            // The query may never need it, as when the other side of its join is empty.
            Err(error) if ErrorKind::of(&error) == ErrorKind::BadValue => None,
            collected => collected?,
        };
        let Some(batches) = batches else {
            self.memory.resize(held);
            return Ok(Some(Computed { placed, uses, is_kept: false }));
        };
        self.room -= (self.memory.size() - held) * uses;
        self.rest = Some(aggregate.replace_in(self.plan().clone(), &self.table_of(&aggregate, batches)?)?);
        Ok(Some(Computed { placed, uses, is_kept: true }))
    }

    /// `None` if they do not fit.
    async fn collect(
        &self,
        mut rows: BoxStream<'static, Result<RecordBatch>>,
        schema: &SchemaRef,
        mut room: usize,
    ) -> Result<Option<Vec<RecordBatch>>> {
        let mut batches = Vec::new();
        while let Some(batch) = rows.try_next().await? {
            let batch = compact_batch(&batch)?;
            let bytes = batch.get_array_memory_size();
            if bytes > room || self.memory.try_grow(bytes).is_err() {
                return Ok(None);
            }
            room -= bytes;
            batches.push(RecordBatch::try_new(Arc::clone(schema), batch.columns().to_vec())?);
        }
        Ok(Some(batches))
    }

    /// What remains of the query.
    pub async fn rest(self, purpose: Purpose) -> Result<Query> {
        let Some(rest) = self.rest else { return Ok(self.query) };
        let mut rest = self.query.with_plan(rest, purpose).await?;
        let config = rest.state.config_mut();
        config.set_extension(Arc::new(Held { _memory: self.memory }));
        // Workers have read every file, which is all that `always` asks.
        if let Some(qc) = config.options_mut().extensions.get_mut::<QcOptions>()
            && qc.distribution == Distribution::Always
            && scan_bytes(&rest.local) == 0
        {
            qc.distribution = Distribution::Auto;
        }
        Ok(rest)
    }

    fn plan(&self) -> &LogicalPlan {
        self.rest.as_ref().unwrap_or(&self.query.optimized)
    }

    fn table_of(&self, aggregate: &Repeated, batches: Vec<RecordBatch>) -> Result<LogicalPlan> {
        let schema = aggregate.plan.schema();
        let table = MemTable::try_new(Arc::clone(schema.inner()), vec![batches])?;
        // Two columns may differ only in their table's name, so it is built without any and given them later.
        let (name, nothing) = (format!("shared {}", self.tried.len()), Some(Vec::new()));
        let mut scan = TableScanBuilder::new(name, provider_as_source(Arc::new(table)))
            .with_projection(nothing)
            .build()?;
        (scan.projection, scan.projected_schema) = (None, Arc::clone(schema));
        Ok(LogicalPlan::TableScan(scan))
    }
}

/// Keeps the results counted for as long as any of the query's tasks has its session.
struct Held {
    _memory: MemoryReservation,
}
