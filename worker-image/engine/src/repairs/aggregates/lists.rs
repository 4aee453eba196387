//! `array_agg` and an ordered `string_agg` for many groups. DataFusion's leave their text out of the size that they
//! report, and with an `ORDER BY` keep each value as a `ScalarValue`.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, LargeStringArray, ListArray, StructArray, UInt32Array,
    new_empty_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{LexicographicalComparator, SortColumn, SortOptions, cast, concat, take};
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::utils::ordering_fields;
use datafusion::physical_expr::expressions::Literal;

use crate::memory::compact;

pub(super) struct Lists {
    value_type: DataType,
    keys: Fields,
    directions: Vec<SortOptions>,
    skips_nulls: bool,
    /// For `string_agg`.
    separator: Option<String>,
    /// Each has the values, and then their keys.
    chunks: Vec<Vec<ArrayRef>>,
    chunk_bytes: usize,
    /// The group of each row of the chunks.
    groups: Vec<u32>,
    group_count: usize,
}

impl Lists {
    /// `None` if the call is left to DataFusion.
    pub fn of(function: &str, args: &AccumulatorArgs) -> Option<Self> {
        let separator = match function {
            _ if args.is_distinct || args.is_reversed => return None,
            "array_agg" => None,
            "string_agg" if !args.order_bys.is_empty() => Some(
                args.exprs.get(1)?.downcast_ref::<Literal>()?.value().try_as_str()?.unwrap_or("").to_owned(),
            ),
            _ => return None,
        };
        let types = args.order_bys.iter().map(|key| key.expr.data_type(args.schema).ok());
        let types: Vec<_> = types.collect::<Option<_>>()?;
        let is_sortable =
            RowConverter::supports_fields(&Vec::from_iter(types.iter().cloned().map(SortField::new)));
        is_sortable.then(|| Self {
            value_type: args.expr_fields[0].data_type().clone(),
            keys: ordering_fields(args.order_bys, &types).into(),
            directions: args.order_bys.iter().map(|key| key.options).collect(),
            skips_nulls: args.ignore_nulls || separator.is_some(),
            separator,
            chunks: Vec::new(),
            chunk_bytes: 0,
            groups: Vec::new(),
            group_count: 0,
        })
    }

    /// A call's arguments are followed by its keys.
    fn columns(&self, arguments: &[ArrayRef]) -> Vec<ArrayRef> {
        [&arguments[..1], &arguments[arguments.len() - self.keys.len()..]].concat()
    }

    fn kept_rows(&self, values: &ArrayRef, filter: Option<&BooleanArray>) -> Vec<bool> {
        let nulls = values.logical_nulls().filter(|_| self.skips_nulls);
        let is_kept = |row| {
            filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row))
                && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
        };
        (0..values.len()).map(is_kept).collect()
    }

    /// Keeps these rows of the columns. Their groups have been added.
    fn push(&mut self, columns: &[ArrayRef], rows: Vec<u32>) -> Result<()> {
        if !rows.is_empty() {
            let chunk = take_rows(columns, rows)?.iter().map(compact).collect::<Result<Vec<_>>>()?;
            self.chunk_bytes += chunk.iter().map(|column| column.get_array_memory_size()).sum::<usize>();
            self.chunks.push(chunk);
        }
        Ok(())
    }

    /// Takes out the first groups: the length of each, and their rows one group after the other.
    fn emit(&mut self, emit_to: EmitTo, sorts: bool) -> Result<(Vec<usize>, Vec<ArrayRef>)> {
        let count = if let EmitTo::First(count) = emit_to { count } else { self.group_count };
        let (chunks, groups) = (std::mem::take(&mut self.chunks), std::mem::take(&mut self.groups));
        (self.chunk_bytes, self.group_count) = (0, self.group_count - count);
        let types = [&self.value_type].into_iter().chain(self.keys.iter().map(|key| key.data_type()));
        let column = |(position, kind): (usize, &DataType)| match chunks.is_empty() {
            true => Ok(new_empty_array(kind)),
            false => concat(&Vec::from_iter(chunks.iter().map(|chunk| chunk[position].as_ref()))),
        };
        let columns = types.enumerate().map(column).collect::<Result<Vec<_>, _>>()?;
        drop(chunks);

        let mut lengths = vec![0; count];
        groups
            .iter()
            .filter(|group| (**group as usize) < count)
            .for_each(|group| lengths[*group as usize] += 1);
        let offsets = offsets(&lengths)?;
        let (mut next, mut rows, mut later) =
            (offsets.to_vec(), vec![0; offsets[count] as usize], Vec::new());
        for (row, group) in (0..).zip(groups) {
            if (group as usize) < count {
                rows[next[group as usize] as usize] = row;
                next[group as usize] += 1;
            } else {
                later.push(row);
                self.groups.push(group - count as u32);
            }
        }
        self.push(&columns, later)?;
        if sorts && !self.keys.is_empty() {
            let key = |(values, options): (&ArrayRef, &SortOptions)| SortColumn {
                values: Arc::clone(values),
                options: Some(*options),
            };
            let order = LexicographicalComparator::try_new(&Vec::from_iter(
                columns[1..].iter().zip(&self.directions).map(key),
            ))?;
            for ends in offsets.windows(2) {
                rows[ends[0] as usize..ends[1] as usize]
                    .sort_by(|a, b| order.compare(*a as usize, *b as usize));
            }
        }
        Ok((lengths, take_rows(if sorts { &columns[..1] } else { &columns }, rows)?))
    }

    /// As DataFusion declares it.
    fn as_state(&self, lengths: &[usize], columns: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let mut state = vec![lists(lengths, Arc::clone(&columns[0]), true)?];
        if !self.keys.is_empty() {
            let keys = StructArray::try_new(self.keys.clone(), columns[1..].to_vec(), None)?;
            state.push(lists(lengths, Arc::new(keys), false)?);
        }
        Ok(state)
    }
}

