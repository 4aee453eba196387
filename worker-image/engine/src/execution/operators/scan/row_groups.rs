//! Where a file's row groups lie, in its bytes and in its rows.

use std::ops::Range;

use datafusion::datasource::listing::FileRange;
use datafusion::parquet::file::metadata::ParquetMetaData;

pub(super) struct RowGroup {
    /// DataFusion reads a group for the part of the file that holds this offset.
    pub offset: i64,
    pub rows: Range<i64>,
}

/// Those that have rows, in the given part of the file. `None` if they are out of order, so that neither a range of
/// bytes nor a row's number would tell them apart.
pub(super) fn row_groups(footer: &ParquetMetaData, part: Option<&FileRange>) -> Option<Vec<RowGroup>> {
    let (mut groups, mut first) = (Vec::new(), 0_i64);
    for (position, group) in footer.row_groups().iter().enumerate() {
        group
            .ordinal()
            .filter(|ordinal| usize::try_from(*ordinal) == Ok(position) && group.num_rows() >= 0)?;
        let column = group.columns().first()?;
        let offset = column.dictionary_page_offset().unwrap_or(column.data_page_offset());
        let rows = first..first.checked_add(group.num_rows())?;
        first = rows.end;
        if !rows.is_empty() && part.is_none_or(|part| part.contains(offset)) {
            groups.push(RowGroup { offset, rows });
        }
    }
    groups.is_sorted_by(|a, b| a.offset < b.offset).then_some(groups)
}
