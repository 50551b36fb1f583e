//! Locks, threads and pauses. The unit tests get loom's, so that they can try every interleaving.

#[cfg(test)]
use loom as threads;
#[cfg(not(test))]
use std as threads;

use std::sync::PoisonError;
use std::time::{Duration, Instant};
pub use threads::sync::{Condvar, Mutex, MutexGuard};
pub use threads::thread;

/// Ignores poison: blocks are returned while a panic unwinds, and no state is left half changed under a lock.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

pub fn wait_at_most<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>, time: Duration) -> MutexGuard<'a, T> {
    signal.wait_timeout(guard, time).unwrap_or_else(PoisonError::into_inner).0
}

/// The end of a timeout. One too long for the clock never ends.
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self(Instant::now().checked_add(timeout))
    }

    pub fn left(&self) -> Duration {
        self.0.map_or(Duration::from_secs(3600), |end| end.saturating_duration_since(Instant::now()))
    }
}

/// The pauses between polls. No driver can wait for the first of several things, so those are polled.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn pause(&mut self) {
        self.0 = (self.0 * 2).clamp(Duration::from_micros(20), Duration::from_millis(1));
        if cfg!(test) { thread::yield_now() } else { std::thread::sleep(self.0) }
    }
}
