//! The layout of the shared memory: a [`Header`], then [`MAX_RINGS`] rings. Only what is used takes up memory.
//!
//! The memory is a memfd of the collector. An agent opens it through `/proc`, maps what it needs and closes it
//! again, so the program never sees a descriptor that it did not open. An agent that can't do that, being another
//! user's or in a namespace of its own, connects to the collector's *door*. That is a socket which answers with the
//! descriptor, and with four bytes: the id by which the collector knows the process.

use crate::Bell;
use crate::ending::{MAX_COPIES, Place, Question};
use crate::order::Clock;
use crate::ring::{MAX_PAGE_BYTES, Ring};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Holds the session's *address*, `PATH NAME DOOR`: where the shared memory can be opened, the memfd's name, and the
/// path of the door if there is one. The name is random, so a program that outlives leakline can't mistake another
/// process's descriptor for it.
pub const VARIABLE: &str = "LEAKLINE_SESSION";
/// An address is shorter than this.
pub const MAX_ADDRESS_BYTES: usize = 192;
/// How many threads, over all processes, can be watched at one time.
pub const MAX_RINGS: usize = 16_384;
/// The size of the shared memory.
pub const BYTES: u64 = ring_offset(MAX_RINGS);

/// Where a ring lies in the shared memory.
pub const fn ring_offset(index: usize) -> u64 {
    (size_of::<Header>().next_multiple_of(MAX_PAGE_BYTES) + index * size_of::<Ring>()) as u64
}

/// The start of the shared memory. All zeros is a valid header.
#[repr(C, align(4096))]
pub struct Header {
    /// Orders the events.
    pub clock: Clock,
    /// Says that there is something to read.
    pub doorbell: Bell,
    /// Says that a ring is about to be full, since the collector is busy.
    pub alarm: Bell,
    /// The collector's thread id, or 0 once it has stopped reading. It is a robust futex, so the kernel takes the id
    /// out when the collector dies, before anybody has reaped it.
    pub collector: AtomicU32,
    /// How host memory is recorded, as the number of a [`Heap`].
    pub heap: AtomicU32,
    /// Nonzero if every frame of every block's stack must be checked.
    pub exact_stacks: AtomicU32,
    /// The most unfinished commands on one queue, or 0 for no limit.
    pub max_in_flight: AtomicU32,
    /// The most bytes of device memory for one process, or 0 for no limit.
    pub device_budget: AtomicU64,
    /// Where the samplers' random numbers start.
    pub seed: AtomicU64,
    /// Nonzero if a process could not get even one ring.
    pub turned_away: AtomicU32,
    /// The copies of processes that have begun to end.
    pub copies: [Place; MAX_COPIES],
    /// How many images have been numbered.
    images: AtomicU32,
    /// No slot from this index on has ever been claimed.
    slots_used: AtomicU32,
    /// Each ring has the slot of the same index.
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
    /// An [`Image`], with its number in the high half and its process id in the low one. It is 0 while the ring is
    /// free.
    owner: AtomicU64,
    /// The [`crate::Gap`]s of the process, kept in the slot of its first ring.
    pub gaps: AtomicU32,
    /// Where the process asks, as it ends, whether to leave a copy. This too is in the slot of its first ring.
    pub ending: Question,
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

    /// Lets another image claim the ring, which must be empty and zeroed.
    pub fn give_back(&self) {
        self.gaps.store(0, Relaxed);
        self.ending.finish();
        self.owner.store(0, Release);
    }
}

impl Header {
    /// Numbers a new image.
    pub fn new_image(&self, pid: u32) -> Image {
        Image { number: self.images.fetch_add(1, Relaxed).wrapping_add(1), pid }
    }

    /// Takes the first free ring from index `first` on, or else one before that, and returns its index.
    pub fn claim(&self, image: Image, first: usize) -> Option<usize> {
        let word = u64::from(image.number) << 32 | u64::from(image.pid);
        let index = (first..first + MAX_RINGS).map(|index| index % MAX_RINGS).find(|&index| {
            let owner = &self.slots[index].owner;
            owner.load(Relaxed) == 0 && owner.compare_exchange(0, word, AcqRel, Relaxed).is_ok()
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
        !crate::futex::has_holder(self.collector.load(Acquire))
    }
}
