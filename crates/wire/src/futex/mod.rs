//! Sleeping on a word of the shared memory, and waking whoever does. Both may change `errno`.
//!
//! The agent uses this too, so the calls to the system are here, one file for each, and not in the platform crate.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub(crate) use linux::{has_holder, wait, wake};
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub(crate) use windows::{has_holder, wait, wake};

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Release, SeqCst};

/// Wakes one thread of the collector.
#[repr(C, align(128))]
pub struct Bell(AtomicU32);

impl Bell {
    /// Wakes the thread. This costs a system call only the first time after the thread has woken.
    pub fn ring(&self) {
        if self.0.swap(1, Release) == 0 {
            wake(&self.0);
        }
    }

    /// Sleeps until the bell rings, a signal arrives, or `nanoseconds` (under a second) have passed. Returns whether
    /// it rang.
    pub fn listen(&self, nanoseconds: u32) -> bool {
        wait(&self.0, 0, nanoseconds);
        self.0.swap(0, SeqCst) != 0
    }
}
