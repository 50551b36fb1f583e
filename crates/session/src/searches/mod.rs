//! Has the inspector search for what the verdict wants to know. This is the one place where a verdict feeds back into
//! the recording.
//!
//! Running processes are searched as the [`schedule`] allows, and the copies of ending ones at once. Each search is a
//! [`task`].

mod schedule;
mod task;

use leakline_collector::{Census, Snapshot, TooMany};
use leakline_inspector::{Answer, Answers, Dropped, Failure, FrozenCopy, Reach, Results};
use leakline_recording::{HolderKind, Site, Unnamed};
use leakline_verdict::{Judgement, searches};
use schedule::{Candidate, Schedule};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use task::Task;

/// A running process is searched this often for a better holder than a stack, or than none.
const MAX_TRIES: u32 = 3;
/// Counting unreferenced objects reads all of a process's memory. It may read this much in the program, and as much in
/// all its children together. A MiB takes a few milliseconds at worst, so a long run gets a few parts in a hundred
/// longer.
const FIRST_BYTES_READ: u64 = 64 << 20;
const BYTES_READ_A_SECOND: f64 = (16 << 20) as f64;
const MOST_BYTES_READ: u64 = 4 << 30;
/// A process that has a leak is about to be searched for holders, which takes as long as reading this much more.
const BYTES_READ_FOR_A_LEAK: u64 = 512 << 20;

/// The searches of one run.
#[derive(Default)]
pub struct Searches {
    results: Results,
    schedule: Schedule,
    /// How often each image has been searched in full.
    tries: BTreeMap<u32, u32>,
    /// The ids of the leaks whose holders a copy has shown. Other processes with the same leak add nothing.
    settled: BTreeSet<String>,
    /// What counting unreferenced objects has cost in the program's children.
    bytes_read: u64,
}

/// When a search is made.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// While the program runs, and may be moving the very pointers that are looked for.
    Running,
    /// The same, but there will be no later chance.
    TimeUp,
    /// While its memory stands still for the last time, so that a doubtful holder is worth another look.
    Last,
}

/// Why a process with more than [`Census::MAX_OBJECTS`] is not searched.
pub fn too_many_objects() -> String {
    format!("it has more than {} million live blocks", Census::MAX_OBJECTS / 1_000_000)
}

/// Withdraws the answers which say that nothing holds a site. Those take memory that stood still, and a list of exactly
/// its blocks. Otherwise a container that has just been moved seems to have held nothing.
fn doubt_nothing(answers: &mut Answers) {
    for (_, answer) in answers {
        if answer.as_ref().is_ok_and(|held_by| held_by.kind == HolderKind::Nothing) {
            *answer = Err(Unnamed::WasMoving);
        }
    }
}

/// Whether a site is to be searched for, in a process that has been searched so many times.
fn is_open(site: &Site, moment: Moment, tries: u32) -> bool {
    match (moment, &site.held_by) {
        (Moment::Last, _) => is_open_at_last(site),
        (_, Some(known)) => (known.kind >= HolderKind::Stack || !known.is_of_most()) && tries < MAX_TRIES,
        (_, None) => moment == Moment::TimeUp || site.unnamed.is_none() || tries < MAX_TRIES,
    }
}

/// The last look settles every holder but a global, so that a report does not depend on when the others were made.
fn is_open_at_last(site: &Site) -> bool {
    site.held_by.as_ref().is_none_or(|held_by| held_by.kind != HolderKind::Global)
}

impl Searches {
    /// Searches the running processes that have leaks with no known holder. `census` lists an image's objects.
    /// Searching stops once it `is_too_late`.
    pub fn search(
        &mut self,
        snapshot: &Snapshot,
        judgement: &Judgement,
        moment: Moment,
        mut census: impl FnMut(u32) -> Option<Result<Census, TooMany>>,
        is_too_late: &(dyn Fn() -> bool + Sync),
    ) {
        let recording = &snapshot.recording;
        for (process, origin) in snapshot.origins.iter().enumerate() {
            let tries = self.tries.get(&origin.image).copied().unwrap_or(0);
            let findings = &searches::findings(judgement, process);
            let wanted =
                &searches::sites_for_holders(recording, judgement, findings, |site| is_open(site, moment, tries));
            // A program that is stopped at its time limit has no last collection, so its garbage is searched now.
            let mut garbage = searches::sites_for_cycles(recording, process);
            garbage.retain(|site| moment != Moment::Running && !wanted.contains(site));
            if wanted.is_empty() && garbage.is_empty() || is_too_late() {
                continue;
            }
            let has_failed = self.results.has_failed(origin.image);
            let candidate = Candidate { snapshot, index: process, findings, has_failed };
            let Some(reach) = self.schedule.reach(candidate, moment) else { continue };
            self.tries.insert(origin.image, tries + u32::from(reach == Reach::Everything));
            let is_moving = moment != Moment::Last;
            let task = Task { snapshot, judgement, process, wanted, garbage: &garbage, reach, is_moving, is_too_late };
            let outcome = self.search_running(&task, moment, tries == 0, || census(origin.image));
            self.results.keep(snapshot, process, outcome);
        }
    }

