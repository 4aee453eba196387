//! How much of a Parquet column is in memory at a time, once it is decompressed. The footer has only the total.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::parquet::column::page::PageReader;
use datafusion::parquet::errors::Result;
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use datafusion::parquet::file::serialized_reader::SerializedPageReader;

/// It is not worth looking into a column of a row group that is smaller than this when it is decompressed whole.
const LARGE_BYTES: i64 = 16 << 20;

/// For the fetched ranges of a file. Small columns count for nothing.
pub(super) fn of_large_columns(
    footer: &ParquetMetaData,
    ranges: &[Range<u64>],
    fetched: &[Bytes],
    batch_size: usize,
) -> usize {
    let mut total = 0.0;
    for group in footer.row_groups() {
        let batch = (batch_size as f64 / group.num_rows().max(1) as f64).min(1.0);
        for column in group.columns().iter().filter(|column| column.uncompressed_size() > LARGE_BYTES) {
            let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64;
            let size = column.compressed_size().max(1) as u64;
            let parts =
                ranges.iter().zip(fetched).filter(|(range, _)| range.start.wrapping_sub(start) < size);
            let share_of = |(_, bytes): (_, &Bytes)| match bytes.len() as u64 == size {
                // The reader will report the damage.
                true => largest_pages(column, bytes).unwrap_or(0.0),
                // With a page index, each page is a range of its own.
                false => bytes.len() as f64 / size as f64,
            };
            if let Some(pages) = parts.map(share_of).reduce(f64::max) {
                total += column.uncompressed_size() as f64 * pages.max(batch).min(1.0);
            }
        }
    }
    total as usize
}

/// The share of the dictionary and of the page with the most values. The reader does not tell a page's size.
fn largest_pages(column: &ColumnChunkMetaData, bytes: &Bytes) -> Result<f64> {
    let dictionary =
        column.dictionary_page_offset().map_or(0, |start| column.data_page_offset().saturating_sub(start));
    let from_start = column.clone().into_builder().set_dictionary_page_offset(None).set_data_page_offset(0);
    let (mut pages, mut most) =
        (SerializedPageReader::new(Arc::new(bytes.clone()), &from_start.build()?, 0, None)?, 0);
    while let Some(page) = pages.peek_next_page()? {
        most = most.max(page.num_levels.unwrap_or(0));
        pages.skip_next_page()?;
    }
    Ok(dictionary as f64 / bytes.len() as f64 + most as f64 / column.num_values().max(1) as f64)
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{RecordBatch, StringArray};
    use datafusion::parquet::arrow::ArrowWriter;
    use datafusion::parquet::basic::Compression;
    use datafusion::parquet::file::properties::WriterProperties;

    use super::*;

    #[test]
    fn the_larger_of_a_page_and_a_batch_counts() {
        let text = StringArray::from_iter_values((0..2000).map(|row| format!("{row:010000}")));
        let batch = RecordBatch::try_from_iter([("text", Arc::new(text) as _)]).unwrap();
        for (page_rows, batch_size, megabytes) in
            [(100, 10, 1), (1000, 10, 10), (100, 500, 5), (100, 8192, 20)]
        {
            let properties = WriterProperties::builder()
                .set_compression(Compression::SNAPPY)
                .set_dictionary_enabled(false)
                .set_write_batch_size(page_rows)
                .set_data_page_row_count_limit(page_rows)
                .set_data_page_size_limit(usize::MAX / 2);
            let mut file = Vec::new();
            let mut writer =
                ArrowWriter::try_new(&mut file, batch.schema(), Some(properties.build())).unwrap();
            writer.write(&batch).unwrap();
            let footer = writer.close().unwrap();
            let (start, size) = footer.row_group(0).column(0).byte_range();
            let (range, column) =
                (start..start + size, Bytes::from(file).slice(start as usize..(start + size) as usize));
            assert_eq!(of_large_columns(&footer, &[range], &[column], batch_size) / 1_000_000, megabytes);
        }
    }
}
