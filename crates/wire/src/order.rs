//! One order for the events of all threads, without a lock or a shared write on the usual path.
//!
//! Addresses and handles are reused at once, so a free in one ring must be read before the allocation in another
//! that got the same address. Each ring is cut into *epochs*, whose numbers come from one counter, and the
//! collector reads epochs in rising order. A thread starts a new epoch when
//!
//! - the address that it records was last touched in a later epoch than its own (a Lamport clock for each shard
//!   of addresses), which makes the order exact wherever it matters;
//! - the collector has put up a fence, below which it is about to read. An event that passed the check before the
//!   fence went up has all its causes in the rings already;
//! - another thread has started an epoch, which keeps the order close to real time. Threads that run flat out side
//!   by side skip this for a few events, or they would fight over the counter. So do those of a compiler, for more.

use crate::sync::{self, AtomicU64};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

/// Keeps a word on a cache line of its own.
#[repr(C, align(128))]
#[derive(Default)]
pub(crate) struct CacheLine<T>(pub T);

/// The counter and the fence. They lie in shared memory.
#[repr(C)]
#[derive(Default)]
pub struct Clock {
    /// The number of the epoch that began last.
    latest: CacheLine<AtomicU64>,
    /// Epochs below this one have been ended by the collector.
    fence: CacheLine<AtomicU64>,
}

impl Clock {
    /// Ends every open epoch. The rings can then be read up to, and not including, the epoch returned.
    pub fn fence(&self) -> u64 {
        let fence = self.next();
        self.fence.0.store(fence, SeqCst);
        // Without this, a processor may read the rings before the threads can see the store.
        sync::fence(SeqCst);
        fence
    }

    fn next(&self) -> u64 {
        self.latest.0.fetch_add(1, SeqCst).wrapping_add(1)
    }
}

/// The latest epoch in which each shard of addresses was touched. Each process has its own.
#[cfg_attr(test, derive(Default))]
pub struct Shards([AtomicU64; Shards::COUNT]);

impl Shards {
    /// Two threads that are busy in one shard take an epoch at every turn, so there are enough for that to be rare.
    const COUNT: usize = if cfg!(test) { 2 } else { 1 << 15 };

    /// No address touched yet.
    #[cfg(not(test))]
    #[allow(clippy::new_without_default, reason = "it initialises a static")]
    pub const fn new() -> Shards {
        Shards([const { AtomicU64::new(0) }; Shards::COUNT])
    }

    /// Neighbours share a shard, since a thread's blocks usually lie together.
    #[inline(always)]
    fn of(&self, address: u64) -> &AtomicU64 {
        &self.0[((address >> 16).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - Shards::COUNT.ilog2())) as usize]
    }
}

/// Where one thread stands in the order of epochs.
pub struct Position {
    epoch: u64,
    /// Events left before it looks at the counter again.
    skip: u32,
    /// What `skip` was set to when this epoch began. It doubles while the thread runs flat out.
    window: u32,
    /// When this epoch began.
    started_ns: u64,
}

impl Default for Position {
    /// In no epoch yet: the counter never reaches this one.
    fn default() -> Position {
        Position { epoch: u64::MAX, skip: 0, window: 0, started_ns: 0 }
    }
}

impl Position {
    /// A thread that runs flat out may miss other threads' epochs for at most this many events.
    const MAX_WINDOW: u32 = 128;
    /// The same for a thread of a compiler, whose order in time matters less.
    const LINGERING: u32 = 2048;
    /// A thread that records an event more often than this is running flat out.
    const FLAT_OUT_NS: u64 = 400;

    /// Whether an event about `address` can be written with nothing more to do.
    #[inline(always)]
    pub fn is_current(&mut self, clock: &Clock, shards: &Shards, address: u64) -> bool {
        let in_time = if self.skip > 0 {
            self.skip -= 1;
            clock.fence.0.load(Acquire) <= self.epoch
        } else {
            clock.latest.0.load(Acquire) == self.epoch
        };
        in_time && shards.of(address).load(Acquire) == self.epoch
    }

    /// Lets the epoch that has just begun last for very many events, whatever other threads do.
    pub fn linger(&mut self) {
        self.skip = Self::LINGERING;
    }

    /// Does what [`Position::is_current`] found missing. Returns the epoch to write first, if one began.
    pub fn catch_up(&mut self, clock: &Clock, shards: &Shards, address: u64, now_ns: impl Fn() -> u64) -> Option<u64> {
        let shard = shards.of(address);
        let overtaken = self.skip == 0 && clock.latest.0.load(Acquire) != self.epoch;
        let behind = overtaken || clock.fence.0.load(Acquire).max(shard.load(Acquire)) > self.epoch;
        if behind {
            let now_ns = now_ns();
            let flat_out = now_ns.wrapping_sub(self.started_ns) < u64::from(self.window + 1) * Self::FLAT_OUT_NS;
            self.window = if flat_out { (self.window * 2 + 1).min(Self::MAX_WINDOW) } else { 0 };
            (self.epoch, self.skip, self.started_ns) = (clock.next(), self.window, now_ns);
        }
        if shard.load(Relaxed) < self.epoch {
            shard.fetch_max(self.epoch, SeqCst);
        }
        behind.then_some(self.epoch)
    }
}
