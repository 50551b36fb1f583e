//! The signal masks and the clocks of leakline's own threads.

use rustix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// Runs `work` with every signal held back. A thread that it starts inherits that mask.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid set of signals, and each pointer is to a local that outlives its call.
    let earlier_mask = unsafe {
        let [mut all, mut earlier_mask]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut earlier_mask);
        earlier_mask
    };
    let result = work();
    // SAFETY: the mask outlives the call, which is asked to write nothing.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &earlier_mask, std::ptr::null_mut()) };
    result
}

/// How long this thread has computed. On a busy machine, the wall clock would make all work seem costly.
pub fn own_cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
