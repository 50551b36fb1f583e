//! Finds what keeps leaked objects alive, by reading a process's [`memory`] from outside. It can't change the process.
//!
//! Every word that points into a live block, or equals a live handle, is an edge of the [`graph`]. [`paths`] walks
//! that from the [`roots`], and [`describe`] names the path that most of a sample shares. Only names from the
//! program's code come out: those of variables, attributes and types.

mod allocators;
mod describe;
mod graph;
mod memory;
mod modules;
mod paths;
mod python;
mod roots;
mod search;

use leakline_collector::{Census, Snapshot, TooMany};
use leakline_recording::{HeldBy, HolderKind, SiteId};
use leakline_verdict::{Class, Judgement};
use rustc_hash::FxHashMap;

/// A process with more live objects than this is not searched.
const MAX_OBJECTS: u64 = 4_000_000;
/// How many leaks of a process are looked into, and how many sites of each.
const MAX_LEAKS: usize = 32;
const MAX_SITES: usize = 8;
/// A running process is searched this often for a better holder than a stack, or than none.
const MAX_TRIES: u32 = 3;

/// What has been found so far in one run.
#[derive(Default)]
pub struct Holders {
    /// By image, and by site as the collector numbers it.
    found: FxHashMap<(u32, SiteId), HeldBy>,
    /// By image: how often it has been searched.
    searches: FxHashMap<u32, u32>,
    /// By image: why the last search failed.
    failures: FxHashMap<u32, String>,
}

/// When a search is made.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// While the program runs, and may be moving the very pointers that are looked for.
    Running,
    /// While it waits to end, so that a doubtful holder is worth another look.
    Last,
}

impl Holders {
    /// Searches the processes that have leaks with no known holder. `census` lists an image's objects, up to a number.
    pub fn search(
        &mut self,
        snapshot: &Snapshot,
        judgement: &Judgement,
        moment: Moment,
        mut census: impl FnMut(u32, u64) -> Option<Result<Census, TooMany>>,
    ) {
        for (index, origin) in snapshot.origins.iter().enumerate() {
            let process = &snapshot.recording.processes[index];
            let searches = self.searches.entry(origin.image).or_default();
            let tries_again = moment == Moment::Last || *searches < MAX_TRIES;
            let is_open = |id: &SiteId| match &process.sites[*id as usize].held_by {
                Some(known) => tries_again && known.kind >= HolderKind::Stack,
                None => process.sites[*id as usize].left().objects > 0,
            };
            let leaks = judgement.findings.iter().filter(|found| found.class == Class::Leak && found.process == index);
            let wanted = leaks.take(MAX_LEAKS).flat_map(|leak| leak.sites.iter().take(MAX_SITES)).copied();
            let wanted: Vec<SiteId> = wanted.filter(is_open).collect();
            if wanted.is_empty() || moment == Moment::Running && self.failures.contains_key(&origin.image) {
                continue;
            }
            *searches += 1;
            let mut once = || match census(origin.image, MAX_OBJECTS) {
                Some(Ok(census)) => search::search(snapshot, &judgement.plumbing, index, census, &wanted),
                Some(Err(TooMany)) => Err(format!("it has more than {} million live blocks", MAX_OBJECTS / 1_000_000)),
                None => Ok(Vec::new()),
            };
            let result = once().and_then(|mut found| {
                // A container that moves in the middle of a search seems to have held nothing.
                let unsure =
                    found.extract_if(.., |(_, held_by)| moment == Moment::Running && held_by.kind >= HolderKind::Cycle);
                if unsure.count() > 0 {
                    found.extend(once()?);
                }
                Ok(found)
            });
            match result {
                Ok(found) => {
                    found.into_iter().for_each(|(site, held_by)| self.keep_better((origin.image, site), held_by))
                }
                Err(why) => _ = self.failures.insert(origin.image, why),
            }
        }
    }

    /// What a thread held while the loop ran says more than that it was lost afterwards.
    fn keep_better(&mut self, key: (u32, SiteId), new: HeldBy) {
        if self.found.get(&key).is_none_or(|old| new.kind <= old.kind) {
            self.found.insert(key, new);
        }
    }

    /// Writes what is known into a snapshot.
    pub fn apply(&self, snapshot: &mut Snapshot) {
        for (process, origin) in snapshot.recording.processes.iter_mut().zip(&snapshot.origins) {
            process.not_searched = self.failures.get(&origin.image).cloned();
            for (&(_, site), held_by) in self.found.iter().filter(|((image, _), _)| *image == origin.image) {
                let Some(&id) = origin.sites.get(site as usize) else { continue };
                let site = &mut process.sites[id as usize];
                // Whoever freed them later had a pointer that the search missed.
                let is_refuted = held_by.kind == HolderKind::Nothing && site.left().objects < site.peak.objects / 2;
                site.held_by = (!is_refuted).then(|| held_by.clone());
            }
        }
    }
}
