//! When a running process is searched, and how far. A search of a large one keeps a core busy for seconds, which the
//! program may need.

use super::Moment;
use leakline_collector::Snapshot;
use leakline_inspector::Reach;
use leakline_platform::process::resident_bytes;
use leakline_platform::threads::own_cpu_time;
use leakline_recording::{Folded, HeapMode};
use leakline_verdict::{Finding, searches};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The searches that can be put off, or are about little memory, take this long in all, and this part of the run's
/// time.
const ALLOWANCE: Duration = Duration::from_millis(300);
const SHARE_OF_TIME: f64 = 0.1;
/// Past this part, a walk out of turn starts only from the user's variables. No look is made while a search lasts, and
/// the next one may be the first to show the real leak.
const FAR_BEHIND_SHARE: f64 = 2.0 * SHARE_OF_TIME;
/// A search of a framework's process takes some 300 MiB. While a pool of workers has made leakline larger than this,
/// those for host memory wait, so that it stays under 1 GiB.
const CROWDED_BYTES: u64 = 512 << 20;
/// So many processes may be walked out of turn, each time that the run has grown longer by this factor.
const MAX_WALKED: usize = 8;
const WALK_AGAIN_AFTER: f64 = 1.1;
/// A process that has had so many new stacks since the last look is compiling.
const MANY_STACKS: u64 = 2000;

#[derive(Default)]
pub struct Schedule {
    /// By image: how many of its stacks were folded at the last look.
    folded_stacks: BTreeMap<u32, u64>,
    /// By image: how many seconds into the run it was last walked out of turn.
    walked_at: BTreeMap<u32, f64>,
    /// What all searches have taken: by the clock, and of the calling thread's time.
    spent: Duration,
    pub cpu_time: Duration,
}

/// A process that has something to be searched for.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub snapshot: &'a Snapshot,
    /// Its index in the snapshot.
    pub index: usize,
    /// Its findings whose holders matter.
    pub findings: &'a [&'a Finding],
    /// Its last search failed, and so will the next.
    pub has_failed: bool,
}

impl Schedule {
    /// How far to search now. Nothing if that can't be done, or has to wait.
    pub fn reach(&mut self, candidate: Candidate, moment: Moment) -> Option<Reach> {
        let Candidate { snapshot, index, findings, has_failed } = candidate;
        let has_python = snapshot.recording.processes[index].python.as_ref().is_some_and(|python| python.frames);
        if snapshot.recording.run.heap != HeapMode::Exact && !has_python {
            return None;
        }
        if moment != Moment::Running {
            return Some(Reach::Everything);
        }
        let are_little = searches::are_little(findings);
        // A compiler has small growth at every look, and is costly to search.
        let is_compiling = self.is_in_storm(snapshot, index) && are_little;
        let is_on_host = findings.iter().all(|leak| leak.resource.is_host());
        let is_crowded = snapshot.origins.len() > 1 && resident_bytes(std::process::id()) > Some(CROWDED_BYTES);
        let is_put_off = is_compiling || is_on_host && is_crowded || has_failed || !self.has_time(snapshot);
        if !is_put_off {
            return Some(if has_python && are_little { Reach::UsersVariables } else { Reach::Everything });
        }
        // A function's variables are gone when the program ends, and the walk that names them costs little. So it may
        // be made out of turn.
        if !has_python || are_little || !self.take_turn_to_walk(snapshot, index) {
            return None;
        }
        let is_far_behind = !self.is_within(FAR_BEHIND_SHARE, snapshot);
        Some(if is_far_behind { Reach::UsersVariables } else { Reach::AllOfPython })
    }

    /// Whether a process has had many new stacks since this was last asked.
    fn is_in_storm(&mut self, snapshot: &Snapshot, index: usize) -> bool {
        let sites = &snapshot.recording.processes[index].sites;
        let now = sites.iter().filter_map(|site| site.folded.as_ref()).map(Folded::stacks).sum();
        now > self.folded_stacks.insert(snapshot.origins[index].image, now).unwrap_or(0) + MANY_STACKS
    }

    /// Whether a process may be walked out of turn now. If so, that is noted.
    fn take_turn_to_walk(&mut self, snapshot: &Snapshot, index: usize) -> bool {
        let (image, seconds) = (snapshot.origins[index].image, snapshot.recording.run.seconds);
        let is_due = match self.walked_at.get(&image) {
            Some(before) => seconds >= WALK_AGAIN_AFTER * before,
            None => self.walked_at.len() < MAX_WALKED,
        };
        if is_due {
            self.walked_at.insert(image, seconds);
        }
        is_due
    }

    /// Whether the searches so far have stayed within their share of the run.
    pub fn has_time(&self, snapshot: &Snapshot) -> bool {
        self.is_within(SHARE_OF_TIME, snapshot)
    }

    fn is_within(&self, share: f64, snapshot: &Snapshot) -> bool {
        self.spent.saturating_sub(ALLOWANCE).as_secs_f64() <= share * snapshot.recording.run.seconds
    }

    /// Counts the time that a search takes.
    pub fn timed<T>(&mut self, search: impl FnOnce() -> T) -> T {
        let (started, cpu_before) = (Instant::now(), own_cpu_time());
        let result = search();
        self.cpu_time += own_cpu_time().saturating_sub(cpu_before);
        self.spent += started.elapsed();
        result
    }
}
