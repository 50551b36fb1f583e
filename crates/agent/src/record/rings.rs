//! Gives each thread of the process a ring. They are mapped many at a time, for the reason in [`os::lasting`].

use crate::arch::MIN_PAGE_BYTES;
use crate::os::{self, File};
use leakline_wire::ring::Ring;
use leakline_wire::session::{self, Header, Image, MAX_RINGS};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// A new window has room for the rings that the process has already, divided by this.
const GROWTH: usize = 4;

/// All zeros is a process without rings.
pub struct Rings {
    claimed: AtomicUsize,
    /// The index after that of the last ring that was claimed.
    next: AtomicUsize,
    /// The newest [`Window`].
    window: AtomicU64,
}

/// Neighbouring rings that are mapped together. Some may be other processes'.
struct Window {
    address: usize,
    first: usize,
    count: usize,
}

impl Window {
    const INDEX_BITS: u32 = MAX_RINGS.ilog2();

    fn pack(&self) -> u64 {
        let page = self.address / MIN_PAGE_BYTES;
        ((page << Self::INDEX_BITS | self.first) << Self::INDEX_BITS | self.count) as u64
    }

    fn unpack(word: u64) -> Window {
        let word = word as usize;
        let address = (word >> (2 * Self::INDEX_BITS)) * MIN_PAGE_BYTES;
        Window { address, first: (word >> Self::INDEX_BITS) % MAX_RINGS, count: word % MAX_RINGS }
    }

    fn ring(&self, index: usize) -> Option<&'static Ring> {
        let place = index.checked_sub(self.first).filter(|&place| place < self.count)?;
        // SAFETY: the place lies within the window, which is never unmapped once it has been published.
        Some(unsafe { &*(self.address as *const Ring).add(place) })
    }
}

impl Rings {
    /// Returns the index of a new ring, and the ring if it could be mapped. `open` opens the shared memory.
    pub fn claim(
        &self,
        header: &Header,
        image: Image,
        open: impl FnOnce() -> Option<File>,
    ) -> Option<(usize, Option<&'static Ring>)> {
        let file = open()?;
        let index = header.claim(image, self.next.load(Relaxed))?;
        self.next.store(index + 1, Relaxed);
        let claimed = self.claimed.fetch_add(1, Relaxed);
        Some((index, self.map(&file, index, claimed)))
    }

    /// Threads that start together all miss the same window. Each maps it, and all but the first unmap theirs.
    fn map(&self, file: &File, index: usize, claimed: usize) -> Option<&'static Ring> {
        let count = (claimed / GROWTH).next_power_of_two().min(MAX_RINGS / 2);
        let first = index - index % count;
        loop {
            let newest = self.window.load(Acquire);
            if let Some(ring) = Window::unpack(newest).ring(index) {
                return Some(ring);
            }
            // SAFETY: a ring is all atomics.
            let rings: &[Ring] = unsafe { file.share(session::ring_offset(first), count)? };
            let window = Window { address: rings.as_ptr() as usize, first, count };
            if self.window.compare_exchange(newest, window.pack(), Release, Relaxed).is_ok() {
                return window.ring(index);
            }
            // SAFETY: nobody else has seen this mapping.
            unsafe { os::unshare(rings) };
        }
    }

    /// A forked child starts without rings.
    pub fn forget(&self) {
        self.claimed.store(0, Relaxed);
        self.next.store(0, Relaxed);
    }
}
