//! The sizes of the blocks that end in a process which was attached to. Any of them may be older than the watching, and
//! then nothing else tells how much memory it gave back.

use crate::os::allocators;
use crate::record::{session, settings};
use crate::thread;
use leakline_wire::Event;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// An allocator gives at most so many bytes more than it is asked for, or one part in so many.
const SPARE_BYTES: usize = 24;
const SPARE_PARTS: usize = 32;

/// The last block that ended inside another allocator's hook, where nothing can be sent, and its size.
static INNER_BLOCK: AtomicUsize = AtomicUsize::new(0);
static INNER_BYTES: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
fn are_wanted() -> bool {
    session::is_late() && !settings::heap_is_sampled() && !settings::heap_is_off()
}

/// Only the allocator that made a block can be asked about it.
fn usable_bytes(block: usize) -> Option<usize> {
    const NOT_SOUGHT: usize = 1;
    static FUNCTION: AtomicUsize = AtomicUsize::new(NOT_SOUGHT);
    if FUNCTION.load(Relaxed) == NOT_SOUGHT {
        let address = allocators::behind_agent().and_then(|allocator| allocator.find(c"malloc_usable_size"));
        FUNCTION.store(address.unwrap_or(0), Relaxed);
    }
    // SAFETY: it is null or that function, and the program is about to give this block to the same allocator.
    let function =
        unsafe { std::mem::transmute::<usize, Option<extern "C" fn(usize) -> usize>>(FUNCTION.load(Relaxed)) };
    Some(function?(block))
}

fn asked_for(usable: usize) -> RangeInclusive<usize> {
    usable.saturating_sub(SPARE_BYTES.max(usable / SPARE_PARTS))..=usable
}

fn send(block: usize, bytes: RangeInclusive<usize>) -> Option<()> {
    let event = Event::HadSize { address: block as u64, least: *bytes.start() as u64, most: *bytes.end() as u64 };
    thread::with(|thread| thread.channel.send(block as u64, 0, event))
}

/// Runs `end`, which frees or resizes a block of malloc's.
#[inline(always)]
pub fn of_mallocs<T>(block: usize, end: impl FnOnce() -> T) -> T {
    let Some(bytes) = (block != 0 && are_wanted()).then(|| usable_bytes(block)).flatten() else { return end() };
    let result = end();
    if send(block, asked_for(bytes)).is_none() {
        INNER_BYTES.store(bytes, Relaxed);
        INNER_BLOCK.store(block, Relaxed);
    }
    result
}

/// Runs `end`, which frees or resizes a block of an allocator that leaves all blocks above some size to malloc.
#[inline(always)]
pub fn of_small_or_mallocs<T>(block: usize, most_small: impl FnOnce() -> Option<usize>, end: impl FnOnce() -> T) -> T {
    let result = end();
    if are_wanted() {
        let of_mallocs = (INNER_BLOCK.load(Relaxed) == block).then(|| asked_for(INNER_BYTES.load(Relaxed)));
        of_mallocs.or_else(|| Some(0..=most_small()?)).and_then(|bytes| send(block, bytes));
    }
    result
}
