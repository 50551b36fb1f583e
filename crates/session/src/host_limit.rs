//! Measures the resident memory of all the program's processes, for `--host-limit`.

use leakline_platform::process::{proportional_bytes, resident_bytes};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// A program can take memory quickly, so it is measured this often.
const INTERVAL: Duration = Duration::from_millis(5);
/// The interval is at least this many times as long as a measurement took, which bounds their cost.
const REST: u32 = 10;

/// Measures when a measurement is due.
pub struct MemoryMeter {
    due: Instant,
}

impl MemoryMeter {
    pub fn new() -> MemoryMeter {
        MemoryMeter { due: Instant::now() }
    }

    /// The resident bytes of the processes, if a measurement is due and they are past the limit.
    pub fn bytes_past(&mut self, limit: u64, pids: impl FnOnce() -> BTreeSet<u32>) -> Option<u64> {
        let started = Instant::now();
        if started < self.due {
            return None;
        }
        let pids = pids();
        let mut bytes: u64 = pids.iter().filter_map(|&pid| resident_bytes(pid)).sum();
        // Forked processes share pages. Counting each once is slow, and so done only when it matters.
        if bytes > limit && pids.len() > 1 {
            let share = |&pid: &u32| proportional_bytes(pid).or_else(|| resident_bytes(pid));
            bytes = pids.iter().filter_map(share).sum();
        }
        self.due = started + INTERVAL.max(started.elapsed() * REST);
        (bytes > limit).then_some(bytes)
    }
}
