//! How a process that begins to end leaves a copy of its memory behind, to be searched for holders while it goes on.
//!
//! The process asks, and the collector answers at once: go on, or make a copy. A copy is a fork that does nothing but
//! wait, until the collector gives its [`Place`] back.

use crate::futex::{wait, wake};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// How many copies there can be at one time.
pub const MAX_COPIES: usize = 16;

// The states of a `Question`.
const GO_ON: u32 = 0;
const ASKING: u32 = 1;
/// An answer of this or more asks for a copy. What is over it is the index of the place for that.
const COPY: u32 = 2;

/// A process's question whether to leave a copy, and then the answer. Zero is no question.
#[repr(transparent)]
pub struct Question(AtomicU32);

impl Question {
    /// Says that the process is about to wait for an answer.
    pub fn ask(&self) {
        self.0.store(ASKING, SeqCst);
    }

    /// Sleeps for at most `nanoseconds` (under a second). Returns whether there is an answer.
    pub fn await_answer(&self, nanoseconds: u32) -> bool {
        wait(&self.0, ASKING, nanoseconds);
        self.0.load(Acquire) != ASKING
    }

    /// Withdraws the question if it has no answer. Returns the index of the place for a copy, if one is wanted.
    pub fn take_answer(&self) -> Option<usize> {
        let answer = self.0.compare_exchange(ASKING, GO_ON, AcqRel, Acquire).err()?;
        Some(answer.checked_sub(COPY)? as usize)
    }

    /// Says that the copy is ready, or could not be made.
    pub fn finish(&self) {
        self.0.store(GO_ON, Release);
    }

    /// Answers with the index of the place for a copy, or with none. Returns whether the process was still asking.
    pub fn answer(&self, place: Option<usize>) -> bool {
        let answer = place.map_or(GO_ON, |index| COPY + index as u32);
        let was_asking = self.0.compare_exchange(ASKING, answer, AcqRel, Acquire).is_ok();
        if was_asking {
            wake(&self.0);
        }
        was_asking
    }

    /// Whether the process has been asked for a copy, and has not finished.
    pub fn is_copying(&self) -> bool {
        self.0.load(Acquire) >= COPY
    }
}

// The states of a `Place` that has no copy.
const FREE: u32 = 0;
const RESERVED: u32 = u32::MAX;

/// Stands for one copy. All zeros is a free place.
#[repr(C)]
pub struct Place {
    /// The process id of the copy, for as long as that is to live.
    state: AtomicU32,
    /// The latest [`Occupant`], which takes a moment to end once it is no longer wanted.
    latest: AtomicU64,
}

/// A copy that has had a place.
#[derive(Clone, Copy)]
pub struct Occupant {
    /// Its process id.
    pub pid: u32,
    /// Tells the file of its program from nearly all others.
    pub file_number: u32,
}

impl Occupant {
    fn pack(self) -> u64 {
        u64::from(self.pid) << 32 | u64::from(self.file_number)
    }
}

impl Place {
    /// Takes the place if it is free.
    pub fn reserve(&self) -> bool {
        self.state.compare_exchange(FREE, RESERVED, AcqRel, Acquire).is_ok()
    }

    /// Whether no copy has it, or is about to.
    pub fn is_free(&self) -> bool {
        self.state.load(Acquire) == FREE
    }

    /// Says that this copy is ready. Returns whether it is still wanted.
    pub fn fill(&self, copy: Occupant) -> bool {
        self.latest.store(copy.pack(), Release);
        let is_wanted = self.state.compare_exchange(RESERVED, copy.pid, AcqRel, Acquire).is_ok();
        wake(&self.state);
        is_wanted
    }

    /// Sleeps for at most `nanoseconds` (under a second), until the copy is ready.
    pub fn await_copy(&self, nanoseconds: u32) {
        wait(&self.state, RESERVED, nanoseconds);
    }

    /// The id of the copy, once it is ready.
    pub fn copy(&self) -> Option<u32> {
        Some(self.state.load(Acquire)).filter(|pid| ![FREE, RESERVED].contains(pid))
    }

    /// Sleeps for at most `nanoseconds` (under a second). Returns whether the copy with this id is still wanted.
    pub fn await_end(&self, pid: u32, nanoseconds: u32) -> bool {
        wait(&self.state, pid, nanoseconds);
        self.state.load(Acquire) == pid
    }

    /// The latest copy, unless it is known to have ended.
    pub fn latest(&self) -> Option<Occupant> {
        let word = self.latest.load(Acquire);
        (word != 0).then_some(Occupant { pid: (word >> 32) as u32, file_number: word as u32 })
    }

    /// Notes that a copy has ended.
    pub fn forget(&self, copy: Occupant) {
        let _ = self.latest.compare_exchange(copy.pack(), 0, AcqRel, Acquire);
    }

    /// Ends the copy, and frees the place.
    pub fn give_back(&self) {
        self.state.store(FREE, Release);
        wake(&self.state);
    }
}
