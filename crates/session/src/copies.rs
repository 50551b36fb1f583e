//! Decides which of the processes that begin to end leave a copy to be searched, and reaps those copies.
//!
//! A copy is an orphan from the start, so that the program never sees it. leakline adopts it, since some systems let
//! only an ancestor read a process's memory, and some containers reap no orphans. It adopts orphans only in the moment
//! in which a copy is made, so that the program's own go where they always did.

use leakline_collector::{Collector, Ending, Remains};
use leakline_platform::control::{adopt_orphans, reap, reap_all_but};
use leakline_platform::machine::memory_room;
use leakline_platform::process::{bytes_kept_by_fork, has_other_sandbox};
use leakline_recording::Run;
use std::time::{Duration, Instant};

/// The last copies have this long to end.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// The copies of one run. Dropping this waits for them to end, so that no process is left behind.
#[derive(Default)]
pub struct Copies {
    is_adopting: bool,
    /// The copies that may not have ended yet.
    pids: Vec<u32>,
}

impl Copies {
    /// Answers the processes that have begun to end. Returns those whose copies are ready.
    pub fn attend(&mut self, collector: &mut Collector, run: impl Fn() -> Run) -> Vec<Remains> {
        // A Python process may ask twice, and its first copy must be out of the way by then.
        let mut ready = collector.take_remains();
        for ending in collector.take_endings() {
            if !ending.uses_device && leakline_verdict::is_helper(&ending.executable, ending.is_root) {
                collector.let_end(&ending, None);
            } else if let Some(why) = obstacle(&ending) {
                collector.let_end(&ending, Some(why));
            } else {
                self.adopt(true);
                collector.ask_for_copy(&ending, run());
            }
        }
        ready.extend(collector.take_remains());
        self.adopt(collector.is_copying());
        self.pids.extend(ready.iter().filter_map(|remains| remains.copy.pid()));
        ready
    }

    fn adopt(&mut self, adopts: bool) {
        if std::mem::replace(&mut self.is_adopting, adopts) != adopts {
            adopt_orphans(adopts);
        }
    }

    /// Reaps every child that has ended, but for the `program`. Besides copies, those are orphans that came by chance.
    pub fn reap(&mut self, program: u32) {
        reap_all_but(program);
        self.pids.retain(|&pid| pid != program && !reap(pid));
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        let started = Instant::now();
        while !self.pids.iter().all(|&pid| reap(pid)) && started.elapsed() < PATIENCE {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Why a process should leave no copy, as a clause.
fn obstacle(ending: &Ending) -> Option<String> {
    if ending.has_too_many {
        return Some(crate::searches::too_many_objects());
    }
    // A process that has given up waiting and is gone has no memory. Asking it for a copy finds that out.
    let copy_bytes = bytes_kept_by_fork(ending.pid)?;
    // A filter that leakline does not have may kill the process for a fork.
    if has_other_sandbox(ending.pid) {
        return Some("its seccomp filter may not allow the copy that is searched as a process ends".into());
    }
    // The copy keeps that much for a moment after the process has ended, when the next one may need as much again.
    let is_tight = memory_room(ending.pid)?.free_bytes < 2 * copy_bytes;
    is_tight.then(|| "there was too little free memory for the copy that is searched as a process ends".into())
}