    fn search_running(
        &mut self,
        task: &Task,
        moment: Moment,
        is_first: bool,
        mut census: impl FnMut() -> Option<Result<Census, TooMany>>,
    ) -> Result<Answers, Failure> {
        let mut answers = self.search_once(task, census())?;
        if moment == Moment::Last {
            return Ok(answers);
        }
        // A container that moves in the middle of a search seems to have been lost, so it takes two searches to say so.
        let seems_lost = |answer: &Answer| answer.as_ref().is_ok_and(|held_by| held_by.kind >= HolderKind::Cycle);
        let unsure = answers.extract_if(.., |(_, answer)| is_first && seems_lost(answer)).count();
        if unsure > 0 && (moment == Moment::TimeUp || self.schedule.has_time(task.snapshot)) {
            answers.extend(self.search_once(task, census())?);
        }
        // A process that was attached to never stands still, so there the inspector has read all its memory for proof.
        if task.snapshot.recording.processes[task.process].older.is_none() {
            doubt_nothing(&mut answers);
        }
        Ok(answers)
    }

    fn search_once(&mut self, task: &Task, census: Option<Result<Census, TooMany>>) -> Result<Answers, Failure> {
        match census {
            Some(Ok(census)) => self.schedule.timed(|| task.run(census.pid, census)),
            Some(Err(TooMany)) => Err(Failure::Lasting(too_many_objects())),
            None => Err(Failure::Passing),
        }
    }

    /// How much of the calling thread's time the searches have taken.
    pub fn cpu_time(&self) -> Duration {
        self.schedule.cpu_time
    }

    /// Counts the objects of leaks and suspects that are [`Dropped`], in the `copy` that the only process of a
    /// snapshot left. The census must list exactly the blocks of that copy. Returns whether it found any.
    ///
    /// Its limit is in bytes and not in seconds, so that a busy machine does not change a verdict.
    pub fn count_dropped(&mut self, snapshot: &Snapshot, judgement: &Judgement, copy: u32, census: &Census) -> bool {
        let wanted = searches::sites_to_count(&snapshot.recording, judgement);
        if wanted.is_empty() {
            return false;
        }
        let Some(copy) = FrozenCopy::open(copy) else { return false };

        let for_leak = if searches::findings(judgement, 0).is_empty() { 0 } else { BYTES_READ_FOR_A_LEAK };
        let allowed = FIRST_BYTES_READ + for_leak + (BYTES_READ_A_SECOND * snapshot.recording.run.seconds) as u64;
        let is_root = snapshot.recording.processes[0].is_root;
        let spent = if is_root { 0 } else { self.bytes_read };
        let cost = copy.bytes_to_read(snapshot);
        if spent + cost > allowed || cost > MOST_BYTES_READ {
            return false;
        }
        if !is_root {
            self.bytes_read += cost;
        }
        let dropped = copy.count_dropped(snapshot, &wanted, census).unwrap_or_default();
        self.results.keep_dropped(&snapshot.origins[0], &dropped);
        dropped.values().any(|&of_site| of_site != Dropped::default())
    }

    /// Searches the `copy` that the only process of a snapshot left as it began to end, if it has leaks. The copy
    /// `is_consistent` if the census lists exactly its blocks.
    pub fn search_copy(
        &mut self,
        snapshot: &Snapshot,
        judgement: &Judgement,
        (copy, is_consistent): (Option<u32>, bool),
        census: impl FnOnce() -> Option<Census>,
    ) {
        let mut findings = searches::findings(judgement, 0);
        findings.retain(|finding| !self.settled.contains(&finding.id));
        let wanted = searches::sites_for_holders(&snapshot.recording, judgement, &findings, is_open_at_last);
        if wanted.is_empty() {
            return;
        }
        let task = Task { wanted: &wanted, ..Task::of_copy(snapshot, judgement) };
        let mut outcome = if searches::are_little(&findings) && !self.has_time_for_copy(snapshot) {
            Err(Failure::Lasting("it is small, and there was no time to search every process that ended".into()))
        } else if let Some(pid) = copy {
            match census() {
                Some(census) => self.schedule.timed(|| task.run(pid, census)),
                None => Err(Failure::Passing),
            }
        } else {
            Err(Failure::Lasting("the system refused the copy that is searched as a process ends".into()))
        };
        if let Ok(answers) = &mut outcome {
            if !is_consistent {
                doubt_nothing(answers);
            }
            for finding in findings {
                if answers.iter().any(|(site, answer)| answer.is_ok() && finding.sites.contains(site)) {
                    self.settled.insert(finding.id.clone());
                }
            }
        }
        self.results.keep(snapshot, 0, outcome);
    }

    /// Looks for the cycles that keep much garbage, in the copy of the only process of a snapshot.
    pub fn search_garbage(&mut self, snapshot: &Snapshot, judgement: &Judgement, copy: Option<(u32, Census)>) {
        let Some((pid, census)) = copy else { return };
        let garbage = searches::sites_for_cycles(&snapshot.recording, 0);
        if garbage.is_empty() || !self.has_time_for_copy(snapshot) {
            return;
        }
        let task = Task { garbage: &garbage, ..Task::of_copy(snapshot, judgement) };
        let answers = self.schedule.timed(|| task.run(pid, census)).unwrap_or_default();
        // A cycle of real references takes the place of whatever was found before.
        for &(site, _) in answers.iter().filter(|(_, answer)| answer.is_ok()) {
            self.results.forget(&snapshot.origins[0], site);
        }
        self.results.keep(snapshot, 0, Ok(answers));
    }

    /// There is always time for the process that was started. Its children share the schedule's allowance.
    fn has_time_for_copy(&self, snapshot: &Snapshot) -> bool {
        snapshot.recording.processes[0].is_root || self.schedule.has_time(snapshot)
    }

    /// Writes what has been found into a snapshot.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        self.results.apply(snapshot);
    }
}
