//! What the aggregates that need all their values make of a list of them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListArray, MapArray, StructArray, UInt32Array,
    make_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Field, Float64Type};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::ReturnFieldArgs;

use super::{Function, cast};
use crate::repairs::{bad_value, comparable};

pub(super) static ALL: &[&Function] = &[
    // The last argument says whether the order is descending.
    &Function { name: "qc_percentile", arity: Some(3), returns: item_type, invoke: percentile },
    &Function { name: "qc_mode", arity: Some(2), returns: item_type, invoke: mode },
    &Function {
        name: "qc_histogram",
        arity: Some(1),
        returns: |call| Some(map_of(item_type(call)?, DataType::Int64)),
        invoke: histogram,
    },
    // Of a list of pairs, a map with the first value of each key.
    &Function { name: "qc_first_entries", arity: Some(1), returns: map_of_pairs, invoke: first_entries },
    // The same with the last value, and a list without pairs gives an empty map.
    &Function { name: "qc_last_entries", arity: Some(1), returns: map_of_pairs, invoke: last_entries },
    &Function {
        name: "qc_count_nulls",
        arity: None,
        returns: |_| Some(DataType::Int64),
        invoke: |args, _| {
            let nulls: Vec<_> = args.iter().filter_map(|arg| arg.logical_nulls()).collect();
            let count = |row| nulls.iter().filter(|nulls| nulls.is_null(row)).count() as i64;
            Ok(Arc::new(Int64Array::from_iter_values((0..args[0].len()).map(count))))
        },
    },
    // Whether no argument is NULL.
    &Function {
        name: "qc_all_known",
        arity: None,
        returns: |_| Some(DataType::Boolean),
        invoke: |args, _| {
            let known = args
                .iter()
                .fold(None, |all, arg| NullBuffer::union(all.as_ref(), arg.logical_nulls().as_ref()));
            Ok(Arc::new(BooleanArray::new(
                known.unwrap_or_else(|| NullBuffer::new_valid(args[0].len())).into_inner(),
                None,
            )))
        },
    },
];

fn item_type(call: &ReturnFieldArgs) -> Option<DataType> {
    match call.arg_fields[0].data_type() {
        DataType::List(item) => Some(item.data_type().clone()),
        _ => None,
    }
}

fn map_of_pairs(call: &ReturnFieldArgs) -> Option<DataType> {
    match &item_type(call)? {
        DataType::Struct(pair) if let [key, value] = &pair[..] => {
            Some(map_of(key.data_type().clone(), value.data_type().clone()))
        }
        _ => None,
    }
}

fn map_of(key: DataType, value: DataType) -> DataType {
    Field::new_map(
        "",
        "entries",
        Field::new("key", key, false),
        Field::new("value", value, true),
        false,
        true,
    )
    .data_type()
    .clone()
}

/// Lists, with a key for each item that sorts and compares as SQL does.
struct Keyed<'a> {
    lists: &'a ListArray,
    keys: Rows,
    nulls: Option<NullBuffer>,
}

impl<'a> Keyed<'a> {
    fn new(lists: &'a ListArray, items: &ArrayRef) -> Result<Self> {
        let keys = comparable(items)?;
        let keys =
            RowConverter::new(vec![SortField::new(keys.data_type().clone())])?.convert_columns(&[keys])?;
        Ok(Self { lists, keys, nulls: items.logical_nulls() })
    }

    /// The positions of a list's items that are not NULL.
    fn known(&self, row: usize) -> Vec<u32> {
        let ends = &self.lists.value_offsets()[row..];
        let is_known = |at: &u32| {
            self.lists.is_valid(row) && self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*at as usize))
        };
        (ends[0] as u32..ends[1] as u32).filter(is_known).collect()
    }

    /// A position and a count for each distinct item, in order.
    fn counts(&self, row: usize) -> Vec<(u32, usize)> {
        let (mut known, key) = (self.known(row), |at: &u32| self.keys.row(*at as usize));
        known.sort_unstable_by_key(key);
        known.chunk_by(|a, b| key(a) == key(b)).map(|same| (same[0], same.len())).collect()
    }
}

