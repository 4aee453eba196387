//! A stored file as text, for readers that block.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::{Buf, Bytes};
use datafusion::common::Result;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::error::DataFusionError;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::metrics::Count;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::{Options, ReadResult};
use crate::common::error::{ErrorKind, message};
use crate::io::file_kind::FileKind;
use crate::memory::{Buffer, QueryMemory, SLICE_BYTES};

/// A file is never cut before this, so its header lies in its first piece.
pub(super) const HEAD_BYTES: u64 = 64 << 10;
const MAX_CHUNK_BYTES: u64 = 8 << 20;
/// Readers must leave some of the runtime's blocking threads to the stores that they wait for.
static READERS: Semaphore = Semaphore::const_new(256);

pub(super) type Text = BufReader<Box<dyn Read + Send>>;

#[derive(Clone)]
pub(crate) struct TextFile {
    bucket: ObjectStoreUrl,
    store: Arc<dyn ObjectStore>,
    meta: ObjectMeta,
    bytes_read: Count,
    /// The decoders and parsers between the store and the caller keep only an error's text.
    failure: Arc<OnceLock<ErrorKind>>,
    memory: Option<Arc<QueryMemory>>,
    step: Arc<Mutex<Step>>,
}

/// One call of `blocking`, which reads a sample or a batch.
#[derive(Default)]
struct Step {
    text_bytes: usize,
    allocated_before: usize,
    room: Option<Buffer>,
}

impl TextFile {
    pub fn new(bucket: ObjectStoreUrl, store: Arc<dyn ObjectStore>, meta: ObjectMeta) -> Self {
        Self {
            bucket,
            store,
            meta,
            bytes_read: Count::new(),
            failure: Arc::default(),
            memory: None,
            step: Arc::default(),
        }
    }

    pub(super) fn counted_in(self, bytes_read: Count) -> Self {
        Self { bytes_read, ..self }
    }

    pub fn within(self, memory: Option<Arc<QueryMemory>>) -> Self {
        Self { memory, ..self }
    }

    pub(super) fn kind(&self) -> FileKind {
        FileKind::of(self.meta.location.as_ref())
    }

    pub fn compression(&self, options: &Options) -> FileCompressionType {
        let by_name = self.kind().compression.map(|name| name.parse().expect("a name that DataFusion knows"));
        options.compression.or(by_name).unwrap_or(FileCompressionType::UNCOMPRESSED)
    }

    /// Runs `work` where it may block, and names the file in its error.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> ReadResult<T> + Send + 'static,
    ) -> Result<T> {
        let (file, permit) = (self.clone(), READERS.acquire().await);
        let done = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            let allocated_before = file.memory.as_ref().map_or(0, |memory| memory.allocated_in_process());
            let begin = |step| *file.step.lock().expect("no panic while locked") = step;
            begin(Step { allocated_before, ..Step::default() });
            let done = work(&file);
            begin(Step::default());
            done
        });
        let done = done.await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?;
        done.map_err(|why| {
            let kind = self.failure.get().copied().unwrap_or(ErrorKind::BadValue);
            kind.error(format!("{}{}: {why}", self.bucket, self.meta.location)).into()
        })
    }

    pub(super) fn whole(&self) -> Range<u64> {
        0..self.meta.size
    }

    pub(super) fn text(&self, range: Range<u64>, options: &Options) -> ReadResult<Text> {
        let bytes = self.compression(options).convert_read(self.bytes(range))?;
        // Passing UTF-8 through leaves bad bytes for the parser to refuse; decoding would replace them.
        let text = DecodeReaderBytesBuilder::new()
            .encoding(options.encoding.filter(|encoding| *encoding != UTF_8))
            .bom_override(true)
            .strip_bom(true)
            .utf8_passthru(true)
            .build(bytes);
        Ok(BufReader::with_capacity(HEAD_BYTES as usize, Box::new(Watched { text, file: self.clone() })))
    }

    /// Whether a line starts after each newline byte, so that reading can begin in the middle.
    pub(super) fn is_plain(&self, options: &Options) -> ReadResult<bool> {
        let mut start = Vec::new();
        self.bytes(0..self.meta.size.min(2)).read_to_end(&mut start)?;
        let encoding = Encoding::for_bom(&start).map(|(encoding, _)| encoding).or(options.encoding);
        Ok(!self.compression(options).is_compressed() && encoding.is_none_or(Encoding::is_ascii_compatible))
    }

    /// The bytes that the reader of `range` is to read. If the file cannot be split, the first reader gets it all.
    pub(super) fn share(
        &self,
        range: Range<u64>,
        can_cut: impl FnOnce() -> ReadResult<bool>,
    ) -> ReadResult<Range<u64>> {
        let size = self.meta.size;
        let can_cut = range != self.whole() && can_cut()?;
        let cut = |offset: u64| -> io::Result<u64> {
            let from = offset.max(HEAD_BYTES);
            Ok(match offset {
                0 => 0,
                _ if !can_cut || from >= size => size,
                _ => from + self.bytes(from..size).skip_until(b'\n')? as u64,
            })
        };
        Ok(cut(range.start)?..cut(range.end)?)
    }

    fn bytes(&self, range: Range<u64>) -> Chunks {
        Chunks { file: self.clone(), range, chunk: Bytes::new(), next_size: HEAD_BYTES }
    }
}

/// A parser keeps a row whole, in buffers that double, however long it turns out to be.
struct Watched<R> {
    text: R,
    file: TextFile,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (amount, mut step) =
            (self.text.read(buffer)?, self.file.step.lock().expect("no panic while locked"));
        step.text_bytes += amount;
        if let Some(memory) = self.file.memory.as_ref().filter(|_| step.text_bytes > SLICE_BYTES / 4) {
            let grown = memory.allocated_in_process().saturating_sub(step.allocated_before);
            let more = grown.min(2 * step.text_bytes);
            let room = step
                .room
                .get_or_insert_with(|| memory.buffer("a very long row, or one whose quote is never closed,"));
            room.try_keep_room(more).map_err(|error| {
                self.file.failure.get_or_init(|| ErrorKind::OutOfResources);
                io::Error::other(message(&error))
            })?;
        }
        Ok(amount)
    }
}

/// One request for each chunk: a single one would time out while its reader is held back.
struct Chunks {
    file: TextFile,
    range: Range<u64>,
    chunk: Bytes,
    next_size: u64,
}

impl BufRead for Chunks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.is_empty() && !self.range.is_empty() {
            let next = self.range.start..self.range.end.min(self.range.start + self.next_size);
            let get = self.file.store.get_range(&self.file.meta.location, next.clone());
            self.chunk = Handle::current().block_on(get).map_err(|error| {
                let text = error.to_string();
                self.file.failure.get_or_init(|| ErrorKind::of(&error.into()));
                io::Error::other(text)
            })?;
            self.file.bytes_read.add(self.chunk.len());
            self.range.start = next.end;
            self.next_size = MAX_CHUNK_BYTES.min(self.next_size * 4);
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.advance(amount);
    }
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}
