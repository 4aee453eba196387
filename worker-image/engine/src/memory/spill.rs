//! Rows on the spill disk, for our own operators.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::spill_file::SpillFile;
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::SpillMetrics;
use datafusion::physical_plan::spill::get_record_batch_memory_size;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::{coalesced, compact_batch, used_bytes_of};

type Rows = BoxStream<'static, Result<RecordBatch>>;
/// Appends a batch or, given none, finishes the file. DataFusion's type for such a file cannot be named.
type OpenFile = Box<dyn FnMut(Option<&RecordBatch>) -> Result<Option<Arc<dyn SpillFile>>> + Send>;

pub(crate) struct SpillWriter {
    manager: SpillManager,
    file: Option<OpenFile>,
    written: Spilled,
}

impl SpillWriter {
    pub fn new(schema: SchemaRef, context: &TaskContext, metrics: &SpillMetrics) -> Self {
        let manager = SpillManager::new(context.runtime_env(), metrics.clone(), schema)
            .with_compression_type(context.session_config().spill_compression());
        Self { manager, file: None, written: Spilled::default() }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                let mut file = self.manager.create_in_progress_file("spilling")?;
                none.insert(Box::new(move |batch| match batch {
                    Some(batch) => file.append_batch(batch).map(|_| None),
                    None => file.finish(),
                }))
            }
        };
        self.written.rows += batch.num_rows();
        self.written.bytes += used_bytes_of(batch);
        file(Some(&compact_batch(batch)?)).map(drop)
    }

    pub fn finish(mut self) -> Result<Spilled> {
        let file = self.file.map(|mut file| file(None)).transpose()?.flatten();
        self.written.files.extend(file.map(|file| (self.manager, file)));
        Ok(self.written)
    }
}

/// It can be read again and again. The files go with its last copy.
#[derive(Clone, Default)]
pub(crate) struct Spilled {
    files: Vec<(SpillManager, Arc<dyn SpillFile>)>,
    pub rows: usize,
    pub bytes: usize,
}

impl Spilled {
    pub fn append(&mut self, other: Self) {
        self.files.extend(other.files);
        (self.rows, self.bytes) = (self.rows + other.rows, self.bytes + other.bytes);
    }

    pub fn read(&self, batch_size: usize) -> Rows {
        let open = |(manager, file): (SpillManager, _)| manager.read_spill_as_stream_unbuffered(file, None);
        coalesced(stream::iter(self.files.clone()).map(open).try_flatten(), batch_size)
    }
}

/// Keeps rows in order: in memory while there is room, and else on disk.
pub(crate) struct Spool {
    disk: SpillWriter,
    memory: MemoryReservation,
    /// These come after the rows on disk.
    batches: Vec<RecordBatch>,
}

impl Spool {
    pub fn new(name: &str, schema: SchemaRef, context: &TaskContext, metrics: &SpillMetrics) -> Self {
        let memory = MemoryConsumer::new(name).with_can_spill(true).register(context.memory_pool());
        Self { disk: SpillWriter::new(schema, context, metrics), memory, batches: Vec::new() }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let fits = self.memory.try_grow(get_record_batch_memory_size(&batch)).is_ok();
        self.batches.push(batch);
        if !fits {
            self.batches.drain(..).try_for_each(|batch| self.disk.write(&batch))?;
            self.memory.free();
        }
        Ok(())
    }

    /// Each call of the result gives all the rows.
    pub fn finish(self, batch_size: usize) -> Result<impl Fn() -> Rows + Send + Sync + use<>> {
        let (spilled, batches, memory) = (self.disk.finish()?, self.batches, Arc::new(self.memory));
        Ok(move || {
            let memory = Arc::clone(&memory);
            let held = stream::iter(batches.clone()).map(move |batch| {
                let _while_open = &memory;
                Ok(batch)
            });
            spilled.read(batch_size).chain(held).boxed()
        })
    }
}
