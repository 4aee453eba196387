//! A column in less memory than Arrow's, and in a form that is quick to make Arrow's again.

use std::ops::{Add, Sub};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, AsArray, UInt16Array, UInt32Array, make_array};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::common::{HashMap, Result};

use super::compact;

/// For a chunk's own fields and allocations.
const CHUNK_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct PackedColumn {
    /// One for each batch, with the number of its first row.
    chunks: Vec<(usize, Chunk)>,
    rows: usize,
    bytes: usize,
}

impl PackedColumn {
    pub fn can_hold(kind: &DataType) -> bool {
        kind.is_primitive() || kind.is_string() || kind.is_binary() || *kind == DataType::Boolean
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, array: &ArrayRef) -> Result<()> {
        let (chunk, bytes) = pack(array)?;
        self.chunks.push((self.rows, chunk));
        (self.rows, self.bytes) = (self.rows + array.len(), self.bytes + bytes + CHUNK_BYTES);
        Ok(())
    }

    /// The `numbers` ascend, and `first` is that of this column's first row.
    pub fn take(&self, mut numbers: &[i64], first: i64) -> Result<ArrayRef> {
        let mut parts = Vec::new();
        while let Some(next) = numbers.first() {
            let after = self.chunks.partition_point(|(start, _)| first + *start as i64 <= *next);
            let (start, chunk) = &self.chunks[after - 1];
            let (start, values) = (first + *start as i64, chunk()?);
            let own = numbers.partition_point(|number| *number < start + values.len() as i64);
            let own = numbers.split_off(..own).expect("it is a part of them");
            parts.push(match (own[own.len() - 1] - next) as usize + 1 == own.len() {
                true => values.slice((next - start) as usize, own.len()),
                false => take(
                    &values,
                    &UInt32Array::from_iter_values(own.iter().map(|row| (row - start) as u32)),
                    None,
                )?,
            });
        }
        Ok(concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?)
    }
}

/// Gives the array back.
type Chunk = Box<dyn Fn() -> Result<ArrayRef> + Send + Sync>;

/// With its bytes.
fn pack(array: &ArrayRef) -> Result<(Chunk, usize)> {
    let kind = array.data_type();
    let is_whole = kind.is_integer() || kind.is_decimal() || kind.is_temporal();
    let packed = match kind.primitive_width().filter(|_| is_whole && !matches!(kind, DataType::Interval(_))) {
        Some(4) => narrowed::<i32>(array),
        Some(8) => narrowed::<i64>(array),
        Some(16) => narrowed::<i128>(array),
        _ if *kind == DataType::Utf8View => with_dictionary(array)?,
        _ => None,
    };
    packed.map_or_else(
        || {
            let array = compact(array)?;
            let bytes = array.get_array_memory_size();
            Ok((Box::new(move || Ok(Arc::clone(&array))) as _, bytes))
        },
        Ok,
    )
}

trait Whole: ArrowNativeType + Ord + Add<Output = Self> + Sub<Output = Self> + Into<i128> {}

impl Whole for i32 {}
impl Whole for i64 {}
impl Whole for i128 {}

/// Numbers that lie close together are kept as their distances from the least.
fn narrowed<T: Whole>(array: &ArrayRef) -> Option<(Chunk, usize)> {
    let data = array.to_data();
    let values = &data.buffer::<T>(0)[..data.len()];
    let (least, most) = values
        .iter()
        .fold((*values.first()?, values[0]), |(least, most), value| (least.min(*value), most.max(*value)));
    match most.into().checked_sub(least.into())? {
        ..0x100 => Some(distances::<T, u8>(array, values, least)),
        0x100..0x1_0000 => Some(distances::<T, u16>(array, values, least)),
        0x1_0000..0x1_0000_0000 if size_of::<T>() > 4 => Some(distances::<T, u32>(array, values, least)),
        _ => None,
    }
}

