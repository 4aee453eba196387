//! Who gets more memory, and who is stopped to free some.

/// How the name of a join's reservation starts.
pub(crate) const JOIN_CONSUMER: &str = "JoinInput";
pub(super) const MERGE_CONSUMER: &str = "ExternalSorterMerge";
/// The partitions of a sort together set aside at most this part of what their query may have.
pub(crate) const SORT_RESERVE_DIVISOR: usize = 8;

/// How much is taken, of how much.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub used: usize,
    pub limit: usize,
}

impl Level {
    pub fn passes(self, percent: usize, more: usize) -> bool {
        self.used.saturating_add(more) > self.limit / 100 * percent
    }
}

/// Each is absent if it has no limit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Levels {
    /// What the query holds of the pool.
    pub reserved: usize,
    pub query: Option<Level>,
    pub pool: Option<Level>,
    pub process: Option<Level>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// An operator that can spill, and what it would then hold.
    Spillable(usize),
    /// The same for a join, which keeps its memory while other operators run.
    Join(usize),
    /// The merge through which a sort spills. It asks until it is refused.
    Merge,
    /// What each sort sets aside for that before its first row. A small one never allocates it.
    SetAside,
    /// A refusal fails the query.
    Fixed,
    /// The same, for an aggregate without groups. It copies all that it holds, as it grows and when it ends.
    Copied(usize),
    /// The same, for what is outside the pool: the bytes that a scan has fetched, or a batch on its way.
    Buffer,
}

impl Need {
    pub fn of(consumer: &str, can_spill: bool, holds: usize) -> Self {
        match can_spill {
            true if consumer.starts_with(JOIN_CONSUMER) => Self::Join(holds),
            true => Self::Spillable(holds),
            false if consumer.starts_with(MERGE_CONSUMER) => Self::Merge,
            false if consumer.starts_with("AggregateStream") => Self::Copied(holds),
            false => Self::Fixed,
        }
    }
}

/// The limit that a request would pass.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shortage {
    Query(Level),
    Pool(Level),
    Process(Level),
}

/// Shares of the process's limit, in percent. Up to the first, operators keep what they could spill.
pub(super) const SPILL_AT: usize = 65;
const REFUSE_AT: usize = 75;
pub(super) const STOP_AT: usize = 80;
/// While a stopped query is still freeing its memory, others may go this far.
pub(super) const OVERDRAFT: usize = 85;

impl Levels {
    fn is_small(&self, bytes: usize) -> bool {
        self.pool.is_some_and(|pool| self.reserved.saturating_add(bytes) <= pool.limit / 10)
    }

    /// With less than this, an operator could not even spill.
    fn least_to_work_with(&self) -> usize {
        [self.query, self.pool].iter().flatten().map(|level| level.limit / 32).min().unwrap_or(0)
    }

    /// The last tenth of the pool is only for small queries. To spill takes memory too, so an operator that can
    /// spill must leave as much free as it holds.
    pub fn shortage(&self, need: Need, bytes: usize) -> Option<Shortage> {
        let (spare, percent) = match need {
            Need::Spillable(holds) if holds > self.least_to_work_with() => (holds, 80),
            Need::Join(holds) if holds > self.least_to_work_with() => (holds / 2, 65),
            _ => (0, 90),
        };
        let (wanted, spills) = (bytes.saturating_add(spare), spare > 0);
        let query = self.query.filter(|query| match need {
            Need::Fixed | Need::Copied(_) | Need::Buffer => query.passes(100, bytes),
            // Its scans and its merges must fit beside it.
            _ if spills => query.passes(percent - 20, wanted),
            _ => query.passes(percent, wanted),
        });
        let pool = self.pool.filter(|pool| match need {
            Need::Buffer => false,
            _ if self.is_small(bytes) => pool.passes(if spills { 90 } else { 100 }, bytes),
            _ => pool.passes(percent, wanted),
        });
        let process = self.process.filter(|process| match need {
            Need::Spillable(holds) | Need::Join(holds) if holds > process.limit / 16 => {
                process.passes(SPILL_AT, bytes.saturating_add(spare / 2))
            }
            Need::SetAside => false,
            Need::Copied(holds) => process.passes(REFUSE_AT, bytes.saturating_add(holds)),
            _ => process.passes(REFUSE_AT, bytes),
        });
        query.map(Shortage::Query).or(process.map(Shortage::Process)).or(pool.map(Shortage::Pool))
    }

