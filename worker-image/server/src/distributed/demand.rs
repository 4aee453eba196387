//! How many queries want workers. A peak is kept for a second or two, so that the operator sees even the
//! shortest query, and gets at most a few updates a second.

use std::time::Duration;

use tokio::sync::watch;

const WINDOW: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Demand(pub watch::Sender<Counts>);

#[derive(Default)]
pub struct Counts {
    now: usize,
    /// Of this window and the one before.
    peaks: [usize; 2],
    queued: usize,
}

impl Counts {
    /// Where a queued query will run is not known yet. It is taken to be like those ahead of it.
    pub fn queries(&self) -> usize {
        match self.peaks[0].max(self.peaks[1]) {
            0 => 0,
            peak => peak + self.queued,
        }
    }
}

/// One query's part, until it is dropped.
pub(super) struct DemandGuard(Demand);

impl Demand {
    pub(super) fn add(&self) -> DemandGuard {
        self.change(|counts| {
            counts.now += 1;
            counts.peaks[0] = counts.peaks[0].max(counts.now);
        });
        DemandGuard(self.clone())
    }

    pub async fn keep_current(self, queued: impl Fn() -> usize) {
        loop {
            tokio::time::sleep(WINDOW).await;
            let queued = queued();
            self.change(|counts| (counts.peaks, counts.queued) = ([counts.now, counts.peaks[0]], queued));
        }
    }

    fn change(&self, change: impl FnOnce(&mut Counts)) {
        self.0.send_if_modified(|counts| {
            let before = counts.queries();
            change(counts);
            counts.queries() != before
        });
    }
}

impl Drop for DemandGuard {
    fn drop(&mut self) {
        self.0.change(|counts| counts.now -= 1);
    }
}
