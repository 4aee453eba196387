//! A table in `main` that SQL has made. Its rows are in the coordinator's memory, and count for as long as it lasts.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::{Result, SchemaExt, not_impl_err};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::spill::get_record_batch_memory_size;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use futures::TryStreamExt;

use crate::memory::{QueryMemory, TableMemory, coalesced, compact_batch};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Clone, Debug)]
pub(crate) struct TemporaryTable {
    schema: SchemaRef,
    /// It has one partition.
    rows: Arc<MemTable>,
    memory: Arc<TableMemory>,
}

impl TemporaryTable {
    pub fn new(schema: SchemaRef, defaults: Vec<(String, Expr)>, state: &dyn Session) -> Result<Self> {
        let rows = MemTable::try_new(Arc::clone(&schema), vec![Vec::new()])?;
        let rows = Arc::new(rows.with_column_defaults(defaults.into_iter().collect()));
        Ok(Self { schema, rows, memory: Arc::new(QueryMemory::of(state.config()).for_table()) })
    }

    /// Adds all of the rows or none.
    pub async fn append(&self, rows: SendableRecordBatchStream, context: &TaskContext) -> Result<u64> {
        let filling = MemoryConsumer::new("a temporary table").register(context.memory_pool());
        let (mut rows, mut batches) = (coalesced(rows, context.session_config().batch_size()), Vec::new());
        while let Some(batch) = rows.try_next().await? {
            let batch = compact_batch(&batch)?;
            let bytes = get_record_batch_memory_size(&batch);
            self.memory.check_room(filling.size() + bytes)?;
            filling.try_grow(bytes)?;
            // An insert's columns may differ from the table's in whether they can be NULL.
            batches.push(batch.clone().with_schema(Arc::clone(&self.schema)).unwrap_or(batch));
        }
        let count = batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        let mut all = self.rows.batches[0].write().await;
        all.extend(batches);
        self.memory.resize(self.memory.bytes() + filling.size());
        Ok(count as u64)
    }
}

#[async_trait]
impl TableProvider for TemporaryTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.rows.get_column_default(column)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Plan> {
        self.rows.scan(state, projection, filters, limit).await
    }

    async fn insert_into(&self, _: &dyn Session, input: Plan, operation: InsertOp) -> Result<Plan> {
        self.schema.logically_equivalent_names_and_types(&input.schema())?;
        if operation != InsertOp::Append {
            return not_impl_err!("{operation} is not supported for a temporary table");
        }
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(self.clone()), None)))
    }

    async fn delete_from(&self, state: &dyn Session, filters: Vec<Expr>) -> Result<Plan> {
        let count = self.rows.delete_from(state, filters).await;
        self.memory.resize(self.rows.batches[0].read().await.iter().map(get_record_batch_memory_size).sum());
        count
    }

    /// It changes a copy, which shares the columns that stay, so that an update that does not fit changes nothing.
    async fn update(
        &self,
        state: &dyn Session,
        assignments: Vec<(String, Expr)>,
        filters: Vec<Expr>,
    ) -> Result<Plan> {
        let mut batches = self.rows.batches[0].write().await;
        let copy = MemTable::try_new(Arc::clone(&self.schema), vec![Vec::new()])?;
        copy.batches[0].write().await.clone_from(&batches);
        let count = copy.update(state, assignments, filters).await?;
        let updated = std::mem::take(&mut *copy.batches[0].write().await);
        let [before, after] =
            [&batches, &updated].map(|all| all.iter().map(get_record_batch_memory_size).sum::<usize>());
        if after > before {
            self.memory.check_room(after - before)?;
        }
        *batches = updated;
        self.memory.resize(after);
        Ok(count)
    }
}

#[async_trait]
impl DataSink for TemporaryTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(&self, rows: SendableRecordBatchStream, context: &Arc<TaskContext>) -> Result<u64> {
        self.append(rows, context).await
    }
}

impl DisplayAs for TemporaryTable {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("TemporaryTable")
    }
}
