//! Records a block as freed when a free-threaded interpreter has finished with it, and not when it gives it back.
//!
//! Other threads may still be reading the old array of a list, or the old table of a dictionary. So each thread puts
//! such blocks in a queue of its own, and frees them hundreds at a time. Until then they would look like a leak.
//! Nothing else can get the address of a block that is in a queue, so it does no harm to record its end early, or
//! twice.

use super::c_api::{read, some};
use super::interpreter::{INTERPRETER, Interpreter};
use crate::host::heap;
use crate::os;
use crate::thread::{self, Part};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const ITEMS: usize = 254;
/// The queue's head lies within this many bytes of the start of a thread's state, which is several times as large.
const SEARCHED_BYTES: usize = 2048;
/// The bit that marks an item as something other than a block of `PyMem_Malloc`.
const IS_OBJECT: usize = 1;

/// A queue is a ring of chunks and its head.
#[repr(C)]
struct Links {
    next: usize,
    previous: usize,
}

/// `struct _mem_work_chunk`.
#[repr(C)]
struct Chunk {
    links: Links,
    /// The items from the first of these indices up to the second are waiting.
    taken: usize,
    added: usize,
    /// Each is a pointer, and the moment from which it may be freed.
    items: [[usize; 2]; ITEMS],
}

/// From a thread's state to the head of its queue, or zero if threads have no queues.
static HEAD: AtomicUsize = AtomicUsize::new(0);

/// How far one thread's queue has been recorded.
#[derive(Clone, Copy, Default)]
pub struct DelayedFrees {
    chunk: usize,
    added: usize,
}

impl Part for DelayedFrees {
    fn new() -> Option<DelayedFrees> {
        Some(DelayedFrees::default())
    }

    /// It is only compared with the new thread's chunks, and is replaced at the first look at those.
    fn move_to_this_thread(&mut self) {}
}

/// Finds the head by its shape, since its place changes even between patch releases. The interpreter's start leaves one
/// chunk in the queue of the main thread, on which this must run, with no other thread running Python.
pub fn find_queue(python: &Interpreter) {
    let state = (python.this_thread)();
    let is_head = |&offset: &usize| {
        // SAFETY: the head would lie in the thread's state, and the chunk is read only where it is readable.
        unsafe {
            let (head, Links { next, previous }) = (state + offset, read(state, offset));
            let is_readable =
                next == previous && os::is_readable(next) && os::is_readable(next + size_of::<Chunk>() - 8);
            let [after, before, taken, added] = if is_readable { read::<[usize; 4]>(next, 0) } else { return false };
            next != head && [after, before] == [head; 2] && taken <= added && added <= ITEMS
        }
    };
    if python.is_free_threaded && state != 0 {
        HEAD.store((0..SEARCHED_BYTES).step_by(8).find(is_head).unwrap_or(0), Relaxed);
    }
}

/// Records what this thread has put in its queue since it last looked. Only Python's allocator may call it: the cycle
/// collector empties the queues of all threads, but waits for those that are in there.
#[inline(always)]
pub fn record_new() {
    if let offset @ 1.. = HEAD.load(Relaxed) {
        record_queue(offset);
    }
}

#[inline(never)]
fn record_queue(offset: usize) -> Option<()> {
    let python = INTERPRETER.get().filter(|python| (python.is_finalizing)() == 0)?;
    let head = some((python.this_thread)())? + offset;
    // SAFETY: it is the head of this thread's own queue, whose other members are chunks. None changes during this call.
    let chunk_before = |at: usize| unsafe {
        let previous = read::<Links>(at, 0).previous;
        (previous as *const Chunk).as_ref().filter(|_| previous != head)
    };
    let last = chunk_before(head)?;
    let now = DelayedFrees { chunk: &raw const *last as usize, added: last.added };
    let seen = thread::with(|thread| std::mem::replace(thread.part::<DelayedFrees>(), now))?;
    if seen.chunk != now.chunk
        && let Some(full) = chunk_before(now.chunk)
    {
        record_chunk(full, seen);
    }
    record_chunk(last, seen);
    Some(())
}

fn record_chunk(chunk: &Chunk, seen: DelayedFrees) {
    // A chunk that has been emptied is filled from its start again.
    let is_continued = seen.chunk == &raw const *chunk as usize && seen.added <= chunk.added;
    let new = chunk.taken.max(if is_continued { seen.added } else { 0 })..chunk.added;
    for &[block, _] in chunk.items.get(new).unwrap_or_default() {
        if block & IS_OBJECT == 0 {
            heap::freeing(block, || ());
        }
    }
}
