//! The collector's side of the shared memory, whose layout is in [`leakline_wire::session`].

use leakline_platform::shared_memory::{SharedMemory, SharedView, hold_until_death};
use leakline_recording::{HeapMode, Run};
use leakline_wire::ring::Ring;
use leakline_wire::session::{self, Header, Heap};
use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The shared memory of one run. Dropping it tells the agents to stop.
pub struct Shared {
    pub heap: HeapMode,
    pub exact_stacks: bool,
    pub memory: SharedMemory,
    header: SharedHeader,
    /// What [`Header::collector`] holds, unless the program has written over it.
    collector_word: Cell<u32>,
}

/// The header, mapped for as long as any clone is there.
#[derive(Clone)]
pub struct SharedHeader(Arc<SharedView>);

impl std::ops::Deref for SharedHeader {
    type Target = Header;
    fn deref(&self) -> &Header {
        // SAFETY: the mapping is a header's size and page-aligned, and a header is all atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// One ring, mapped.
pub struct Mapped(SharedView);

impl Mapped {
    pub fn ring(&self) -> &Ring {
        // SAFETY: the mapping is a ring's size and page-aligned, and a ring is all atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

impl Shared {
    /// Makes the memory, and writes the run's settings into its header. The agents stop if this thread dies.
    pub fn new(&Run { heap, exact_stacks, limits, .. }: &Run) -> io::Result<Shared> {
        let memory = SharedMemory::new(session::BYTES)?;
        let header = SharedHeader(Arc::new(memory.map(0, size_of::<Header>())?));
        let shared = Shared { heap, exact_stacks, memory, header, collector_word: Cell::new(0) };
        let header = shared.header();
        let heap = match heap {
            HeapMode::Exact => Heap::Exact,
            HeapMode::Sampled => Heap::Sampled,
            HeapMode::Off => Heap::Off,
        };
        header.heap.store(heap as u32, Release);
        header.exact_stacks.store(exact_stacks.into(), Release);
        header.seed.store(seed(), Release);
        header.max_in_flight.store(limits.max_in_flight.unwrap_or(0), Release);
        header.device_budget.store(limits.device_budget.unwrap_or(0), Release);
        hold_until_death(&header.collector);
        shared.collector_word.set(header.collector.load(Acquire));
        Ok(shared)
    }

    pub fn header(&self) -> &SharedHeader {
        &self.header
    }

    /// Maps the ring with this index.
    pub fn map(&self, index: usize) -> io::Result<Mapped> {
        self.memory.map(session::ring_offset(index), size_of::<Ring>()).map(Mapped)
    }

    /// Zeroes a ring that nobody writes to any more, and offers it to the next thread.
    pub fn recycle(&self, index: usize) {
        if self.memory.discard(session::ring_offset(index), size_of::<Ring>()).is_ok()
            && let Some(slot) = self.header().slots().get(index)
        {
            slot.give_back();
        }
    }

    /// Whether the word that keeps the agents going is as it was left.
    pub fn is_intact(&self) -> bool {
        self.header().collector.load(Acquire) == self.collector_word.get()
    }

    /// Tells the agents that nobody reads any more.
    pub fn close(&self) {
        self.collector_word.set(0);
        self.header().collector.store(0, Release);
        // A process that has begun to end may be waiting to hear whether to leave a copy.
        for slot in self.header().slots() {
            slot.ending.answer(None);
        }
    }
}

/// The seed of the samplers. It is random, unless `LEAKLINE_SEED` has any text, which makes the sample repeatable.
fn seed() -> u64 {
    match std::env::var_os("LEAKLINE_SEED") {
        Some(text) => rustc_hash::FxBuildHasher.hash_one(text),
        None => RandomState::new().hash_one(()),
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close();
    }
}
