//! What a scan fetches counts for its query, for as long as the scan keeps it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::{Error, Result};

use crate::common::error::QueryError;
use crate::memory::{Buffer, QueryMemory};

/// A Parquet column is read with its dictionary and one page decompressed.
const DECODED_BYTES: usize = 2 << 20;

struct Counted {
    bytes: Bytes,
    _memory: Arc<Buffer>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) async fn counted(
    query: &Arc<QueryMemory>,
    ranges: &[Range<u64>],
    fetch: impl Future<Output = Result<Vec<Bytes>>>,
) -> Result<Vec<Bytes>> {
    let sizes = ranges.iter().map(|range| range.end.saturating_sub(range.start) as usize);
    let bytes =
        sizes.fold(0_usize, |all, size| all.saturating_add(size).saturating_add(size.min(DECODED_BYTES)));
    let mut memory = query.buffer("a Parquet row group");
    let refused = |error| Error::Generic { store: "file", source: Box::new(QueryError::from(error)) };
    memory.make_room(bytes).await.map_err(refused)?;
    let memory = Arc::new(memory);
    let count = |bytes| Bytes::from_owner(Counted { bytes, _memory: Arc::clone(&memory) });
    Ok(fetch.await?.into_iter().map(count).collect())
}
