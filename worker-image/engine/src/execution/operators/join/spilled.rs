//! A grace hash join: both sides are split by their keys until a part of the build side fits in memory. What cannot
//! be split, as when it has one key or none, is joined a block at a time to all of the other side.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{JoinSide, JoinType, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::metrics::{BaselineMetrics, RecordOutput, SpillMetrics};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::StreamingTableExec;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

use super::description::Join;
use super::{Part, Plan, Reader, Rows, checked, paced, uncounted};
use crate::common::one_shot::OneShot;
use crate::common::options::QcOptions;
use crate::memory::{JOIN_CONSUMER, SpillWriter, Spilled, used_bytes_of};

const FAN_OUT: usize = 16;
const MAX_SPLITS: u64 = 4;
/// The hash table, and the bitmap of matches.
const ROW_BYTES: usize = 40;

/// What DataFusion's join takes besides the batches that it is given, which it copies into one.
pub(super) fn cost(rows: usize, bytes: usize) -> usize {
    bytes + rows * ROW_BYTES
}

pub(super) struct SpilledJoin {
    join: Arc<Join>,
    part: Part,
}

impl SpilledJoin {
    pub fn new(join: Arc<Join>, part: Part) -> Self {
        Self { join, part }
    }

    pub fn reservation(&self) -> MemoryReservation {
        MemoryConsumer::new(JOIN_CONSUMER).with_can_spill(true).register(self.part.context.memory_pool())
    }

    /// False if there is no room for so much.
    pub fn reserve(&self, memory: &MemoryReservation, bytes: usize) -> bool {
        let most = QcOptions::of(self.part.context.session_config().options()).max_join_bytes;
        most.is_none_or(|most| bytes as u64 <= most.0) && memory.try_resize(bytes).is_ok()
    }

    fn schema(&self, side: JoinSide) -> SchemaRef {
        Arc::clone(&self.join.inputs[usize::from(side != JoinSide::Left)])
    }

    fn read(&self, rows: &Spilled) -> Rows {
        checked(rows.read(self.part.batch_size()), &self.part, Reader::Streams)
    }

    /// `splits` is how often these rows have been split before.
    pub async fn split(&self, mut rows: Rows, side: JoinSide, splits: u64) -> Result<Vec<Spilled>> {
        let keys = self
            .join
            .split_keys()
            .iter()
            .map(|(left, right)| if side == JoinSide::Left { left } else { right });
        let (keys, metrics) =
            (Vec::from_iter(keys), SpillMetrics::new(&self.part.metrics, self.part.partition));
        let writer = |_| SpillWriter::new(self.schema(side), &self.part.context, &metrics);
        let mut parts: Vec<_> = (0..if keys.is_empty() { 1 } else { FAN_OUT }).map(writer).collect();
        // Another seed than the shuffle's, which has put these rows together.
        let mut seed = DefaultHasher::new();
        (JOIN_CONSUMER, splits).hash(&mut seed);
        let seed = RandomState::with_seed(seed.finish());
        while let Some(batch) = rows.try_next().await? {
            if let [only] = &mut parts[..] {
                only.write(&batch)?;
                continue;
            }
            let values = keys.iter().map(|key| key.evaluate(&batch)?.into_array(batch.num_rows()));
            let (mut hashes, mut positions) = (vec![0; batch.num_rows()], vec![Vec::new(); FAN_OUT]);
            create_hashes(&values.collect::<Result<Vec<_>>>()?, &seed, &mut hashes)?;
            (0..).zip(hashes).for_each(|(row, hash)| positions[(hash >> 32) as usize % FAN_OUT].push(row));
            for (part, positions) in parts.iter_mut().zip(positions) {
                part.write(&take_record_batch(&batch, &UInt32Array::from(positions))?)?;
            }
        }
        parts.into_iter().map(SpillWriter::finish).collect()
    }

    /// With the order and the limit that the plan counts on.
    pub fn join_all(self: Arc<Self>, build: Vec<Spilled>, probe: Vec<Spilled>) -> Result<Rows> {
        let mut plan = source(Arc::clone(&self.join.output), Arc::clone(&self).join_parts(build, probe, 1))?;
        if let Some(order) = &self.join.order {
            plan = Arc::new(SortExec::new(order.clone(), plan).with_fetch(self.join.fetch));
        }
        let limited: Plan = Arc::new(GlobalLimitExec::new(plan, 0, self.join.fetch));
        let metrics = BaselineMetrics::new(&self.part.metrics, self.part.partition);
        let rows = limited.execute(0, Arc::clone(&self.part.context))?;
        Ok(rows.map_ok(move |batch| batch.record_output(&metrics)).boxed())
    }

