//! How many queries want workers, and how many workers their scans call for. A peak is kept for a second or two,
//! so that the operator sees even the shortest query, and gets at most a few updates a second.

use std::time::Duration;

use tokio::sync::watch;

const WINDOW: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Demand(pub watch::Sender<Counts>);

#[derive(Default)]
pub struct Counts {
    queries: Level,
    workers: Level,
    queued: usize,
}

#[derive(Default)]
struct Level {
    now: usize,
    /// Of this window and the one before.
    peaks: [usize; 2],
}

impl Level {
    fn add(&mut self, amount: usize) {
        self.now += amount;
        self.peaks[0] = self.peaks[0].max(self.now);
    }

    fn next_window(&mut self) {
        self.peaks = [self.now, self.peaks[0]];
    }

    fn peak(&self) -> usize {
        self.peaks[0].max(self.peaks[1])
    }
}

impl Counts {
    /// Where a queued query will run is not known yet. It is taken to be like those ahead of it.
    pub fn queries(&self) -> usize {
        match self.queries.peak() {
            0 => 0,
            peak => peak + self.queued,
        }
    }

    pub fn workers(&self) -> usize {
        self.workers.peak()
    }
}

/// One query's part, until it is dropped.
pub(super) struct DemandGuard {
    demand: Demand,
    workers: usize,
}

impl Demand {
    pub(super) fn add(&self, workers: usize) -> DemandGuard {
        self.change(|counts| {
            counts.queries.add(1);
            counts.workers.add(workers);
        });
        DemandGuard { demand: self.clone(), workers }
    }

    pub(super) fn has_several_queries(&self) -> bool {
        self.0.borrow().queries.now > 1
    }

    pub async fn keep_current(self, queued: impl Fn() -> usize) {
        loop {
            tokio::time::sleep(WINDOW).await;
            let queued = queued();
            self.change(|counts| {
                counts.queries.next_window();
                counts.workers.next_window();
                counts.queued = queued;
            });
        }
    }

    fn change(&self, change: impl FnOnce(&mut Counts)) {
        self.0.send_if_modified(|counts| {
            let before = (counts.queries(), counts.workers());
            change(counts);
            (counts.queries(), counts.workers()) != before
        });
    }
}

impl Drop for DemandGuard {
    fn drop(&mut self) {
        self.demand.change(|counts| {
            counts.queries.now -= 1;
            counts.workers.now -= self.workers;
        });
    }
}
