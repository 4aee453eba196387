//! The process's allocator: how much it has given out, and how much more it keeps.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use cap::Cap;
use mimalloc::MiMalloc;

/// It only counts: an allocation that it refused would end the process.
#[global_allocator]
static ALLOCATOR: Cap<MiMalloc> = Cap::new(MiMalloc, usize::MAX);

/// How fast one thread can fill new memory.
const BYTES_A_MILLISECOND: usize = 2 << 20;

/// What the allocator could not give back the last time that it was asked, beyond what the limits allow for.
static UNRETURNED: AtomicUsize = AtomicUsize::new(0);

/// What counts against the limit.
pub fn held_bytes() -> usize {
    allocated_bytes() + UNRETURNED.load(Relaxed)
}

pub fn allocated_bytes() -> usize {
    ALLOCATOR.allocated()
}

/// Freed memory is kept a while for the next query, and counts against a container's limit. So as the process nears
/// that limit, this gives it back at once.
pub fn return_freed_memory_near(limit: usize, threads: usize) -> std::io::Result<()> {
    let watch = move || {
        while let Some(resident) = resident_bytes() {
            let excess = |resident: usize| resident.saturating_sub(allocated_bytes() + limit / 16);
            let mut unreturned = 0;
            if resident > limit / 10 * 7 && excess(resident) > 0 {
                let before = excess(resident);
                return_freed_memory();
                // A page that has one block in use stays. What has been freed meanwhile does not.
                unreturned = resident_bytes().map_or(0, excess).min(before);
            }
            UNRETURNED.store(unreturned, Relaxed);
            let to_fill = limit.saturating_sub(resident) / 4 / (threads * BYTES_A_MILLISECOND);
            thread::sleep(Duration::from_millis(to_fill.clamp(5, 500) as u64));
        }
    };
    thread::Builder::new().name("memory".to_owned()).spawn(watch).map(drop)
}

/// Without the pages of files, which the kernel takes back by itself. `None` outside Linux.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<usize>().ok()? << 10)
}

#[expect(unsafe_code)]
fn return_freed_memory() {
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