    /// Whether a larger query is stopped for a request that cannot be met.
    pub fn outranks_larger(&self, need: Need, bytes: usize) -> bool {
        match need {
            Need::Fixed | Need::Copied(_) | Need::Buffer => true,
            Need::Merge | Need::SetAside => self.is_small(bytes),
            Need::Spillable(holds) | Need::Join(holds) => {
                holds <= self.least_to_work_with() && self.is_small(bytes)
            }
        }
    }
}

/// A running query.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    pub counted: usize,
    /// The bytes that its operators have passed on.
    pub processed: usize,
}

/// A query that holds less than this part of the limit is not what has filled the process.
const TINY: usize = 64;

impl Footprint {
    pub fn is_tiny(self, limit: usize) -> bool {
        self.counted < limit / TINY
    }

    /// Whether it has neither reported much memory nor seen enough rows to hold much unreported.
    pub fn holds_little(self, limit: usize) -> bool {
        self.is_tiny(limit) && self.processed < limit / 8
    }
}

/// Stopping such a query would free nothing. The memory is most likely that of queries which have just ended.
pub(super) fn may_overdraw(query: Footprint, process: Level) -> bool {
    query.holds_little(process.limit) || (query.is_tiny(process.limit) && !process.passes(OVERDRAFT, 0))
}

/// If no query accounts for much, an operator holds more than it reports. It is most likely in the query that has
/// processed the most.
pub(super) fn largest(queries: &[Footprint], limit: usize) -> Option<usize> {
    let is_explained = queries.iter().any(|query| !query.is_tiny(limit));
    let size = |query: &Footprint| if is_explained { query.counted } else { query.processed };
    (0..queries.len())
        .filter(|index| !queries[*index].holds_little(limit))
        .max_by_key(|index| size(&queries[*index]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pool_keeps_room_for_spilling_and_for_small_queries() {
        for (reserved, all, need, most) in [
            (0, 0, Need::Fixed, 9000),
            (0, 9000, Need::Fixed, 1000),
            (2000, 8000, Need::Merge, 1000),
            (3000, 3000, Need::Spillable(4000), 1000),
            (3000, 3000, Need::Join(4000), 1500),
            (3000, 8900, Need::Spillable(100), 100),
        ] {
            let pool = Some(Level { used: all, limit: 10_000 });
            let levels = Levels { reserved, query: None, pool, process: None };
            assert!(levels.shortage(need, most).is_none(), "{need:?}");
            assert!(matches!(levels.shortage(need, most + 1), Some(Shortage::Pool(_))), "{need:?}");
        }
    }

    #[test]
    fn buffers_count_against_the_query_and_the_process_only() {
        let level = |used, limit| Some(Level { used, limit });
        let levels = Levels { reserved: 0, query: None, pool: level(100, 100), process: level(700, 1000) };
        assert!(levels.shortage(Need::Buffer, 50).is_none());
        assert!(matches!(levels.shortage(Need::Buffer, 51), Some(Shortage::Process(_))));
        let levels = Levels { query: level(90, 100), ..levels };
        assert!(matches!(levels.shortage(Need::Buffer, 11), Some(Shortage::Query(_))));
    }

    #[test]
    fn memory_that_nobody_reports_is_put_down_to_the_busiest_query() {
        let queries = [(20, 1), (10, 500)].map(|(counted, processed)| Footprint { counted, processed });
        assert_eq!((largest(&queries, 100), largest(&queries, 2000)), (Some(0), Some(1)));
        assert_eq!(largest(&queries, 5000), None);
    }
}
