//! Finds what keeps leaked objects alive, by reading a process's [`memory`] from outside. It can't change the process.
//!
//! In a Python process, a [`walk`] follows real references from the variables. For what that does not reach, and in any
//! other process, every word that points into a live block, or equals a live handle, is an edge of the [`graph`].
//! [`paths`] goes through that from the [`roots`], and [`describe`] names the path that most of a sample shares.
//!
//! Only names from the program's code come out: those of variables, attributes and types. A plainer search counts the
//! objects that are [`unreferenced`].

mod allocators;
mod cached;
mod describe;
mod garbage;
mod graph;
mod leaks;
mod links;
mod lookup;
mod lost;
mod memory;
mod modules;
mod naming;
mod paths;
mod python;
mod roots;
mod schedule;
mod search;
mod unreferenced;
mod walk;
mod wanted;

use leakline_collector::{Census, Identity, Snapshot, TooMany};
use leakline_recording::{Frame, FrameId, HeldBy, HolderKind, Recording, Resource, Site, SiteId, Unnamed};
use leakline_verdict::{Finding, Judgement};
use memory::Memory;
use rustc_hash::{FxHashMap, FxHashSet};
use schedule::{Candidate, Schedule};
use search::{Answers, Failure, Reach, Search};
use std::time::Duration;
use unreferenced::Dropped;
use wanted::{are_little, garbage_sites, is_open_at_last, leaks_of, open_sites};

/// A running process is searched this often for a better holder than a stack, or than none.
const MAX_TRIES: u32 = 3;
/// Counting unreferenced objects reads all of a process's memory. It may read this much in the program, and as much in
/// all its children together. A MiB takes a few milliseconds at worst, so a long run gets a few parts in a hundred longer.
const FIRST_BYTES_READ: u64 = 64 << 20;
const BYTES_READ_A_SECOND: f64 = (16 << 20) as f64;
const MOST_BYTES_READ: u64 = 4 << 30;
/// A process that has a leak is about to be searched for holders, which takes as long as reading this much more.
const BYTES_READ_FOR_A_LEAK: u64 = 512 << 20;

/// What has been found so far in one run.
#[derive(Default)]
pub struct Holders {
    /// By image and site. Their stacks are made of the numbers in `frames`, since each snapshot has its own.
    found: FxHashMap<u32, FxHashMap<Identity, Result<HeldBy, Unnamed>>>,
    frames: FxHashMap<Frame, FrameId>,
    /// By image: how often it has been searched.
    searches: FxHashMap<u32, u32>,
    /// By image: why the last search failed.
    failures: FxHashMap<u32, String>,
    /// The ids of the leaks whose holders a copy has shown. Other processes with the same leak add nothing.
    settled: FxHashSet<String>,
    schedule: Schedule,
    /// By image and site: the objects that the program no longer had at its end.
    dropped: FxHashMap<u32, FxHashMap<Identity, Dropped>>,
    /// What counting those has cost in the program's children.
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

/// "Nothing" takes a picture that stood still, and a list of exactly its blocks. Otherwise a container that has just
/// been moved seems to have held nothing.
fn doubt_nothing(answers: &mut Answers) {
    for (_, answer) in answers {
        if answer.as_ref().is_ok_and(|held_by| held_by.kind == HolderKind::Nothing) {
            *answer = Err(Unnamed::WasMoving);
        }
    }
}

impl Holders {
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
        for (index, origin) in snapshot.origins.iter().enumerate() {
            let searches = self.searches.get(&origin.image).copied().unwrap_or(0);
            let is_open = |site: &Site| match (moment, &site.held_by) {
                (Moment::Last, _) => is_open_at_last(site),
                (_, Some(known)) => (known.kind >= HolderKind::Stack || !known.is_of_most()) && searches < MAX_TRIES,
                (_, None) => moment == Moment::TimeUp || site.unnamed.is_none() || searches < MAX_TRIES,
            };
            let wanted = open_sites((&snapshot.recording, &judgement.plumbing), leaks_of(judgement, index), is_open);
            // A program that is stopped at its time limit has no last collection.
            let mut garbage = garbage_sites(&snapshot.recording, index);
            garbage.retain(|site| moment != Moment::Running && !wanted.contains(site));
            if wanted.is_empty() && garbage.is_empty() || is_too_late() {
                continue;
            }
            let candidate =
                Candidate { snapshot, judgement, index, has_failed: self.failures.contains_key(&origin.image) };
            let Some(reach) = self.schedule.reach(candidate, moment) else { continue };
            self.searches.insert(origin.image, searches + u32::from(reach == Reach::Everything));
            let search =
                Search { snapshot, judgement, index, wanted: &wanted, garbage: &garbage, moment, reach, is_too_late };
            let result = self.search_running(&search, searches == 0, || census(origin.image));
            self.keep(snapshot, index, result);
        }
    }