fn take_rows(columns: &[ArrayRef], rows: Vec<u32>) -> Result<Vec<ArrayRef>> {
    let rows = UInt32Array::from(rows);
    Ok(columns.iter().map(|column| take(column, &rows, None)).collect::<Result<_, _>>()?)
}

fn offsets(lengths: &[usize]) -> Result<OffsetBuffer<i32>> {
    i32::try_from(lengths.iter().sum::<usize>())
        .map_err(|_| exec_datafusion_err!("the lists have too many items"))?;
    Ok(OffsetBuffer::from_lengths(lengths.iter().copied()))
}

fn lists(lengths: &[usize], items: ArrayRef, empty_is_null: bool) -> Result<ArrayRef> {
    let nulls = empty_is_null.then(|| NullBuffer::from_iter(lengths.iter().map(|length| *length > 0)));
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets(lengths)?, items, nulls)?))
}

fn positions(kept: &[bool]) -> Vec<u32> {
    (0..).zip(kept).filter(|(_, is_kept)| **is_kept).map(|(row, _)| row).collect()
}

impl GroupsAccumulator for Lists {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        let rows = positions(&self.kept_rows(&arguments[0], filter));
        self.group_count = group_count;
        self.groups.extend(rows.iter().map(|row| groups[*row as usize] as u32));
        self.push(&self.columns(arguments), rows)
    }

    fn merge_batch(&mut self, state: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        let items = |lists: &ListArray| {
            let (first, end) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
            lists.values().slice(first, end - first)
        };
        let values = state[0].as_list::<i32>();
        let mut columns = vec![items(values)];
        columns.extend(
            state.get(1).into_iter().flat_map(|keys| items(keys.as_list()).as_struct().columns().to_vec()),
        );
        self.group_count = group_count;
        for (length, group) in values.offsets().lengths().zip(groups) {
            self.groups.extend(std::iter::repeat_n(*group as u32, length));
        }
        self.push(&columns, (0..columns[0].len() as u32).collect())
    }

    fn convert_to_state(
        &self,
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let kept = self.kept_rows(&arguments[0], filter);
        let lengths: Vec<_> = kept.iter().copied().map(usize::from).collect();
        self.as_state(&lengths, take_rows(&self.columns(arguments), positions(&kept))?)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let (lengths, columns) = self.emit(emit_to, false)?;
        self.as_state(&lengths, columns)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let (lengths, mut columns) = self.emit(emit_to, true)?;
        let Some(separator) = &self.separator else { return lists(&lengths, columns.remove(0), true) };
        let texts = cast(&columns[0], &DataType::Utf8View)?;
        let mut texts = texts.as_string_view().iter().flatten();
        let join =
            |length: usize| (length > 0).then(|| Vec::from_iter(texts.by_ref().take(length)).join(separator));
        Ok(Arc::new(lengths.into_iter().map(join).collect::<LargeStringArray>()))
    }

    /// To give the values back is to copy them.
    fn size(&self) -> usize {
        let separators = self.separator.as_ref().map_or(0, |separator| separator.len() * self.groups.len());
        2 * (self.chunk_bytes + separators + self.groups.capacity() * size_of::<u32>())
    }
}
