//! Expressions that make much of each row get their rows in slices.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::physical_plan::metrics::{BaselineMetrics, RecordOutput};
use datafusion::physical_plan::projection::ProjectionExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::checkpoint::checked;
use super::pacing::paced;
use super::stand_in::{Part, stand_in, with_inputs_changed};
use super::{Plan, Reader, Rows};
use crate::memory::{Growth, QueryMemory, SLICE_BYTES, in_smaller_slices, slices_of, used_bytes_of};

/// The next operator may convert, hash and store a row before it reports any memory.
const COPIES_OF_A_ROW: usize = 4;

pub(super) fn is_sliced(node: &Plan) -> bool {
    node.is::<ProjectionExec>() && Growth::of(node).is_some()
}

pub(super) fn in_slices(node: Plan, reader: Reader) -> Result<Plan> {
    let (Some(projection), Some(growth)) = (node.downcast_ref::<ProjectionExec>(), Growth::of(&node)) else {
        return Ok(node);
    };
    let (input, growth) = (Arc::clone(projection.input()), Arc::new(growth));
    let projector =
        projection.projection_expr().make_projector_with_schema_metadata(&input.schema(), &node.schema())?;
    stand_in(node, (in_slices, reader), move |part| {
        let (projector, metrics) = (projector.clone(), BaselineMetrics::new(&part.metrics, part.partition));
        let project = move |batch: &RecordBatch| {
            let _timer = metrics.elapsed_compute().timer();
            let project = || projector.project_batch(batch).map(|batch| batch.record_output(&metrics));
            if batch.num_rows() > 1 { in_smaller_slices(project) } else { project().map(Ok) }
        };
        Ok(checked(map_slices(part.execute(&input)?, &part, Arc::clone(&growth), project), &part, reader))
    })
}

pub(super) fn with_sliced_input(node: Plan, reader: Reader) -> Result<Plan> {
    let Some(growth) = Growth::of(&node).map(Arc::new) else { return Ok(node) };
    stand_in(Arc::clone(&node), (with_sliced_input, reader), move |part| {
        part.execute_on(&node, sliced(part.execute(node.children()[0])?, &part, &growth))
    })
}

/// For a node that cannot be given its rows in another way. In a recursive query it has them whole.
pub(super) fn reading_slices(node: Plan) -> Result<Plan> {
    let Some(growth) = Growth::of(&node).map(Arc::new) else { return Ok(node) };
    with_inputs_changed(node, move |rows, part| sliced(rows, part, &growth))
}

fn sliced(rows: Rows, part: &Part, growth: &Arc<Growth>) -> Rows {
    checked(map_slices(rows, part, Arc::clone(growth), |batch| Ok(Ok(batch.clone()))), part, Reader::Streams)
}

/// `map` may answer with the number of parts to cut its batch into.
fn map_slices(
    rows: Rows,
    part: &Part,
    growth: Arc<Growth>,
    map: impl Fn(&RecordBatch) -> Result<Result<RecordBatch, usize>> + Send + Sync + 'static,
) -> Rows {
    let room =
        QueryMemory::of(part.context.session_config()).buffer("the values that are computed from one row");
    let rows = if growth.is_slow { paced(rows) } else { rows };
    let (map, waiting) = (Arc::new(map), Vec::<RecordBatch>::new());
    let slices = stream::try_unfold((rows, waiting, room), move |(mut rows, mut waiting, mut room)| {
        let (growth, map) = (Arc::clone(&growth), Arc::clone(&map));
        async move {
            loop {
                let batch = match waiting.pop() {
                    Some(batch) => Some(batch),
                    None => rows.try_next().await?,
                };
                let Some(batch) = batch else { return Ok(None) };
                let (all, bytes) = (batch.num_rows(), growth.bytes(&batch));
                let parts = if all > 1 && bytes > 2 * SLICE_BYTES {
                    bytes.div_ceil(SLICE_BYTES)
                } else {
                    room.keep_room(if all > 1 { 0 } else { bytes.saturating_mul(2) }).await?;
                    match map(&batch)? {
                        Ok(mapped) => {
                            let made = if all > 1 { 0 } else { used_bytes_of(&mapped) };
                            room.keep_room(made.saturating_mul(COPIES_OF_A_ROW)).await?;
                            return Ok(Some((mapped, (rows, waiting, room))));
                        }
                        Err(parts) => parts,
                    }
                };
                waiting.extend(slices_of(batch, all.div_ceil(parts)).rev());
            }
        }
    });
    slices.boxed()
}
