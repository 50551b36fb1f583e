//! A queue of words from one thread to the collector.

use crate::Event;
use crate::nursery::{self, Nursery};
use crate::order::CacheLine;
use crate::sync::{self, AtomicU64};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How many words a ring holds.
pub const WORDS: usize = if cfg!(test) { 8 } else { 1 << 16 };

/// A writer looks up this often even if there is room, so that a slow one soon notices when the reader has gone.
const WORDS_BETWEEN_LOOKS: usize = 1024;

/// How far ahead of its record a writer asks for a cache line.
const PREFETCH_WORDS: usize = 64;

/// The ring itself, as it lies in shared memory. All zeros is an empty ring.
#[cfg_attr(not(test), repr(C, align(4096)))]
#[cfg_attr(test, derive(Default))]
pub struct Ring {
    /// How many words have ever been written.
    written: CacheLine<AtomicU64>,
    /// How many have ever been read.
    read: CacheLine<AtomicU64>,
    /// A [`Storm`], as a number.
    storm: CacheLine<AtomicU64>,
    /// Nonzero if it is no queue, and its words are a [`Nursery`]. It is then the state of that.
    nursery: CacheLine<AtomicU64>,
    words: [AtomicU64; WORDS],
    /// It is never touched, and so takes up no memory.
    #[cfg(not(test))]
    _rest_of_page: [AtomicU64; (MAX_PAGE_BYTES - 4 * size_of::<CacheLine<AtomicU64>>()) / size_of::<u64>()],
}

/// Each ring is mapped by itself, so it must fill whole pages, of any size up to this.
pub const MAX_PAGE_BYTES: usize = 64 << 10;
const _: () = assert!(cfg!(test) || size_of::<Ring>().is_multiple_of(MAX_PAGE_BYTES));

/// The ring's counters make no sense: the program has written over them.
#[derive(Debug, PartialEq, Eq)]
pub struct Damaged;

/// What the collector tells a writer about its stacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storm {
    /// They must be exact.
    None = 0,
    /// Its process is in a storm of new stacks, so it may be less exact about deep ones.
    InProcess = 1,
    /// It is a thread that makes the storm, and may leave out the stacks of most small blocks.
    InThread = 2,
}

impl Ring {
    /// Tells the writer how exact it must be.
    pub fn set_storm(&self, storm: Storm) {
        if self.storm.0.load(Relaxed) != storm as u64 {
            self.storm.0.store(storm as u64, Relaxed);
        }
    }

    /// Makes a ring that has no writer its process's nursery.
    pub fn become_nursery(&self) {
        self.nursery.0.store(nursery::IN_USE, Release);
    }

    /// Whether [`Ring::become_nursery`] has been called.
    pub fn is_nursery(&self) -> bool {
        self.nursery.0.load(Acquire) != 0
    }

    /// Its words as a nursery.
    #[inline(always)]
    pub fn as_nursery(&self) -> Nursery<'_> {
        Nursery { places: &self.words, state: &self.nursery.0 }
    }

    /// About how many words wait to be read.
    pub fn waiting(&self) -> u64 {
        self.written.0.load(Relaxed).wrapping_sub(self.read.0.load(Relaxed))
    }

    /// Moves all whole records to the end of `out`. `position` is the reader's own count of words read.
    pub fn drain(&self, position: &mut u64, out: &mut Vec<u64>) -> Result<(), Damaged> {
        let count = self.written.0.load(Acquire).wrapping_sub(*position);
        if count == 0 {
            // A writer would wait for ever behind a count that has been written over.
            if self.read.0.load(Relaxed) != *position {
                self.read.0.store(*position, Release);
                return Err(Damaged);
            }
            return Ok(());
        }
        let start = *position as usize % WORDS;
        *position = position.wrapping_add(count);
        let is_sane = count <= WORDS as u64;
        if is_sane {
            // The writer leaves these words alone until `read` moves.
            let before_wrap = (count as usize).min(WORDS - start);
            out.reserve(count as usize);
            sync::copy(&self.words[start..start + before_wrap], out);
            sync::copy(&self.words[..count as usize - before_wrap], out);
        }
        self.read.0.store(*position, Release);
        if is_sane { Ok(()) } else { Err(Damaged) }
    }
}

/// The writing end of a ring.
pub struct Writer<'a> {
    ring: &'a Ring,
    written: u64,
    /// Up to here it can write without looking at the reader.
    limit: u64,
}

/// How full a ring is.
#[derive(Debug, PartialEq, Eq)]
pub enum Room {
    /// The record fits.
    Plenty,
    /// The record fits, and the reader should be woken.
    Little,
    /// The record fits, but the reader has not come, and the ring will soon be full.
    Scarce,
    /// The writer must wait for the reader.
    None,
}

impl<'a> Writer<'a> {
    /// Goes on where the ring's last writer stopped.
    pub fn new(ring: &'a Ring) -> Writer<'a> {
        let written = ring.written.0.load(Relaxed);
        Writer { ring, written, limit: written }
    }

    /// What [`Ring::set_storm`] has said.
    #[inline(always)]
    pub fn storm(&self) -> Storm {
        match self.ring.storm.0.load(Relaxed) {
            1 => Storm::InProcess,
            2 => Storm::InThread,
            _ => Storm::None,
        }
    }

    /// Whether `words` more are known to fit. If not, ask [`Writer::look`].
    #[inline(always)]
    pub fn fits(&self, words: usize) -> bool {
        self.written.wrapping_add(words as u64) <= self.limit
    }

    /// Looks at how far the reader has come, and says how well so many `words` fit.
    pub fn look(&mut self, words: usize) -> Room {
        let read = self.ring.read.0.load(Acquire);
        for (span, room) in [(WORDS / 2, Room::Plenty), (WORDS / 4 * 3, Room::Little), (WORDS, Room::Scarce)] {
            self.limit = read.wrapping_add(span as u64);
            if self.fits(words) {
                if room == Room::Plenty {
                    self.limit = self.limit.min(self.written.wrapping_add((words + WORDS_BETWEEN_LOOKS) as u64));
                }
                return room;
            }
        }
        // The count is stored again, in case it has been written over and the reader sees nothing to read.
        self.ring.written.0.store(self.written, Release);
        Room::None
    }

    /// Publishes one record, which must fit.
    #[inline(always)]
    pub fn write(&mut self, stack: u32, event: Event) {
        let (ring, mut at) = (self.ring, self.written);
        event.encode(stack, |word| {
            ring.words[at as usize % WORDS].store(word, Relaxed);
            at = at.wrapping_add(1);
        });
        self.written = at;
        // The reader's core has had the next cache lines since the last time round, so they are asked for early.
        prefetch_for_write(&ring.words[(at as usize + PREFETCH_WORDS) % WORDS]);
        ring.written.0.store(at, Release);
    }
}

/// Asks for the cache line of a word that will soon be written. On other processors than x86-64 it does nothing.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch_for_write<T>(word: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes no memory and no register.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) word, options(nostack, preserves_flags, readonly));
    }
}
