//! Sleeping on a word of the shared memory. Both calls may change `errno`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Release, SeqCst};

/// Wakes one thread of the collector.
#[repr(C, align(128))]
pub struct Bell(AtomicU32);

impl Bell {
    /// Costs a system call only the first time after the thread has woken.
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

pub(crate) fn wake(word: &AtomicU32) {
    // SAFETY: the futex word is a live u32; waking touches nothing else.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

pub(crate) fn wait(word: &AtomicU32, unchanged: u32, nanoseconds: u32) {
    let timeout = libc::timespec { tv_sec: 0, tv_nsec: nanoseconds.into() };
    // SAFETY: the futex word and the timeout outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, unchanged, &timeout) };
}
