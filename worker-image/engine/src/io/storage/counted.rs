//! What a scan fetches counts for its query, for as long as the scan keeps it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::datasource::physical_plan::parquet::metadata::CachedParquetMetaData;
use datafusion::execution::cache::cache_manager::FileMetadataCache;
use object_store::path::Path;
use object_store::{Error, Result};

use super::decoded_size::of_large_columns;
use crate::common::error::QueryError;
use crate::memory::{Buffer, QueryMemory};

/// A Parquet column is read with its dictionary and one page decompressed, which are usually this small.
const DECODED_BYTES: usize = 2 << 20;

struct Counted {
    bytes: Bytes,
    _memory: Arc<[Buffer; 2]>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ScanMemory {
    pub query: Arc<QueryMemory>,
    pub footers: Arc<FileMetadataCache>,
    pub batch_size: usize,
}

impl ScanMemory {
    pub(super) async fn count(
        &self,
        file: &Path,
        ranges: &[Range<u64>],
        fetch: impl Future<Output = Result<Vec<Bytes>>>,
    ) -> Result<Vec<Bytes>> {
        let sizes = ranges.iter().map(|range| range.end.saturating_sub(range.start) as usize);
        let bytes =
            sizes.fold(0_usize, |all, size| all.saturating_add(size).saturating_add(size.min(DECODED_BYTES)));
        let refused = |error| Error::Generic { store: "file", source: Box::new(QueryError::from(error)) };
        let mut stored = self.query.buffer("a Parquet row group");
        stored.make_room(bytes).await.map_err(refused)?;
        let fetched = fetch.await?;
        let mut decoded = self.query.buffer(
            "a large Parquet page, or a batch of very wide rows (lower datafusion.execution.batch_size)",
        );
        if let Some(entry) = self.footers.get(file)
            && let Some(footer) = entry.file_metadata.as_any().downcast_ref::<CachedParquetMetaData>()
        {
            let bytes = of_large_columns(footer.parquet_metadata(), ranges, &fetched, self.batch_size);
            decoded.keep_room(bytes.saturating_sub(DECODED_BYTES)).await.map_err(refused)?;
        }
        let memory = Arc::new([stored, decoded]);
        let count = |bytes| Bytes::from_owner(Counted { bytes, _memory: Arc::clone(&memory) });
        Ok(fetched.into_iter().map(count).collect())
    }
}