    fn search_running(
        &mut self,
        search: &Search,
        is_first: bool,
        mut census: impl FnMut() -> Option<Result<Census, TooMany>>,
    ) -> Result<Answers, Failure> {
        let mut once = |schedule: &mut Schedule| match census() {
            Some(Ok(census)) => schedule.timed(|| search.run(census.pid, census)),
            Some(Err(TooMany)) => Err(Failure::Lasting(too_many_objects())),
            None => Err(Failure::Passing),
        };
        let mut found = once(&mut self.schedule)?;
        if search.moment == Moment::Last {
            return Ok(found);
        }
        // A container that moves in the middle of a search seems to have been lost, so that takes two.
        let is_lost =
            |answer: &Result<HeldBy, _>| answer.as_ref().is_ok_and(|held_by| held_by.kind >= HolderKind::Cycle);
        let unsure = found.extract_if(.., |(_, answer)| is_first && is_lost(answer)).count();
        if unsure > 0 && (search.moment == Moment::TimeUp || self.schedule.has_time(search.snapshot)) {
            found.extend(once(&mut self.schedule)?);
        }
        doubt_nothing(&mut found);
        Ok(found)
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
        let (process, origin) = (&snapshot.recording.processes[0], &snapshot.origins[0]);
        let leaking = leaks_of(judgement, 0).flat_map(|leak| &leak.sites);
        let mut wanted: Vec<SiteId> =
            leaking.chain(judgement.suspects.first().into_iter().flatten()).copied().collect();
        // A driver knows of all its objects, and a pool of all its blocks.
        let is_memory = |resource| matches!(resource, Resource::Heap | Resource::Mmap | Resource::FileMapping);
        wanted.retain(|&site| is_memory(process.sites[site as usize].resource));
        let Some(memory) = (!wanted.is_empty()).then(|| Memory::open(copy).ok()).flatten() else { return false };

        let for_leak = if leaks_of(judgement, 0).next().is_some() { BYTES_READ_FOR_A_LEAK } else { 0 };
        let allowed = FIRST_BYTES_READ + for_leak + (BYTES_READ_A_SECOND * snapshot.recording.run.seconds) as u64;
        let (cost, spent) = (unreferenced::cost(snapshot, &memory), if process.is_root { 0 } else { self.bytes_read });
        if spent + cost > allowed || cost > MOST_BYTES_READ {
            return false;
        }
        self.bytes_read += if process.is_root { 0 } else { cost };
        let found = unreferenced::count(snapshot, &wanted, census, &memory).unwrap_or_default();
        let by_identity = found.iter().map(|(&site, &dropped)| (origin.identities[site as usize], dropped));
        self.dropped.insert(origin.image, by_identity.collect());
        found.values().any(|&dropped| dropped != Dropped::default())
    }

    /// Searches the `copy` that the only process of a snapshot left as it began to end, if it has leaks.
    pub fn search_copy(
        &mut self,
        snapshot: &Snapshot,
        judgement: &Judgement,
        (copy, is_consistent): (Option<u32>, bool),
        census: impl FnOnce() -> Option<Census>,
    ) {
        let leaks: Vec<&Finding> = leaks_of(judgement, 0).filter(|leak| !self.settled.contains(&leak.id)).collect();
        let wanted = open_sites((&snapshot.recording, &judgement.plumbing), leaks.iter().copied(), is_open_at_last);
        if wanted.is_empty() {
            return;
        }
        let search = Search {
            snapshot,
            judgement,
            index: 0,
            wanted: &wanted,
            moment: Moment::Last,
            reach: Reach::Everything,
            garbage: &[],
            is_too_late: &|| false,
        };
        let is_little = are_little(leaks.iter().copied());
        let mut result = match copy {
            _ if is_little && !snapshot.recording.processes[0].is_root && !self.schedule.has_time(snapshot) => {
                Err(Failure::Lasting("it is small, and there was no time to search every process that ended".into()))
            }
            Some(pid) => {
                census().ok_or(Failure::Passing).and_then(|census| self.schedule.timed(|| search.run(pid, census)))
            }
            None => Err(Failure::Lasting("the system refused the copy that is searched as a process ends".into())),
        };
        result.iter_mut().filter(|_| !is_consistent).for_each(doubt_nothing);
        let is_found =
            |leak: &&Finding| result.iter().flatten().any(|(site, answer)| answer.is_ok() && leak.sites.contains(site));
        self.settled.extend(leaks.into_iter().filter(is_found).map(|leak| leak.id.clone()));
        self.keep(snapshot, 0, result);
    }

