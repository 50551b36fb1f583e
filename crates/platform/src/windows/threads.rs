//! The clocks of leakline's own threads.

use std::time::Duration;
use windows_sys::Win32::Foundation::{FILETIME, HANDLE};
use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};

type GetTimes = unsafe extern "system" fn(HANDLE, *mut FILETIME, *mut FILETIME, *mut FILETIME, *mut FILETIME) -> i32;

/// Runs `work`. There are no signals to hold back here.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// How long a thread or a process has computed.
///
/// # Safety
/// `get_times` must be the system's function for that kind of handle.
pub(super) unsafe fn sum_of_times(get_times: GetTimes, handle: HANDLE) -> Option<Duration> {
    const TICK_NS: u64 = 100;
    let [mut made, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the caller vouches for the function, and the times outlive the call.
    let is_known = unsafe { get_times(handle, &mut made, &mut ended, &mut kernel, &mut user) } != 0;
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    is_known.then(|| Duration::from_nanos((ticks(kernel) + ticks(user)) * TICK_NS))
}

/// How long this thread has computed. On a busy machine, the wall clock would make all work seem costly.
pub fn own_cpu_time() -> Duration {
    // SAFETY: this is the function for a thread.
    unsafe { sum_of_times(GetThreadTimes, GetCurrentThread()) }.unwrap_or_default()
}