    fn join_parts(self: Arc<Self>, build: Vec<Spilled>, probe: Vec<Spilled>, splits: u64) -> Rows {
        let all: usize = build.iter().map(|part| part.rows).sum();
        let join = move |(build, probe): (Spilled, Spilled)| {
            // If the last split has left most rows together, they have one key.
            let may_split = splits < MAX_SPLITS && build.rows < all / 10 * 9;
            Arc::clone(&self).join_part(build, probe, may_split.then_some(splits)).try_flatten_stream()
        };
        stream::iter(build.into_iter().zip(probe)).flat_map(join).boxed()
    }

    async fn join_part(self: Arc<Self>, build: Spilled, probe: Spilled, splits: Option<u64>) -> Result<Rows> {
        let (memory, kind) = (self.reservation(), self.join.kind);
        if self.reserve(&memory, build.bytes + cost(build.rows, build.bytes)) {
            let block = Block { rows: self.read(&build), row_bytes: build.bytes / build.rows.max(1), memory };
            return self.join_block(kind, JoinSide::Left, block, &probe);
        }
        if let Some(splits) = splits {
            let build = self.split(self.read(&build), JoinSide::Left, splits).await?;
            let probe = self.split(self.read(&probe), JoinSide::Right, splits).await?;
            return Ok(self.join_parts(build, probe, splits + 1));
        }
        // A row whose matches are reported must meet all of the other side in one go.
        Ok(match kind {
            JoinType::Full => {
                let unmatched =
                    Arc::clone(&self).in_blocks(JoinType::RightAnti, JoinSide::Right, &probe, build.clone());
                self.in_blocks(JoinType::Left, JoinSide::Left, &build, probe).chain(unmatched).boxed()
            }
            _ if self.join.reports_on(JoinSide::Right) => {
                self.in_blocks(kind, JoinSide::Right, &probe, build)
            }
            _ => self.in_blocks(kind, JoinSide::Left, &build, probe),
        })
    }

    /// `cut` are the rows of `side`.
    fn in_blocks(self: Arc<Self>, kind: JoinType, side: JoinSide, cut: &Spilled, other: Spilled) -> Rows {
        let blocks = stream::try_unfold(self.read(cut), move |mut rows| {
            let (this, other) = (Arc::clone(&self), other.clone());
            async move {
                let Some(block) = Block::take(&mut rows, &this).await? else {
                    return Result::<_>::Ok(None);
                };
                Ok(Some((this.join_block(kind, side, block, &other)?, rows)))
            }
        });
        blocks.try_flatten().boxed()
    }

    fn join_block(&self, kind: JoinType, side: JoinSide, block: Block, other: &Spilled) -> Result<Rows> {
        let Block { rows, row_bytes, memory } = block;
        let held = source(self.schema(side), rows)?;
        let streamed = source(self.schema(side.negate()), paced(self.read(other)))?;
        let (left, right) = if side == JoinSide::Left { (held, streamed) } else { (streamed, held) };
        let (plan, join) = (self.join.plan(kind, left, right, side)?, Arc::clone(&self.join));
        let conform = move |batch: Result<RecordBatch>| {
            let _while_open = &memory;
            join.conform(&batch?, kind)
        };
        Ok(plan.execute(0, uncounted(&self.part, row_bytes).context)?.map(conform).boxed())
    }
}

/// Rows for which there is room in memory.
struct Block {
    rows: Rows,
    row_bytes: usize,
    memory: MemoryReservation,
}

impl Block {
    async fn take(rows: &mut Rows, join: &SpilledJoin) -> Result<Option<Self>> {
        let (memory, mut batches, mut count, mut bytes) = (join.reservation(), Vec::new(), 0, 0);
        while let Some(batch) = rows.try_next().await? {
            (count, bytes) = (count + batch.num_rows(), bytes + used_bytes_of(&batch));
            batches.push(Ok(batch));
            if !join.reserve(&memory, bytes + cost(count, bytes)) {
                memory.resize(bytes + cost(count, bytes));
                break;
            }
        }
        Ok((count > 0).then(|| Self {
            rows: stream::iter(batches).boxed(),
            row_bytes: bytes / count,
            memory,
        }))
    }
}

fn source(schema: SchemaRef, rows: Rows) -> Result<Plan> {
    let rows = OneShot::new(Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&schema), rows)));
    Ok(Arc::new(StreamingTableExec::try_new(schema, vec![rows], None, [], false, None)?))
}
