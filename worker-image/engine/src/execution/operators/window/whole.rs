//! Functions that need their whole partition. DataFusion's operator for them keeps its whole input.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, NullArray, RecordBatch, RecordBatchOptions, UInt32Array};
use datafusion::arrow::compute::{concat, concat_batches, take};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::utils::evaluate_partition_ranges;
use datafusion::common::{Result, internal_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, StandardWindowExpr};
use datafusion::physical_plan::metrics::{BaselineMetrics, RecordOutput, SpillMetrics};
use datafusion::physical_plan::windows::WindowAggExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::{FRAMED_ROW_BYTES, Function, collects, has_bulky_result};
use crate::common::library_text::has_window_filter;
use crate::execution::operators::checkpoint::checked;
use crate::execution::operators::stand_in::{Part, stand_in};
use crate::execution::operators::{Plan, Reader, Rows};
use crate::memory::{SLICE_BYTES, Spool, compact, slices_of, used_bytes, used_bytes_of, widest_row};

const RANKED_ROW_BYTES: usize = 24;
/// Up to so many values, the lists that rows get of their partitions are made in one go.
const FEW_VALUES: usize = 1 << 18;

/// In place of a `WindowAggExec`: one partition at a time, whose rows may wait on disk.
pub(in crate::execution::operators) fn by_partition(node: Plan, reader: Reader) -> Result<Plan> {
    let Some(window) = node.downcast_ref::<WindowAggExec>() else { return internal_err!("not a window") };
    let (input, functions, schema) =
        (Arc::clone(window.input()), window.window_expr().to_vec(), node.schema());
    stand_in(node, (by_partition, reader), move |part| {
        let partitions = Partitions {
            rows: part.execute(&input)?.fuse().boxed(),
            rest: None,
            input: input.schema(),
            output: Arc::clone(&schema),
            functions: functions.clone(),
            metrics: BaselineMetrics::new(&part.metrics, part.partition),
            spills: SpillMetrics::new(&part.metrics, part.partition),
            part: part.clone(),
        };
        let metrics = partitions.metrics.clone();
        let rows = stream::try_unfold(partitions, Partitions::next).try_flatten();
        Ok(checked(rows.map_ok(move |batch| batch.record_output(&metrics)).boxed(), &part, reader))
    })
}

struct Partitions {
    rows: Rows,
    /// What is left of the last batch.
    rest: Option<RecordBatch>,
    input: SchemaRef,
    output: SchemaRef,
    functions: Vec<Function>,
    metrics: BaselineMetrics,
    spills: SpillMetrics,
    part: Part,
}

impl Partitions {
    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut batch = self.rest.take();
        while batch.as_ref().is_none_or(|batch| batch.num_rows() == 0) {
            let Some(next) = self.rows.try_next().await? else { return Ok(None) };
            batch = Some(next);
        }
        Ok(batch)
    }

    /// The length of each run of rows with one key.
    fn runs(&self, batch: &RecordBatch) -> Result<Vec<usize>> {
        let key =
            |key: &Arc<_>| PhysicalSortExpr::new_default(Arc::clone(key)).evaluate_to_sort_column(batch);
        let keys = self.functions[0].partition_by().iter().map(key).collect::<Result<Vec<_>>>()?;
        Ok(evaluate_partition_ranges(batch.num_rows(), &keys)?.iter().map(|run| run.len()).collect())
    }

    fn take_rows(&mut self, batch: &RecordBatch, count: usize) -> RecordBatch {
        self.rest = Some(batch.slice(count, batch.num_rows() - count));
        batch.slice(0, count)
    }

    async fn next(mut self) -> Result<Option<(Rows, Self)>> {
        let Some(mut batch) = self.next_batch().await? else { return Ok(None) };
        let mut runs = self.runs(&batch)?;
        // The last run may go on in the next batch.
        let (collects, mut values) = (self.functions.iter().any(collects), 0);
        let is_small = |run: &&usize| {
            values += *run * *run;
            !collects || values <= FEW_VALUES
        };
        let whole = runs[..runs.len() - 1].iter().take_while(is_small).count();
        if whole > 0 {
            let batch = self.take_rows(&batch, runs[..whole].iter().sum());
            return Ok(Some((stream::iter([self.evaluate_runs(&batch, &runs[..whole])]).boxed(), self)));
        }
        let mut spool =
            Spool::new("WindowPartition", Arc::clone(&self.input), &self.part.context, &self.spills);
        let first_row = batch.slice(0, 1);
        loop {
            spool.push(self.take_rows(&batch, runs[0]))?;
            let Some(next) = self.next_batch().await? else { break };
            if self.runs(&concat_batches(&self.input, [&first_row, &next.slice(0, 1)])?)?.len() > 1 {
                self.rest = Some(next);
                break;
            }
            (runs, batch) = (self.runs(&next)?, next);
        }
        let (read, part) = (spool.finish(self.part.batch_size())?, self.part.clone());
        let read = move || checked(read(), &part, Reader::Streams);
        let memory = MemoryConsumer::new("a window function").register(self.part.context.memory_pool());
        let (mut results, mut held) = (Vec::new(), 0);
        for function in self.functions.clone() {
            let result = Values::of(&function, read(), &self.input, &memory.new_empty()).await?;
            held += result.array.get_array_memory_size();
            memory.try_resize(held)?;
            results.push(result);
        }
        let rows = with_results(read(), results, memory, Arc::clone(&self.output));
        Ok(Some((rows, self)))
    }

    fn evaluate_runs(&self, batch: &RecordBatch, runs: &[usize]) -> Result<RecordBatch> {
        let (mut columns, _timer) = (batch.columns().to_vec(), self.metrics.elapsed_compute().timer());
        for function in &self.functions {
            let mut end = 0;
            let evaluate = |run: &usize| {
                end += run;
                function.evaluate(&batch.slice(end - run, *run))
            };
            let results = runs.iter().map(evaluate).collect::<Result<Vec<_>>>()?;
            columns.push(concat(&Vec::from_iter(results.iter().map(AsRef::as_ref)))?);
        }
        Ok(RecordBatch::try_new(Arc::clone(&self.output), columns)?)
    }
}

