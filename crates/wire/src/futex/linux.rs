//! Linux's futexes, in the form that works between processes.

use std::sync::atomic::AtomicU32;

/// Wakes every thread that waits on a word.
pub fn wake(word: &AtomicU32) {
    // SAFETY: the word outlives the call, which touches no other memory.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

/// Sleeps if a word still has the value `unchanged`: until it is woken, a signal arrives, or `nanoseconds` (under a
/// second) have passed.
pub fn wait(word: &AtomicU32, unchanged: u32, nanoseconds: u32) {
    let timeout = libc::timespec { tv_sec: 0, tv_nsec: nanoseconds.into() };
    // SAFETY: the word and the timeout outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, unchanged, &timeout) };
}

/// Whether the value of a word that a thread holds until its death still has the thread's id. As the kernel takes the
/// id out, it sets a flag in the other bits.
#[inline]
pub fn has_holder(value: u32) -> bool {
    value & libc::FUTEX_TID_MASK != 0
}
