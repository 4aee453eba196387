//! A lookup in a large hash table waits for memory, even if it finds nothing. A bitmap of the build side's keys is far
//! smaller, and keeps close keys together, so it rules most such rows out at little cost.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, filter_record_batch, max, min};
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type};
use datafusion::common::Result;
use datafusion::physical_plan::metrics::MetricBuilder;
use futures::StreamExt;

use crate::execution::operators::Rows;
use crate::execution::operators::stand_in::Part;

/// If the keys' range has more values, far keys share a bit.
const BITS_PER_KEY: usize = 32;
const MIN_BITS: usize = 1 << 16;
const MAX_BITS: usize = 1 << 26;
/// After a batch of which most rows pass, so many are not tested.
const UNTESTED_BATCHES: usize = 15;

pub(super) struct KeyBitmap {
    /// The position of the key on the probe side.
    column: usize,
    least: i64,
    /// From the least key to the greatest.
    span: u64,
    /// Their number is a power of two.
    words: Vec<u64>,
}

impl KeyBitmap {
    /// `key` has the positions on both sides. `None` if there are no keys, or `reserve` refuses the bytes.
    pub fn of(
        build: &[RecordBatch],
        key: [usize; 2],
        reserve: impl FnOnce(usize) -> bool,
    ) -> Result<Option<Arc<Self>>> {
        let (mut least, mut most, mut rows) = (i64::MAX, i64::MIN, 0);
        for batch in build {
            let keys = widened(batch.column(key[0]))?;
            (least, most) = (least.min(min(&keys).unwrap_or(least)), most.max(max(&keys).unwrap_or(most)));
            rows += keys.len();
        }
        let span = most.abs_diff(least);
        let bits = (rows * BITS_PER_KEY).clamp(MIN_BITS, MAX_BITS).min((span as usize).saturating_add(1));
        let words = bits.div_ceil(64).next_power_of_two();
        if least > most || !reserve(words * 8) {
            return Ok(None);
        }
        let mut bitmap = Self { column: key[1], least, span, words: vec![0; words] };
        for batch in build {
            for key in widened(batch.column(key[0]))?.iter().flatten() {
                let (word, bit, _) = bitmap.place(key);
                bitmap.words[word] |= bit;
            }
        }
        Ok(Some(Arc::new(bitmap)))
    }

    /// The word, the bit in it, and whether the key is within the range.
    fn place(&self, key: i64) -> (usize, u64, bool) {
        let offset = key.wrapping_sub(self.least) as u64;
        ((offset / 64) as usize & (self.words.len() - 1), 1 << (offset % 64), offset <= self.span)
    }

    /// Either answer is right for a NULL, which the join drops.
    fn may_match(&self, probe: &RecordBatch) -> Result<BooleanArray> {
        let keys = widened(probe.column(self.column))?;
        let keys: &[i64] = keys.values();
        let is_set = |row: usize| {
            let (word, bit, is_in_range) = self.place(keys[row]);
            is_in_range && self.words[word] & bit != 0
        };
        Ok(BooleanBuffer::collect_bool(keys.len(), is_set).into())
    }

    pub fn filter(self: Arc<Self>, probe: Rows, part: &Part) -> Rows {
        let skipped = MetricBuilder::new(&part.metrics).counter("probe_rows_skipped", part.partition);
        let mut untested = 0;
        let filter = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            if untested > 0 {
                untested -= 1;
                return Ok(batch);
            }
            let passed = self.may_match(&batch)?;
            if passed.true_count() * 2 > batch.num_rows() {
                untested = UNTESTED_BATCHES;
                return Ok(batch);
            }
            skipped.add(passed.false_count());
            Ok(filter_record_batch(&batch, &passed)?)
        };
        probe.map(filter).boxed()
    }
}

fn widened(keys: &ArrayRef) -> Result<Int64Array> {
    Ok(match keys.data_type() {
        DataType::Int32 => keys.as_primitive::<Int32Type>().unary(i64::from),
        _ => cast(keys, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(keys: &[i64]) -> RecordBatch {
        RecordBatch::try_from_iter([("key", Arc::new(Int64Array::from(keys.to_vec())) as ArrayRef)]).unwrap()
    }

    #[test]
    fn every_key_of_the_build_side_passes_and_its_neighbours_do_not() {
        for keys in [&[5][..], &[-70, 0, 64, 1000], &[i64::MIN + 8, 3, i64::MAX - 8], &[0, 1 << 40, 77]] {
            let bitmap = KeyBitmap::of(&[batch(keys)], [0, 0], |_| true).unwrap().unwrap();
            assert_eq!(bitmap.may_match(&batch(keys)).unwrap().false_count(), 0);
            let neighbours = Vec::from_iter(keys.iter().flat_map(|key| [key - 1, key + 1]));
            assert_eq!(bitmap.may_match(&batch(&neighbours)).unwrap().true_count(), 0);
        }
    }
}