fn distances<T: Whole, Narrow: ArrowNativeType>(array: &ArrayRef, values: &[T], least: T) -> (Chunk, usize) {
    let distances: Vec<_> =
        values.iter().map(|value| Narrow::usize_as((*value - least).as_usize())).collect();
    let nulls = array.nulls().map(|nulls| NullBuffer::from_iter(nulls.iter()));
    let bytes = size_of_val(&distances[..]) + nulls.as_ref().map_or(0, |nulls| nulls.buffer().capacity());
    let kind = array.data_type().clone();
    let unpack = move || {
        let values: Vec<_> =
            distances.iter().map(|distance| least + T::usize_as(distance.as_usize())).collect();
        let data = ArrayData::builder(kind.clone()).len(values.len()).nulls(nulls.clone());
        Ok(make_array(data.add_buffer(Buffer::from_vec(values)).build()?))
    };
    (Box::new(unpack), bytes)
}

/// Text that Parquet has kept in a dictionary comes as views that are equal wherever the text is.
fn with_dictionary(array: &ArrayRef) -> Result<Option<(Chunk, usize)>> {
    let (mut codes_by_view, mut firsts, mut codes) =
        (HashMap::new(), Vec::new(), Vec::with_capacity(array.len()));
    let most = (array.len() / 2).min(u16::MAX.into());
    for (row, view) in array.as_string_view().views().iter().enumerate() {
        codes.push(*codes_by_view.entry(array.is_valid(row).then_some(*view)).or_insert_with(|| {
            firsts.push(row as u32);
            (firsts.len() - 1) as u16
        }));
        if firsts.len() > most {
            return Ok(None);
        }
    }
    let (texts, codes) =
        (take(array, &UInt32Array::from(firsts), None)?.as_string_view().gc(), UInt16Array::from(codes));
    let bytes = texts.get_array_memory_size() + codes.get_array_memory_size();
    Ok(Some((Box::new(move || Ok(take(&texts, &codes, None)?)), bytes)))
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{Int64Array, UInt64Array};
    use datafusion::arrow::compute::cast;
    use datafusion::arrow::datatypes::TimeUnit;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn any_rows_come_back_as_they_went_in() {
        use DataType::*;
        let mut rng = StdRng::seed_from_u64(0);
        let instant = Timestamp(TimeUnit::Microsecond, Some("+02:00".into()));
        for kind in
            [Int16, Int32, Int64, UInt64, Float64, Decimal128(30, 2), instant, Utf8, Utf8View, Boolean]
        {
            for span in [1, 255, 256, 65_535, 65_536, u32::MAX.into(), 1 << 32, i64::MAX] {
                for least in [0, -7, i32::MIN.into(), i64::MIN] {
                    let has_nulls = rng.random_bool(0.5);
                    let value = |row: i64| {
                        let distance =
                            if row % 3 == 0 { span } else { rng.random_range(0..=span) * (row % 3 - 1) };
                        (!has_nulls || row % 5 > 0).then_some(least + distance)
                    };
                    let array = cast(&Int64Array::from_iter((0..300).map(value)), &kind).unwrap();
                    let mut column = PackedColumn::default();
                    [(0, 101), (101, 1), (102, 198)]
                        .iter()
                        .for_each(|(at, rows)| column.push(&array.slice(*at, *rows)).unwrap());
                    for rows in [
                        Vec::from_iter(0..300),
                        Vec::from_iter(110..120),
                        Vec::from_iter((3..300).step_by(7)),
                    ] {
                        let numbers: Vec<_> = rows.iter().map(|row| *row as i64 + 1000).collect();
                        let expected = take(&array, &UInt64Array::from(rows), None).unwrap();
                        assert_eq!(&column.take(&numbers, 1000).unwrap(), &expected, "{kind} {least} {span}");
                    }
                }
            }
        }
    }

    #[test]
    fn close_numbers_and_repeated_text_take_little() {
        for kind in [DataType::Decimal128(15, 0), DataType::Utf8View] {
            let array =
                cast(&Int64Array::from_iter_values((0..8192).map(|row| 1000 + row % 50)), &kind).unwrap();
            let mut column = PackedColumn::default();
            column.push(&array).unwrap();
            assert!(column.bytes() < 3 * 8192, "{kind}");
        }
    }
}
