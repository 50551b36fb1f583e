//! Copies of a process's tables, for those who work on them elsewhere.

use super::devices::Failure;
use super::{Identity, Peak, Process, Seen, SiteState};
use crate::census::Census;
use crate::folding::{Folds, choice};
use crate::stacks::{StackId, Stacks};
use leakline_recording::{self as recording, Resource, SiteId, Triage};
use rustc_hash::{FxHashMap, FxHashSet};

/// A draft has this many sites for each fold.
const SITES_FOR_A_FOLD: usize = 4;

/// All of a process that goes into a recording, before its stacks are resolved.
#[derive(Clone)]
pub struct ProcessDraft {
    pub image: u32,
    /// The parts that have no stacks.
    pub facts: recording::Process,
    pub misuses: Vec<Seen>,
    pub turns: Vec<((Resource, [StackId; 2]), u64)>,
    pub out_of_memory: Option<Failure>,
    pub peak: Peak,
    pub uses_device: bool,
    /// [`Process::grown_bytes`], if it has ended.
    pub grown_bytes: Option<u64>,
    pub stacks: Stacks,
    /// In the order of their ids.
    pub sites: Vec<(SiteId, SiteState)>,
    pub folds: Folds,
    /// The curves of resident bytes, for the sites that have one.
    pub resident: FxHashMap<Identity, Vec<(u64, u64)>>,
}

/// Copies the sites that there is `room` for, and adds the other heap sites to the folds.
fn fit<'a>(
    sites: impl Iterator<Item = (SiteId, &'a SiteState)> + Clone,
    folds: &mut Folds,
    room: usize,
    exact_stacks: bool,
) -> Vec<(SiteId, SiteState)> {
    let (fragments, whole): (Vec<_>, Vec<_>) =
        sites.clone().filter(|(_, site)| site.may_be_folded(exact_stacks)).partition(|(_, site)| site.is_fragment());
    let surplus = choice::surplus(whole.into_iter(), room);
    let folded: FxHashSet<SiteId> = fragments.into_iter().map(|(id, _)| id).chain(surplus).collect();
    let mut kept = Vec::new();
    for (id, site) in sites {
        if folded.contains(&id) {
            folds.absorb(site);
        } else {
            kept.push((id, site.clone()));
        }
    }
    folds.shrink_to(room / SITES_FOR_A_FOLD);
    kept
}

impl ProcessDraft {
    /// Ranks the processes when there are too many to keep. One that grew comes before one that was only busy.
    pub fn importance(&self) -> impl Ord + use<> {
        let has_trouble = !self.facts.gaps.is_empty()
            || !self.facts.unknown_functions.is_empty()
            || !self.misuses.is_empty()
            || self.out_of_memory.is_some();
        (self.facts.outlived, has_trouble, self.grown_bytes, self.uses_device, self.facts.events)
    }

    /// Leaves about so many heap sites.
    pub fn shrink_to(&mut self, room: usize, exact_stacks: bool) {
        self.sites = fit(self.sites.iter().map(|(id, site)| (*id, site)), &mut self.folds, room, exact_stacks);
    }
}

impl Process {
    /// Its tables, with about `room` heap sites.
    pub fn draft(&self, room: usize) -> ProcessDraft {
        let mut folds = self.sites.folds.clone();
        let mut sites = fit(self.sites.of_the_program(), &mut folds, room, self.exact_stacks);
        let mut ledgers = self.devices.objects.open_ledgers();
        let mut names = self.devices.objects.names_left();
        for (id, site) in &mut sites {
            names.remove(id).into_iter().for_each(|names| site.names = names);
            ledgers.remove(id).into_iter().for_each(|ledger| site.ledger = ledger);
        }
        let facts = recording::Process {
            pid: self.image.pid,
            executable: self.executable.clone(),
            forked_from: self.forked_from.map(|parent| parent.pid),
            exit_began: self.exit_began,
            events: self.sites.time(),
            gaps: self.gaps.clone(),
            unknown_functions: self.unknown_functions.clone(),
            hooked_pools: self.uses_device().then(|| self.hooked_pools.clone()),
            timeline: self.timeline.samples.clone(),
            devices: self.devices.list.clone(),
            busy_threads: self.workers.listed(),
            python: self.python.clone().map(|python| recording::Python {
                // The allocators are wrapped only once the interpreter lets the agent have the GIL.
                arenas: python.arenas
                    && (self.older.is_none() || self.python_roots.is_some() || self.forked_from.is_some()),
                ..python
            }),
            older: self.older.as_ref().map(|older| older.draft()),
            limited: self.limited,
            not_searched: self.not_searched.clone(),
            ..recording::Process::default()
        };
        ProcessDraft {
            image: self.image.number,
            facts,
            misuses: self.devices.objects.misuses.seen.clone(),
            turns: self.devices.sharing.turns.iter().map(|(&key, &turns)| (key, turns)).collect(),
            out_of_memory: self.devices.failure.clone(),
            peak: self.sites.device_peak(),
            uses_device: self.uses_device(),
            grown_bytes: None,
            stacks: self.sites.stacks.clone(),
            sites,
            folds,
            resident: self.timeline.curves(),
        }
    }

    /// The draft of a process that has ended, or has `outlived` the run.
    pub fn last_draft(&mut self, room: usize, outlived: bool, triage: &dyn Triage) -> ProcessDraft {
        if self.python.as_ref().is_none_or(|python| python.ended.is_none()) {
            self.devices.measure(self.image.pid, &self.sites);
        }
        let mut draft = self.draft(room);
        (draft.facts.outlived, draft.grown_bytes) = (outlived, self.grown_bytes(triage));
        draft
    }

    pub fn uses_device(&self) -> bool {
        !self.devices.list.is_empty()
    }

    /// Whether it waits for an answer before Python's last collection, and has not begun to end.
    pub fn is_before_collection(&self) -> bool {
        self.exit_began.is_none() && self.python.is_some()
    }

    /// About how many objects a census would have.
    pub fn live_objects(&self) -> usize {
        self.blocks.count()
    }

    /// Whether it runs Python, whose holders can be found without a list of all blocks.
    pub fn has_python(&self) -> bool {
        self.python.as_ref().is_some_and(|python| python.frames)
    }

    pub fn census(&self) -> Census {
        let is_thinned = self.live_objects() > Census::MAX_OBJECTS;
        Census {
            pid: self.image.pid,
            forked_from: self.forked_from.map(|parent| parent.number),
            sites: self.sites.names(),
            blocks: if is_thinned { self.blocks.thinned() } else { self.blocks.all() },
            mappings: self.mappings.all().collect(),
            handles: self.devices.all().chain(self.pools.all()).collect(),
            numbered: self.devices.objects.numbered(),
            threads: self.threads.values().copied().collect(),
            allocators: self.allocators.clone(),
            python_roots: self.python_roots,
            is_thinned,
            has_older_blocks: self.older.is_some(),
            ..Census::default()
        }
    }

    /// The census of a process that waits to make its copy.
    pub fn census_for_copy(&self) -> Census {
        // A fork has blocks that were not seen being made, and so has a process that was attached to. In a storm the
        // latest ones have not been sent.
        let knows_all_blocks = self.forked_from.is_none() && self.older.is_none() && !self.is_in_storm();
        let arenas = if knows_all_blocks { self.blocks.extent.arenas() } else { Vec::new() };
        Census { arenas, ..self.census() }
    }

    /// Whether its copy has exactly the blocks that it had at this `time`. Other threads may have gone on meanwhile.
    pub fn was_copied_at(&self, time: u64) -> bool {
        self.copied_at == Some(time) && self.gaps.is_empty()
    }
}
