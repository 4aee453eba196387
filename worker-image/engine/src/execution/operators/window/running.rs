//! Functions that give their rows as they go. The rows that they wait for are counted.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use datafusion::common::{Result, internal_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::windows::BoundedWindowAggExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::small_partitions::SmallPartitions;
use super::{FRAMED_ROW_BYTES, has_bulky_result};
use crate::execution::operators::checkpoint::checked;
use crate::execution::operators::shortcut::while_it_holds;
use crate::execution::operators::stand_in::{Part, stand_in};
use crate::execution::operators::{Plan, Reader, Rows};
use crate::memory::{SLICE_BYTES, used_bytes_of};

/// The rows that a `BoundedWindowAggExec` has read and not yet given back, as when they are peers of the current one.
struct Waiting {
    /// The rows and bytes of each batch.
    batches: VecDeque<(usize, usize)>,
    /// The rows that have come back of the first of those.
    returned: usize,
    memory: MemoryReservation,
    slice_rows: usize,
}

pub(in crate::execution::operators) fn counted(node: Plan, reader: Reader) -> Result<Plan> {
    let Some(window) = node.downcast_ref::<BoundedWindowAggExec>() else {
        return internal_err!("not a window");
    };
    let (input, small) = (Arc::clone(window.input()), SmallPartitions::new(window));
    let (is_bulky, row_bytes) = (
        window.window_expr().iter().any(has_bulky_result),
        window.window_expr().len() * FRAMED_ROW_BYTES / 2,
    );
    stand_in(Arc::clone(&node), (counted, reader), move |part| {
        let (rows, node, own) = (part.execute(&input)?, Arc::clone(&node), part.clone());
        let operator = move |rows| counting(&node, rows, &own, is_bulky, row_bytes);
        let rows = match small.clone().filter(|_| part.is_on(|qc| qc.batch_window_partitions)) {
            Some(small) => while_it_holds(small, rows, &part, Box::new(operator)),
            None => operator(rows)?,
        };
        Ok(checked(rows, &part, reader))
    })
}

/// `row_bytes` is what the functions keep for each row that waits.
fn counting(node: &Plan, rows: Rows, part: &Part, is_bulky: bool, row_bytes: usize) -> Result<Rows> {
    let waiting = Arc::new(Mutex::new(Waiting {
        batches: VecDeque::new(),
        returned: 0,
        memory: MemoryConsumer::new("a window function").register(part.context.memory_pool()),
        slice_rows: if is_bulky { 16 } else { usize::MAX },
    }));
    let shared = Arc::clone(&waiting);
    let slices = rows.map_ok(move |batch| {
        let (waiting, mut first) = (Arc::clone(&shared), 0);
        stream::iter(std::iter::from_fn(move || {
            let mut waiting = waiting.lock().expect("no panic while locked");
            let rows = Some(waiting.slice_rows.min(batch.num_rows() - first)).filter(|rows| *rows > 0)?;
            let slice = batch.slice(first, rows);
            // It copies all that waits each time that more comes. What comes straight back is not worth counting.
            let bytes =
                if waiting.batches.len() < 2 { 0 } else { 2 * used_bytes_of(&slice) + rows * row_bytes };
            first += rows;
            Some(waiting.memory.try_grow(bytes).map(|()| {
                waiting.batches.push_back((rows, bytes));
                slice
            }))
        }))
    });
    let rows = part.execute_on(node, slices.try_flatten().boxed())?.inspect_ok(move |batch| {
        let waiting = &mut *waiting.lock().expect("no panic while locked");
        waiting.returned += batch.num_rows();
        while let Some((rows, bytes)) = waiting.batches.pop_front_if(|(rows, _)| *rows <= waiting.returned) {
            waiting.returned -= rows;
            waiting.memory.shrink(bytes);
        }
        if is_bulky && batch.num_rows() > 0 {
            let fitting = SLICE_BYTES / 4 * batch.num_rows() / used_bytes_of(batch).max(1);
            waiting.slice_rows = fitting.clamp(1, waiting.slice_rows.min(512) * 2);
        }
    });
    Ok(rows.boxed())
}
