//! The layout of the shared memory: a [`Header`], then [`MAX_RINGS`] rings. Only what is used takes up memory.
//!
//! The memory is a memfd of the collector. An agent opens it through `/proc`, maps what it needs and closes it
//! again, so the program never sees a descriptor that it did not open.

use crate::order::{Clock, Line};
use crate::ring::Ring;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Holds `PATH NAME`: where the shared memory can be opened, and the memfd's name. The name is random, so a
/// program that outlives leakline can't mistake another process's descriptor for it.
pub const VARIABLE: &str = "LEAKLINE_SESSION";
/// How many threads, over all processes, can be watched at one time.
pub const MAX_RINGS: usize = 16_384;
/// The size of the shared memory.
pub const BYTES: u64 = ring_offset(MAX_RINGS);

/// Where a ring lies in the shared memory.
pub const fn ring_offset(index: usize) -> u64 {
    (size_of::<Header>() + index * size_of::<Ring>()) as u64
}

/// The start of the shared memory. All zeros is a valid header.
#[repr(C, align(4096))]
pub struct Header {
    /// Orders the events.
    pub clock: Clock,
    doorbell: Line<AtomicU32>,
    /// The collector's thread id, or 0 once it has stopped reading. It is a robust futex, so the kernel takes the id
    /// out when the collector dies, before anybody has reaped it.
    pub collector: AtomicU32,
    /// A [`Heap`].
    pub heap: AtomicU32,
    /// The most unfinished commands on one queue, or 0 for no limit.
    pub max_in_flight: AtomicU32,
    /// The most bytes of device memory for one process, or 0 for no limit.
    pub device_budget: AtomicU64,
    /// Nonzero if a process could not get even one ring.
    pub turned_away: AtomicU32,
    images: AtomicU32,
    slots_used: AtomicU32,
    slots: [Slot; MAX_RINGS],
}

/// How host memory is recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heap {
    /// Every block and mapping.
    Exact,
    /// Every mapping, and the blocks that [`crate::sampling`] picks.
    Sampled,
    /// Not at all.
    Off,
}

/// Says whose a ring is.
#[repr(C)]
pub struct Slot {
    owner: AtomicU64,
    /// The [`crate::Gap`]s of the process, kept in the slot of its first ring.
    pub gaps: AtomicU32,
    /// In that slot too: nonzero while the process waits to be looked at.
    waiting: AtomicU32,
}

/// One program image: a process from its fork or exec to its next exec or its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    /// Counts up from 1 in the order in which images start.
    pub number: u32,
    /// Its process id.
    pub pid: u32,
}

impl Slot {
    /// The image that has claimed this ring.
    pub fn owner(&self) -> Option<Image> {
        let word = self.owner.load(Acquire);
        (word != 0).then_some(Image { number: (word >> 32) as u32, pid: word as u32 })
    }

    /// Says that the process is about to wait for [`Slot::resume`].
    pub fn pause(&self) {
        self.waiting.store(1, SeqCst);
    }

    /// Sleeps for at most `nanoseconds` (under a second). Returns whether the process may go on.
    pub fn await_resume(&self, nanoseconds: u32) -> bool {
        wait(&self.waiting, 1, nanoseconds);
        self.waiting.load(Acquire) == 0
    }

    /// Lets a process that waits go on.
    pub fn resume(&self) {
        if self.waiting.swap(0, Release) != 0 {
            wake(&self.waiting);
        }
    }

    /// Lets another image claim the ring, which must be empty and zeroed.
    pub fn give_back(&self) {
        self.gaps.store(0, Relaxed);
        self.owner.store(0, Release);
    }
}

impl Header {
    /// Numbers a new image.
    pub fn new_image(&self, pid: u32) -> Image {
        Image { number: self.images.fetch_add(1, Relaxed).wrapping_add(1), pid }
    }

    /// Takes a free ring, and returns its index.
    pub fn claim(&self, image: Image) -> Option<usize> {
        let word = u64::from(image.number) << 32 | u64::from(image.pid);
        let index = self.slots.iter().position(|slot| {
            slot.owner.load(Relaxed) == 0 && slot.owner.compare_exchange(0, word, AcqRel, Relaxed).is_ok()
        })?;
        self.slots_used.fetch_max(index as u32 + 1, SeqCst);
        Some(index)
    }

    /// The slots that have ever been claimed.
    pub fn slots(&self) -> &[Slot] {
        &self.slots[..(self.slots_used.load(SeqCst) as usize).min(MAX_RINGS)]
    }

    /// Whether nobody reads the rings any more.
    pub fn is_abandoned(&self) -> bool {
        self.collector.load(Acquire) & libc::FUTEX_TID_MASK == 0
    }

    /// Wakes the collector.
    pub fn ring_doorbell(&self) {
        if self.doorbell.0.swap(1, Release) == 0 {
            wake(&self.doorbell.0);
        }
    }

    /// Sleeps until the doorbell rings, a signal arrives, or `nanoseconds` (under a second) have passed.
    pub fn await_doorbell(&self, nanoseconds: u32) {
        wait(&self.doorbell.0, 0, nanoseconds);
        self.doorbell.0.store(0, SeqCst);
    }
}

fn wake(word: &AtomicU32) {
    // SAFETY: the futex word is a live u32; waking touches nothing else.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

fn wait(word: &AtomicU32, unchanged: u32, nanoseconds: u32) {
    let timeout = libc::timespec { tv_sec: 0, tv_nsec: nanoseconds.into() };
    // SAFETY: the futex word and the timeout outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, unchanged, &timeout) };
}