    /// Looks for the cycles that keep much garbage, in the copy of the only process of a snapshot.
    pub fn search_garbage(&mut self, snapshot: &Snapshot, judgement: &Judgement, copy: Option<(u32, Census)>) {
        let (garbage, Some((pid, census))) = (garbage_sites(&snapshot.recording, 0), copy) else { return };
        if !garbage.is_empty() && (snapshot.recording.processes[0].is_root || self.schedule.has_time(snapshot)) {
            let search = Search {
                snapshot,
                judgement,
                index: 0,
                wanted: &[],
                moment: Moment::Last,
                reach: Reach::Everything,
                garbage: &garbage,
                is_too_late: &|| false,
            };
            let found = self.schedule.timed(|| search.run(pid, census)).unwrap_or_default();
            // A cycle of real references takes the place of whatever was found before.
            let origin = &snapshot.origins[0];
            for &(site, _) in found.iter().filter(|(_, answer)| answer.is_ok()) {
                self.found.entry(origin.image).or_default().remove(&origin.identities[site as usize]);
            }
            self.keep(snapshot, 0, Ok(found));
        }
    }

    fn keep(&mut self, snapshot: &Snapshot, index: usize, result: Result<Answers, Failure>) {
        let origin = &snapshot.origins[index];
        let found = match result {
            Ok(found) => found,
            Err(Failure::Lasting(why)) => {
                self.failures.insert(origin.image, why);
                return;
            }
            Err(Failure::Passing) => return,
        };
        for (site, mut new) in found {
            for id in new.iter_mut().flat_map(|held_by| &mut held_by.path).flat_map(|step| &mut step.stack) {
                let next = self.frames.len() as FrameId;
                *id = *self.frames.entry(snapshot.recording.frames[*id as usize].clone()).or_insert(next);
            }
            // What a thread held while the loop ran says more than that it was lost afterwards.
            let (known, identity) = (self.found.entry(origin.image).or_default(), origin.identities[site as usize]);
            let worth = |answer: &Result<HeldBy, Unnamed>| answer.as_ref().map(|held_by| held_by.kind).map_err(|_| ());
            if known.get(&identity).is_none_or(|old| worth(&new) <= worth(old)) {
                known.insert(identity, new);
            }
        }
    }

    /// Writes what is known into a snapshot. That adds the frames which only the holders have.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        let Snapshot { recording: Recording { processes, frames, .. }, origins } = snapshot;
        let mut ids: FxHashMap<FrameId, FrameId> = FxHashMap::default();
        if !self.frames.is_empty() {
            ids.extend(frames.iter().zip(0..).filter_map(|(frame, id)| Some((*self.frames.get(frame)?, id))));
        }
        for (frame, &own) in &self.frames {
            ids.entry(own).or_insert_with(|| {
                frames.push(frame.clone());
                frames.len() as FrameId - 1
            });
        }
        for (process, origin) in processes.iter_mut().zip(origins) {
            let is_unread = process.python.as_ref().is_some_and(|python| !python.frames);
            let unread = is_unread.then(|| "the objects of this version of Python can't be read".to_owned());
            process.not_searched = unread.or(self.failures.get(&origin.image).cloned()).or(process.not_searched.take());
            for (&identity, dropped) in self.dropped.get(&origin.image).into_iter().flatten() {
                let Some(site) = origin.id(identity).map(|id| &mut process.sites[id as usize]) else { continue };
                // Whoever freed them later had a pointer that was not found.
                site.unreferenced = Some(dropped.unreferenced.min(site.left()));
                site.garbage = site.garbage.max(dropped.in_free_lists);
            }
            for (&identity, answer) in self.found.get(&origin.image).into_iter().flatten() {
                let Some(id) = origin.id(identity) else { continue };
                let site = &mut process.sites[id as usize];
                site.unnamed = answer.as_ref().err().copied();
                let Ok(mut held_by) = answer.clone() else { continue };
                held_by.path.iter_mut().flat_map(|step| &mut step.stack).for_each(|id| *id = ids[id]);
                // Whoever freed them later had a pointer that the search missed.
                let was_freed = site.left().objects < site.peak.objects / 2;
                // The search did not know all of such an interpreter's objects, but the count read all memory.
                let is_unproven =
                    is_unread && site.unreferenced.is_none_or(|lost| lost.objects <= site.left().objects / 2);
                let is_refuted = held_by.kind == HolderKind::Nothing && (was_freed || is_unproven);
                site.held_by = (!is_refuted).then_some(held_by);
            }
        }
    }
}