fn percentile(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (lists, fractions, descends) =
        (args[0].as_list(), cast(&args[1], &DataType::Float64)?, cast(&args[2], &DataType::Boolean)?);
    let keyed = Keyed::new(lists, lists.values())?;
    let pick = |(row, fraction): (usize, Option<f64>)| {
        let mut known = keyed.known(row);
        match fraction {
            Some(fraction) if !(0.0..=1.0).contains(&fraction) => {
                Err(bad_value(format!("the percentile {fraction} is not between 0 and 1")))
            }
            Some(fraction) if !known.is_empty() => {
                let rank = ((fraction * known.len() as f64).ceil() as usize).max(1);
                let position = if descends.as_boolean().value(row) { known.len() - rank } else { rank - 1 };
                Ok(Some(*known.select_nth_unstable_by_key(position, |at| keyed.keys.row(*at as usize)).1))
            }
            _ => Ok(None),
        }
    };
    let picked = fractions
        .as_primitive::<Float64Type>()
        .iter()
        .enumerate()
        .map(pick)
        .collect::<Result<UInt32Array>>()?;
    Ok(take(lists.values(), &picked, None)?)
}

/// Of equally common values, it is the first in the order.
fn mode(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (lists, descends) = (args[0].as_list(), cast(&args[1], &DataType::Boolean)?);
    let keyed = Keyed::new(lists, lists.values())?;
    let pick = |row: usize| {
        let mut counts = keyed.counts(row);
        if !descends.as_boolean().value(row) {
            counts.reverse();
        }
        Some(counts.into_iter().max_by_key(|(_, count)| *count)?.0)
    };
    Ok(take(lists.values(), &(0..lists.len()).map(pick).collect::<UInt32Array>(), None)?)
}

fn histogram(args: &[ArrayRef], kind: &DataType) -> Result<ArrayRef> {
    let lists = args[0].as_list();
    let keyed = Keyed::new(lists, lists.values())?;
    let rows: Vec<_> = (0..lists.len()).map(|row| keyed.counts(row)).collect();
    let keys =
        take(lists.values(), &rows.iter().flatten().map(|(at, _)| *at).collect::<UInt32Array>(), None)?;
    let counts = Arc::new(rows.iter().flatten().map(|(_, count)| *count as i64).collect::<Int64Array>());
    maps(kind, &rows, vec![keys, counts])
}

fn first_entries(args: &[ArrayRef], kind: &DataType) -> Result<ArrayRef> {
    let lists = args[0].as_list();
    let pairs = lists.values().as_struct();
    let keyed = Keyed::new(lists, pairs.column(0))?;
    let firsts = |row| {
        let mut seen = HashSet::new();
        Vec::from_iter(keyed.known(row).into_iter().filter(|at| seen.insert(keyed.keys.row(*at as usize))))
    };
    let rows: Vec<_> = (0..lists.len()).map(firsts).collect();
    let kept = take(pairs, &rows.iter().flatten().copied().collect::<UInt32Array>(), None)?;
    maps(kind, &rows, kept.as_struct().columns().to_vec())
}

fn last_entries(args: &[ArrayRef], kind: &DataType) -> Result<ArrayRef> {
    let lists = args[0].as_list();
    let pairs = lists.values().as_struct();
    let keyed = Keyed::new(lists, pairs.column(0))?;
    let lasts = |row| {
        let (known, key) = (keyed.known(row), |at: &u32| keyed.keys.row(*at as usize));
        let mut lasts: HashMap<_, _> = known.iter().map(|at| (key(at), *at)).collect();
        Vec::from_iter(known.iter().filter_map(|at| lasts.remove(&key(at))))
    };
    let rows: Vec<_> = (0..lists.len()).map(lasts).collect();
    let kept = take(pairs, &rows.iter().flatten().copied().collect::<UInt32Array>(), None)?;
    let maps = maps(kind, &rows, kept.as_struct().columns().to_vec())?;
    Ok(make_array(maps.to_data().into_builder().nulls(lists.nulls().cloned()).build()?))
}

/// A row without entries is NULL, as an aggregate of no values is.
fn maps<T>(kind: &DataType, rows: &[Vec<T>], columns: Vec<ArrayRef>) -> Result<ArrayRef> {
    let DataType::Map(entry, _) = kind else { return internal_err!("{kind} is no map") };
    let DataType::Struct(fields) = entry.data_type() else { return internal_err!("{entry} is no pair") };
    let (offsets, nulls) = (
        OffsetBuffer::from_lengths(rows.iter().map(Vec::len)),
        rows.iter().map(|row| !row.is_empty()).collect(),
    );
    let entries = StructArray::try_new(fields.clone(), columns, None)?;
    Ok(Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, Some(nulls), false)?))
}
