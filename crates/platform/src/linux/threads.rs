//! The signal masks and the clocks of leakline's own threads.

use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// Changes which signals this thread holds back, and returns those that it held back before. A fork's child may call
/// it.
pub(super) fn change_mask(how: libc::c_int, signals: &libc::sigset_t) -> libc::sigset_t {
    // SAFETY: all zeros is a valid set, and both sets outlive the call.
    unsafe {
        let mut earlier: libc::sigset_t = std::mem::zeroed();
        libc::pthread_sigmask(how, signals, &mut earlier);
        earlier
    }
}

pub(super) fn all_signals() -> libc::sigset_t {
    // SAFETY: all zeros is a valid set, and the call writes to that set alone.
    unsafe {
        let mut all: libc::sigset_t = std::mem::zeroed();
        libc::sigfillset(&mut all);
        all
    }
}

/// Runs `work` with every signal held back. A thread that it starts inherits that mask.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let earlier = change_mask(libc::SIG_BLOCK, &all_signals());
    let result = work();
    change_mask(libc::SIG_SETMASK, &earlier);
    result
}

/// How long this thread has computed. On a busy machine, the wall clock would make all work seem costly.
pub fn own_cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
