//! The process's allocator: how much it has given out, and how much more it keeps.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::thread;
use std::time::Duration;

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Threads that share a counter wait for each other, so each adds to it only in steps of this size.
const STEP_BYTES: usize = 32 << 10;
/// A huge page counts whole against a limit, however little of it is in use.
const MIN_LIMIT_FOR_HUGE_PAGES: usize = 4 << 30;

static ALLOCATED: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static UNCOUNTED: Uncounted = const { Uncounted(Cell::new(0)) };
}

struct Uncounted(Cell<isize>);

impl Drop for Uncounted {
    fn drop(&mut self) {
        ALLOCATED.fetch_add(self.0.get(), Relaxed);
    }
}

fn count(change: isize) {
    let due = UNCOUNTED.try_with(|Uncounted(bytes)| {
        bytes.set(bytes.get() + change);
        if bytes.get().unsigned_abs() < STEP_BYTES { 0 } else { bytes.take() }
    });
    // A thread that is ending has no count of its own.
    let due = due.unwrap_or(change);
    if due != 0 {
        ALLOCATED.fetch_add(due, Relaxed);
    }
}

fn counted(block: *mut u8, change: isize) -> *mut u8 {
    if !block.is_null() {
        count(change);
    }
    block
}

/// It only counts: an allocation that it refused would end the process.
struct Counting;

// SAFETY: each call goes to mimalloc unchanged, and counting neither unwinds nor calls this allocator.
#[expect(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { MiMalloc.alloc(layout) }, layout.size() as isize)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size() as isize)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(unsafe { MiMalloc.realloc(block, layout, size) }, size as isize - layout.size() as isize)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) };
        count(-(layout.size() as isize));
    }
}

/// How fast one thread can fill new memory.
const BYTES_A_MILLISECOND: usize = 2 << 20;

/// What the allocator could not give back the last time that it was asked, beyond what the limits allow for.
static UNRETURNED: AtomicUsize = AtomicUsize::new(0);

/// What counts against the limit.
pub fn held_bytes() -> usize {
    allocated_bytes() + UNRETURNED.load(Relaxed)
}

pub fn allocated_bytes() -> usize {
    ALLOCATED.load(Relaxed).max(0) as usize
}

/// Otherwise mimalloc asks for huge pages, which make lookups in large hash tables quicker.
#[expect(unsafe_code)]
pub fn avoid_huge_pages_if_small(limit: usize) {
    if limit < MIN_LIMIT_FOR_HUGE_PAGES {
        // SAFETY: it takes no pointer. A kernel that does not know the option has no such pages.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize)
        };
    }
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