/// A function's results for one partition.
struct Values {
    array: ArrayRef,
    /// Whether the array has one value, which is that of every row.
    is_constant: bool,
}

impl Values {
    async fn of(
        function: &Function,
        mut rows: Rows,
        input: &SchemaRef,
        memory: &MemoryReservation,
    ) -> Result<Self> {
        let (frame, has_filter) = (function.get_window_frame(), has_window_filter(function.as_ref()));
        let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
        let total =
            function.as_any().downcast_ref::<PlainAggregateWindowExpr>().filter(|_| is_whole && !has_filter);
        if let Some(total) = total {
            let mut accumulator = total.get_aggregate_expr().create_accumulator()?;
            while let Some(batch) = rows.try_next().await? {
                accumulator.update_batch(&function.evaluate_args(&batch)?)?;
                memory.try_resize(2 * accumulator.size())?;
            }
            return Ok(Self { array: accumulator.evaluate()?.to_array()?, is_constant: true });
        }
        // The other columns stay out of memory. Those of a FILTER cannot be told.
        let keys = function.order_by().iter().map(|key| Arc::clone(&key.expr));
        let read = function.expressions().into_iter().chain(keys).flat_map(|expr| collect_columns(&expr));
        let read: HashSet<_> = read.map(|column| column.index()).collect();
        let is_read = |position| has_filter || read.contains(&position);
        let fields = input.fields().iter().enumerate().map(|(position, field)| match is_read(position) {
            true => Arc::clone(field),
            false => Arc::new(Field::new(field.name(), DataType::Null, true)),
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let is_framed = match function.as_any().downcast_ref::<StandardWindowExpr>() {
            Some(standard) => standard.get_standard_func_expr().create_evaluator()?.uses_window_frame(),
            None => !is_whole,
        };
        let row_bytes = if is_framed { FRAMED_ROW_BYTES } else { RANKED_ROW_BYTES };
        // Such as first_value, which gives one value to many rows.
        let (repeats, mut widest) = (is_framed && has_bulky_result(function), 0);
        let (mut batches, mut count, mut bytes) = (Vec::new(), 0, 0);
        while let Some(batch) = rows.try_next().await? {
            let columns =
                batch.columns().iter().enumerate().map(|(position, column)| match is_read(position) {
                    true => compact(column),
                    false => Ok(Arc::new(NullArray::new(column.len())) as _),
                });
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let batch = RecordBatch::try_new_with_options(
                Arc::clone(&schema),
                columns.collect::<Result<_>>()?,
                &options,
            )?;
            (count, bytes) = (count + batch.num_rows(), bytes + used_bytes_of(&batch));
            let copies = if collects(function) { count + 2 } else { 2 };
            widest = if repeats { widest.max(widest_row(&batch)) } else { 0 };
            memory.try_resize(bytes.saturating_mul(copies).saturating_add(count * (row_bytes + widest)))?;
            batches.push(batch);
        }
        let partition = concat_batches(&schema, &batches)?;
        drop(batches);
        Ok(Self { array: function.evaluate(&partition)?, is_constant: false })
    }

    fn slice(&self, first: usize, rows: usize) -> Result<ArrayRef> {
        match self.is_constant {
            true => Ok(take(&self.array, &UInt32Array::from(vec![0; rows]), None)?),
            false => compact(&self.array.slice(first, rows)),
        }
    }
}

fn with_results(rows: Rows, results: Vec<Values>, memory: MemoryReservation, output: SchemaRef) -> Rows {
    let constants = results.iter().filter(|result| result.is_constant);
    let step = (SLICE_BYTES / constants.map(|result| used_bytes(&result.array)).sum::<usize>().max(1)).max(1);
    let slices = rows.map_ok(move |batch| stream::iter(slices_of(batch, step).map(Ok)));
    let mut done = 0;
    let complete = move |batch: Result<RecordBatch>| {
        let (batch, _while_open) = (batch?, &memory);
        let mut columns = batch.columns().to_vec();
        for result in &results {
            columns.push(result.slice(done, batch.num_rows())?);
        }
        done += batch.num_rows();
        Ok(RecordBatch::try_new(Arc::clone(&output), columns)?)
    };
    slices.try_flatten().map(complete).boxed()
}
