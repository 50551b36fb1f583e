//! Windows can wait on a word only within one process. So a sleeper looks at its word again and again.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

/// The busiest thread takes about this long to fill its ring.
const NAP: Duration = Duration::from_micros(500);

/// Whoever waits on the word will see the change by itself.
pub fn wake(_word: &AtomicU32) {}

/// Sleeps while a word still has the value `unchanged`, until `nanoseconds` (under a second) have passed.
pub fn wait(word: &AtomicU32, unchanged: u32, nanoseconds: u32) {
    let started = Instant::now();
    while word.load(Acquire) == unchanged && started.elapsed() < Duration::from_nanos(nanoseconds.into()) {
        std::thread::sleep(NAP);
    }
}

/// Whether the value of a word that a process holds still has that process's id. Only the process takes it out.
#[inline]
pub fn has_holder(value: u32) -> bool {
    value != 0
}
