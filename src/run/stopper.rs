//! Ends a program that has passed `--host-limit`, or whose time is up.

use leakline_platform::process::resident_bytes;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

const LOOK_EVERY: Duration = Duration::from_millis(5);

pub fn signal(pids: &BTreeSet<u32>, signal: libc::c_int) {
    // The ids come from shared memory, which the program can write over.
    for &pid in pids.iter().filter(|&&pid| is_descendant(pid)) {
        // SAFETY: a plain system call.
        unsafe { libc::kill(pid as i32, signal) };
    }
}

/// Whether a process descends from leakline, or is an orphan that has its session in its environment.
fn is_descendant(pid: u32) -> bool {
    let parent = |pid: &u32| field(*pid, "status", "PPid:").map(|parent| parent as u32).filter(|&parent| parent > 1);
    let own = std::process::id();
    let named = format!("{}=/proc/{own}/", leakline_wire::session::VARIABLE);
    let is_orphan = || {
        let variables = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        variables.split(|&byte| byte == 0).any(|entry| entry.starts_with(named.as_bytes()))
    };
    field(pid, "status", "PPid:") == Some(own.into())
        || std::iter::successors(parent(&pid), parent).take(256).any(|ancestor| ancestor == own)
        || is_orphan()
}

/// The number after `name` in one of a process's files in `/proc`.
pub fn field(pid: u32, file: &str, name: &str) -> Option<u64> {
    let text = std::fs::read(format!("/proc/{pid}/{file}")).ok()?;
    String::from_utf8_lossy(&text)
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// Watches the resident memory of the whole tree.
pub struct Gauge {
    due: Instant,
}

impl Gauge {
    pub fn new() -> Gauge {
        Gauge { due: Instant::now() }
    }

    /// The bytes, if they are past the limit.
    pub fn past(&mut self, limit: u64, pids: impl FnOnce() -> BTreeSet<u32>) -> Option<u64> {
        let started = Some(Instant::now()).filter(|now| *now >= self.due)?;
        let pids = pids();
        let mut bytes: u64 = pids.iter().filter_map(|&pid| resident_bytes(pid)).sum();
        // Forked processes share pages. Counting each once is slow, and so done only when it matters.
        if bytes > limit && pids.len() > 1 {
            let share =
                |&pid: &u32| field(pid, "smaps_rollup", "Pss:").map(|kib| kib * 1024).or_else(|| resident_bytes(pid));
            bytes = pids.iter().filter_map(share).sum();
        }
        self.due = started + LOOK_EVERY.max(started.elapsed() * 10);
        (bytes > limit).then_some(bytes)
    }
}
