//! The clock of leakline's own threads.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Runs `work`. There are no signals to hold back here.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// A clock by which to tell what some work of this thread has cost. Here it is the wall clock, since the system counts a
/// thread's time in steps of 16 ms, and most work would seem to be free.
pub fn own_cpu_time() -> Duration {
    static FIRST_READING: LazyLock<Instant> = LazyLock::new(Instant::now);
    FIRST_READING.elapsed()
}
