//! Joins that spill. DataFusion's own join runs as planned if its build side fits in memory. If not, both sides go
//! to disk, and it joins them piece by piece.

mod description;
mod key_bitmap;
mod spilled;

use std::any::Any;
use std::sync::{Arc, Mutex, Once};

use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{JoinSide, Result, internal_datafusion_err};
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryReservation, UnboundedMemoryPool};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};

use self::description::Join;
use self::key_bitmap::KeyBitmap;
use self::spilled::{SpilledJoin, cost};
use super::checkpoint::checked;
use super::pacing::paced;
use super::stand_in::{Part, Rewired, stand_in};
use super::{Plan, Reader, Rows};
use crate::memory::{SLICE_BYTES, Spilled, is_bulky, slices_of, used_bytes_of, widest_row};

/// Of a build side that is looked up in an array with a slot for each possible key. A sparser one would outgrow
/// what is reserved for it.
const MIN_KEY_DENSITY: f64 = 0.1;

pub(super) fn is_join(node: &Plan) -> bool {
    node.is::<HashJoinExec>() || node.is::<NestedLoopJoinExec>() || node.is::<CrossJoinExec>()
}

pub(super) fn spilling(node: Plan, reader: Reader) -> Result<Plan> {
    let join = Arc::new(Join::of(&node));
    let (build_input, probe_input) = (Arc::clone(node.children()[0]), Arc::clone(node.children()[1]));
    let partitions = node.output_partitioning().partition_count();
    // Only the running partitions keep the build side, so that it is freed with the last of them.
    let in_memory = Arc::new(Rewired::new(&without_state(&node)?)?);
    let unstarted = Mutex::new((partitions, Some(in_memory), None::<Arc<Build>>));
    stand_in(node, (spilling, reader), move |part| {
        let (in_memory, build) = {
            let (waiting, in_memory, shared) = &mut *unstarted.lock().expect("no panic while locked");
            let own =
                in_memory.clone().ok_or_else(|| internal_datafusion_err!("a join was run a second time"))?;
            let build = match shared.clone() {
                Some(build) => build,
                None => Arc::new(Build::start(&join, &build_input, &own, &part, partitions)?),
            };
            *waiting -= 1;
            *shared = (join.shares_build && *waiting > 0).then(|| Arc::clone(&build));
            in_memory.take_if(|_| *waiting == 0);
            (own, build)
        };
        let rows = build.join(
            Arc::clone(&join),
            in_memory,
            part.execute(&probe_input)?.fuse().boxed(),
            part.clone(),
        );
        Ok(checked(rows.try_flatten_stream().boxed(), &part, reader))
    })
}

/// A copy of a hash join shares the original's build side.
fn without_state(node: &Plan) -> Result<Plan> {
    let Some(join) = node.downcast_ref::<HashJoinExec>() else { return Ok(Arc::clone(node)) };
    let copy = join.builder().reset_state().build()?;
    let filter = node.dynamic_expressions_produced().pop();
    Ok(Arc::new(match filter.and_then(|filter| Arc::downcast(filter as Arc<dyn Any + Send + Sync>).ok()) {
        Some(filter) => copy.with_dynamic_filter_expr(filter)?,
        None => copy,
    }))
}

enum Built {
    InMemory {
        memory: MemoryReservation,
        once_built: (Once, usize),
        row_bytes: usize,
        keys: Option<Arc<KeyBitmap>>,
    },
    Spilled(Vec<Spilled>),
}

struct Build {
    built: Shared<BoxFuture<'static, Result<Arc<Built>, Arc<DataFusionError>>>>,
    /// How many partitions have yet to add their probe side, and what the others have added.
    probed: Mutex<(usize, Vec<Spilled>)>,
}

impl Build {
    fn start(
        join: &Arc<Join>,
        input: &Plan,
        in_memory: &Arc<Rewired>,
        part: &Part,
        partitions: usize,
    ) -> Result<Self> {
        let partition = if join.shares_build { 0 } else { part.partition };
        let rows = input.execute(partition, Arc::clone(&part.context))?.fuse().boxed();
        let built = Self::read(
            rows,
            SpilledJoin::new(Arc::clone(join), part.clone()),
            Arc::clone(in_memory),
            partition,
            join.required_integer_key().filter(|_| part.is_on(|qc| qc.filter_probe_rows)),
        );
        let built = built.map_ok(Arc::new).map_err(Arc::new).boxed().shared();
        Ok(Self { built, probed: Mutex::new((partitions, Vec::new())) })
    }

