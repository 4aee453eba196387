//! The CPU time of a task, over all the threads that poll it and what it spawns.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use datafusion::common::runtime::{JoinSetTracer, set_join_set_tracer};
use futures::FutureExt;
use futures::future::{BoxFuture, poll_fn};

thread_local! {
    static CURRENT: RefCell<Option<Turn>> = const { RefCell::new(None) };
}

#[derive(Debug)]
pub(super) struct Meter(Mutex<Times>);

#[derive(Debug)]
struct Times {
    /// Those that are at work on the task, and since when there have been so many.
    threads: usize,
    since: Instant,
    /// While there was any.
    active: Duration,
    /// Summed over the threads.
    polled: Duration,
    cpu: Duration,
}

/// A thread's work for one task.
struct Turn {
    meter: Arc<Meter>,
    began: Instant,
    cpu: ThreadTime,
}

impl Meter {
    pub fn new() -> Arc<Self> {
        let _set_before = set_join_set_tracer(&Inherit);
        let [active, polled, cpu] = [Duration::ZERO; 3];
        Arc::new(Self(Mutex::new(Times { threads: 0, since: Instant::now(), active, polled, cpu })))
    }

    /// The time counts for this meter alone, even within another's.
    pub fn run<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Meter>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                switch_to(self.0.take());
            }
        }
        let _restore = Restore(switch_to(Some(Arc::clone(self))));
        work()
    }

    pub fn cpu(&self) -> Duration {
        self.times().cpu
    }

    /// For how long any thread has computed. One that waits for a CPU, or whose process is paused, does not.
    pub fn computing(&self) -> Duration {
        let Times { active, polled, cpu, .. } = *self.times();
        if polled.is_zero() { polled } else { active.mul_f64(cpu.div_duration_f64(polled).min(1.0)) }
    }

    fn times(&self) -> MutexGuard<'_, Times> {
        self.0.lock().expect("no panic while locked")
    }
}

impl Times {
    fn add_threads(&mut self, change: isize, now: Instant) {
        if self.threads > 0 {
            self.active += now.saturating_duration_since(self.since);
        }
        (self.threads, self.since) = (self.threads.saturating_add_signed(change), now.max(self.since));
    }
}

/// Returns the meter that this thread has worked for until now.
fn switch_to(next: Option<Arc<Meter>>) -> Option<Arc<Meter>> {
    let (now, cpu) = (Instant::now(), ThreadTime::now());
    next.iter().for_each(|meter| meter.times().add_threads(1, now));
    let ended = CURRENT.replace(next.map(|meter| Turn { meter, began: now, cpu }))?;
    let mut times = ended.meter.times();
    times.add_threads(-1, now);
    times.polled += now - ended.began;
    times.cpu += cpu.duration_since(ended.cpu);
    drop(times);
    Some(ended.meter)
}

fn current() -> Option<Arc<Meter>> {
    CURRENT.with_borrow(|turn| Some(Arc::clone(&turn.as_ref()?.meter)))
}

/// What DataFusion spawns counts for the task that spawns it.
struct Inherit;

type Output = Box<dyn Any + Send>;

impl JoinSetTracer for Inherit {
    fn trace_future(&self, mut work: BoxFuture<'static, Output>) -> BoxFuture<'static, Output> {
        match current() {
            Some(meter) => poll_fn(move |context| meter.run(|| work.poll_unpin(context))).boxed(),
            None => work,
        }
    }

    fn trace_block(&self, work: Box<dyn FnOnce() -> Output + Send>) -> Box<dyn FnOnce() -> Output + Send> {
        match current() {
            Some(meter) => Box::new(move || meter.run(work)),
            None => work,
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::common::runtime::SpawnedTask;

    use super::*;

    const WORK: Duration = Duration::from_millis(20);

    fn compute() {
        let began = ThreadTime::now();
        while began.elapsed() < WORK {}
    }

    #[tokio::test]
    async fn spawned_work_counts_for_its_task_and_nested_work_for_its_own() {
        let (outer, inner) = (Meter::new(), Meter::new());
        outer.run(|| inner.run(compute));
        assert!(inner.cpu() >= WORK && outer.cpu() < inner.cpu());
        outer.run(|| SpawnedTask::spawn(async { compute() })).await.unwrap();
        assert!(outer.cpu() >= WORK && current().is_none());
    }

    #[test]
    fn a_thread_that_gets_no_cpu_is_not_computing() {
        let meter = Meter::new();
        let mut times = meter.times();
        (times.active, times.polled, times.cpu) = (WORK * 10, WORK * 20, WORK * 2);
        drop(times);
        assert_eq!(meter.computing().as_millis(), WORK.as_millis());
    }
}
