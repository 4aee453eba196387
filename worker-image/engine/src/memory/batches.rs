//! The size of rows. An array may be a small part of buffers that it shares with others.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, MutableArrayData, RecordBatch, RecordBatchOptions, make_array,
};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

use super::SLICE_BYTES;

const VIEW_BYTES: usize = 16;

/// What a copy of just these rows would take.
pub(crate) fn used_bytes(array: &dyn Array) -> usize {
    let rows = array.len();
    let items = |values: &dyn Array, first: usize, end: usize| {
        rows * 4 + used_bytes(&values.slice(first, end - first))
    };
    match array.data_type() {
        DataType::Utf8View => rows * VIEW_BYTES + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => rows * VIEW_BYTES + array.as_binary_view().total_buffer_bytes_used(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            items(list.values(), list.offsets()[0] as usize, list.offsets()[rows] as usize)
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            items(list.values(), list.offsets()[0] as usize, list.offsets()[rows] as usize)
        }
        DataType::Map(..) => {
            let map = array.as_map();
            items(map.entries(), map.offsets()[0] as usize, map.offsets()[rows] as usize)
        }
        DataType::Struct(_) => array.as_struct().columns().iter().map(|field| used_bytes(field)).sum(),
        other => match other.primitive_width() {
            Some(width) => rows * width,
            None => {
                array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size())
            }
        },
    }
}

pub(crate) fn used_bytes_of(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| used_bytes(column)).sum()
}

pub(crate) fn row_bytes(array: &dyn Array) -> Vec<usize> {
    (0..array.len()).map(|row| used_bytes(&array.slice(row, 1))).collect()
}

/// Whether one value is often large, and is copied when its row is repeated. A view is not, and an aggregate's text is
/// of the large type.
pub(crate) fn is_bulky(kind: &DataType) -> bool {
    kind.is_nested() || matches!(kind, DataType::LargeUtf8 | DataType::LargeBinary)
}

/// At most what the bulky values of any one row take.
pub(crate) fn widest_row(batch: &RecordBatch) -> usize {
    let bulky = batch.columns().iter().filter(|column| is_bulky(column.data_type()));
    bulky.filter_map(|column| row_bytes(column).into_iter().max()).sum()
}

/// A copy, if the array keeps far more alive than it uses.
pub(crate) fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    if array.get_buffer_memory_size() <= used_bytes(array) / 2 * 3 + 1024 {
        return Ok(Arc::clone(array));
    }
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.try_extend(0, 0, data.len())?;
    Ok(make_array(with_own_text(copy.freeze())?))
}

/// A copy of views still points into the buffers of the original.
fn with_own_text(data: ArrayData) -> Result<ArrayData> {
    Ok(match data.data_type() {
        DataType::Utf8View => make_array(data).as_string_view().gc().into_data(),
        DataType::BinaryView => make_array(data).as_binary_view().gc().into_data(),
        _ if data.child_data().is_empty() => data,
        _ => {
            let children = data.child_data().iter().cloned().map(with_own_text).collect::<Result<_>>()?;
            data.into_builder().child_data(children).build()?
        }
    })
}

/// A copy of the columns that keep far more alive than they use.
pub fn compact_batch(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(compact).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

/// Each has `rows` rows, but for the last.
pub(crate) fn slices_of(batch: RecordBatch, rows: usize) -> impl DoubleEndedIterator<Item = RecordBatch> {
    let all = batch.num_rows();
    (0..all).step_by(rows).map(move |first| batch.slice(first, rows.min(all - first)))
}

/// Joins small batches. DataFusion's coalescer goes by rows alone, however wide they are.
pub(crate) fn coalesced(
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    batch_size: usize,
) -> BoxStream<'static, Result<RecordBatch>> {
    let mut pending = Coalescer::default();
    let join = move |batch: Option<RecordBatch>| {
        std::future::ready(match batch {
            Some(batch) => pending.push(batch, batch_size),
            None => pending.finish(),
        })
    };
    batches.map_ok(Some).chain(stream::iter([Ok(None)])).try_filter_map(join).boxed()
}

#[derive(Default)]
struct Coalescer {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

impl Coalescer {
    fn push(&mut self, batch: RecordBatch, batch_size: usize) -> Result<Option<RecordBatch>> {
        (self.rows, self.bytes) = (self.rows + batch.num_rows(), self.bytes + used_bytes_of(&batch));
        self.batches.push(batch);
        if self.rows * 2 > batch_size || self.bytes > SLICE_BYTES / 8 { self.finish() } else { Ok(None) }
    }

    fn finish(&mut self) -> Result<Option<RecordBatch>> {
        let Self { batches, .. } = std::mem::take(self);
        Ok(match &batches[..] {
            [] => None,
            [only] => Some(only.clone()),
            [first, ..] => Some(concat_batches(first.schema_ref(), &batches)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{ListBuilder, StringViewBuilder};

    use super::*;

    #[test]
    fn a_slice_of_lists_of_text_is_measured_and_copied_alone() {
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        (0..10_000).for_each(|row| lists.append_value([Some(format!("{row:0100}")), None]));
        let slice: ArrayRef = Arc::new(lists.finish().slice(5000, 10));
        assert_eq!(used_bytes(&slice), 10 * (4 + 2 * VIEW_BYTES + 100));
        let copy = compact(&slice).unwrap();
        assert!(*copy == *slice && copy.get_buffer_memory_size() < 3000);
    }
}