    async fn read(
        mut rows: Rows,
        spilled: SpilledJoin,
        in_memory: Arc<Rewired>,
        partition: usize,
        integer_key: Option<[usize; 2]>,
    ) -> Result<Built> {
        let (memory, mut counter) = (spilled.reservation(), RecordBatchMemoryCounter::new());
        let (mut batches, mut count, mut used) = (Vec::new(), 0, 0);
        while let Some(batch) = rows.try_next().await? {
            counter.count_batch(&batch);
            (count, used) = (count + batch.num_rows(), used + used_bytes_of(&batch));
            batches.push(batch);
            if !spilled.reserve(&memory, counter.memory_usage() + cost(count, used)) {
                let held = stream::iter(batches).map(move |batch| {
                    let _until_spilled = &memory;
                    Ok(batch)
                });
                return spilled.split(held.chain(rows).boxed(), JoinSide::Left, 0).await.map(Built::Spilled);
            }
        }
        let reserve = |bytes| spilled.reserve(&memory, memory.size() + bytes);
        let keys = integer_key.map(|key| KeyBitmap::of(&batches, key, reserve)).transpose()?.flatten();
        in_memory.give(0, partition, stream::iter(batches).map(Ok).boxed());
        let once_built = (Once::new(), memory.size() - counter.memory_usage().min(used));
        Ok(Built::InMemory { memory, once_built, row_bytes: used / count.max(1), keys })
    }

    async fn join(
        self: Arc<Self>,
        join: Arc<Join>,
        in_memory: Arc<Rewired>,
        mut probe: Rows,
        part: Part,
    ) -> Result<Rows> {
        let built = self.built.clone().await.map_err(DataFusionError::Shared)?;
        let build = match built.as_ref() {
            Built::Spilled(build) => build.clone(),
            Built::InMemory { row_bytes, keys, .. } => {
                // A probe row is repeated for each of its matches. Only a bulky one is worth looking at first,
                // since a scan that has begun gains less from the join's runtime filter.
                let mut row_bytes = *row_bytes;
                if join.inputs[1].fields().iter().any(|field| is_bulky(field.data_type())) {
                    let first = probe.try_next().await?;
                    row_bytes += first.as_ref().map_or(0, widest_row);
                    probe = stream::iter(first.map(Ok)).chain(probe).boxed();
                }
                if let Some(keys) = keys.clone() {
                    probe = keys.filter(probe, &part);
                }
                let (inner, is_built) = (uncounted(&part, row_bytes), Arc::clone(&built));
                let probe = probe.inspect(move |_| {
                    if let Built::InMemory { memory, once_built: (once, bytes), .. } = is_built.as_ref() {
                        once.call_once(|| memory.resize(*bytes));
                    }
                });
                in_memory.give(1, part.partition, sliced(probe.boxed(), &join, &inner, row_bytes));
                let rows = in_memory.execute(&inner)?.inspect(move |_| {
                    let _while_open = &built;
                });
                return Ok(rows.boxed());
            }
        };
        if !join.shares_build {
            // The other partitions wait for this one's part of their runtime filter, until its stream is dropped.
            (0..2).for_each(|side| in_memory.give(side, part.partition, stream::empty().boxed()));
            drop(in_memory.execute(&part)?);
        }
        drop(in_memory);
        let spilled = Arc::new(SpilledJoin::new(Arc::clone(&join), part));
        let mut probe = spilled.split(probe, JoinSide::Right, 0).await?;
        // Whether a build row has a match depends on every partition's rows, so the last partition joins them all.
        if join.shares_build && join.reports_on(JoinSide::Left) {
            let (waiting, all) = &mut *self.probed.lock().expect("no panic while locked");
            all.resize(probe.len(), Spilled::default());
            all.iter_mut().zip(probe).for_each(|(all, own)| all.append(own));
            *waiting -= 1;
            if *waiting > 0 {
                return Ok(stream::empty().boxed());
            }
            probe = std::mem::take(all);
        }
        spilled.join_all(build, probe)
    }
}

/// For DataFusion's join. Its memory is reserved already, and it gives fewer rows at a time if they are wide.
fn uncounted(part: &Part, row_bytes: usize) -> Part {
    let outer = &part.context;
    let runtime = RuntimeEnv {
        memory_pool: Arc::new(UnboundedMemoryPool::default()),
        ..outer.runtime_env().as_ref().clone()
    };
    let mut config = outer.session_config().clone();
    let execution = &mut config.options_mut().execution;
    execution.perfect_hash_join_min_key_density =
        execution.perfect_hash_join_min_key_density.max(MIN_KEY_DENSITY);
    let slots = &mut execution.perfect_hash_join_small_build_threshold;
    *slots = (*slots).min(SLICE_BYTES / size_of::<u32>());
    if row_bytes * part.batch_size() > SLICE_BYTES {
        config = config.with_batch_size((SLICE_BYTES / row_bytes).max(1));
    }
    // Its expressions have their functions.
    let (scalar, higher_order, aggregate, window) = Default::default();
    let context = TaskContext::new(
        None,
        outer.session_id(),
        config,
        scalar,
        higher_order,
        aggregate,
        window,
        Arc::new(runtime),
    );
    Part { context: Arc::new(context), ..part.clone() }
}

/// A cross join repeats a build row for each row of a probe batch.
fn sliced(probe: Rows, join: &Join, inner: &Part, row_bytes: usize) -> Rows {
    if !join.is_cross {
        return paced(probe);
    }
    let step = if row_bytes * inner.batch_size() * 2 > SLICE_BYTES { inner.batch_size() } else { usize::MAX };
    probe.map_ok(move |batch| stream::iter(slices_of(batch, step).map(Ok))).try_flatten().boxed()
}
