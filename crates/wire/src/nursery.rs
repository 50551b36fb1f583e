//! Where a compiler's small blocks wait to be recorded. Nearly all are freed first, and then cost no event.
//!
//! A process's threads share one table, since any of them may free a block. It lies in a ring of its own. At each read
//! the collector adopts the blocks that are there, so none is missed, however the process ends. Whoever takes an entry
//! out decides: a thread whose block has been adopted reports the free as usual.

use crate::ring::WORDS;
use crate::sync::{self, AtomicU64};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

/// Only blocks of less than this size fit an entry.
pub const MAX_BYTES: u64 = 1 << SIZE_BITS;
/// Of so many blocks, one is sent with its stack, the next without, and the rest wait here. It is a prime, so as not to
/// keep step with a short loop.
pub const ROUND: u32 = 31;
/// An entry has only this remainder of its thread's id.
pub const THREAD_TAGS: u64 = 1 << TAG_BITS;
const SIZE_BITS: u32 = 12;
const TAG_BITS: u32 = 7;
/// The rest of an entry is an address of 48 bits, without the bits that are zero in an aligned one.
const ADDRESS_SHIFT: u32 = SIZE_BITS + TAG_BITS;
const ALIGNMENT: u64 = 8;

/// The states of a nursery. Once a storm is over it is empty, and frees need not look into it.
pub(crate) const IN_USE: u64 = 1;
const BEING_READ: u64 = 2;
const EMPTY: u64 = 3;

/// The table.
#[derive(Clone, Copy)]
pub struct Nursery<'a> {
    /// Zero is a free place.
    pub(crate) places: &'a [AtomicU64; WORDS],
    pub(crate) state: &'a AtomicU64,
}

/// A block that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Young(u64);

impl Young {
    /// The entry for a block that this thread made. Nothing if its size or its address does not fit one.
    #[inline(always)]
    pub fn new(address: u64, bytes: u64, thread: u64) -> Option<Young> {
        let young = Young((address / ALIGNMENT) << ADDRESS_SHIFT | (thread % THREAD_TAGS) << SIZE_BITS | bytes);
        (bytes < MAX_BYTES && young.address() == address).then_some(young)
    }

    /// Its address.
    #[inline(always)]
    pub fn address(self) -> u64 {
        (self.0 >> ADDRESS_SHIFT) * ALIGNMENT
    }

    /// Its size.
    pub fn bytes(self) -> u64 {
        self.0 % MAX_BYTES
    }

    /// The id of the thread that made it, modulo [`THREAD_TAGS`].
    pub fn thread_tag(self) -> u64 {
        (self.0 >> SIZE_BITS) % THREAD_TAGS
    }
}

impl<'a> Nursery<'a> {
    /// The one place that a block can have. Neighbours get neighbouring places, so that threads seldom share a cache
    /// line.
    #[inline(always)]
    fn place(self, address: u64) -> &'a AtomicU64 {
        // Each MiB of addresses starts at a place that its hash picks, and has one place for every 32 bytes.
        let start_of_region = (address >> 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
        &self.places[((address >> 5) + start_of_region) as usize % WORDS]
    }

    /// Puts a block in. Returns whether its place was free.
    #[inline(always)]
    pub fn admit(self, young: Young) -> bool {
        let is_admitted = self.place(young.address()).compare_exchange(0, young.0, AcqRel, Relaxed).is_ok();
        // Either the collector finds the block, or this finds that it has begun to read.
        sync::fence(SeqCst);
        if self.state.load(Relaxed) != IN_USE {
            self.state.swap(IN_USE, AcqRel);
        }
        is_admitted
    }

    /// Takes out a block that is about to be freed. Returns whether it was here.
    #[inline(always)]
    pub fn forget(self, address: u64) -> bool {
        if self.state.load(Relaxed) == EMPTY {
            return false;
        }
        let there = Young(self.place(address).load(Relaxed));
        there.address() == address && self.take(there)
    }

    /// Takes out an entry. Returns whether it was still here.
    #[inline(always)]
    pub fn take(self, young: Young) -> bool {
        self.place(young.address()).compare_exchange(young.0, 0, AcqRel, Relaxed).is_ok()
    }

    /// The blocks that are here now. Only the collector may ask.
    pub fn waiting(self) -> Vec<Young> {
        if self.state.load(Acquire) == EMPTY {
            return Vec::new();
        }
        self.state.swap(BEING_READ, AcqRel);
        sync::fence(SeqCst);
        let entries = self.places.iter().map(|place| place.load(Acquire));
        let waiting: Vec<Young> = entries.filter(|&word| word != 0).map(Young).collect();
        if waiting.is_empty() {
            _ = self.state.compare_exchange(BEING_READ, EMPTY, AcqRel, Relaxed);
        }
        waiting
    }
}
