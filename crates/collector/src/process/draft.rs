//! Copies of a process's tables, for those who work on them elsewhere.

use super::{Process, Seen, SiteState};
use crate::census::Census;
use crate::stacks::StackId;
use leakline_recording::{self as recording, OutOfMemory, Resource};

/// A site that has made fewer objects than this has not shown a leak.
const FEWEST_HITS: u64 = 4;

/// All of a process that goes into a recording, before its stacks are resolved.
#[derive(Clone)]
pub struct ProcessDraft {
    pub image: u32,
    /// The parts that have no stacks.
    pub facts: recording::Process,
    pub misuses: Vec<Seen>,
    pub turns: Vec<((Resource, [StackId; 2]), u64)>,
    pub out_of_memory: Option<(StackId, OutOfMemory)>,
    pub sites: Vec<SiteState>,
}

impl ProcessDraft {
    /// Ranks the processes when there are too many to keep.
    pub fn importance(&self) -> (bool, u64) {
        (!self.facts.gaps.is_empty() || !self.misuses.is_empty() || self.out_of_memory.is_some(), self.facts.events)
    }
}

impl Process {
    pub fn draft(&self) -> ProcessDraft {
        self.draft_with(self.sites.iter().map(|(_, site)| site.clone()).collect())
    }

    pub fn into_draft(mut self, outlived: bool) -> ProcessDraft {
        if self.python.as_ref().is_none_or(|python| python.ended.is_none()) {
            self.cuda.measure(self.image.pid, &mut self.devices, &self.objects, &self.sites);
        }
        let sites = self.sites.take_states();
        let mut draft = self.draft_with(sites);
        draft.facts.outlived = outlived;
        draft
    }

    fn draft_with(&self, mut sites: Vec<SiteState>) -> ProcessDraft {
        self.objects.close_ledgers(&mut sites);
        let facts = recording::Process {
            pid: self.image.pid,
            executable: self.executable.clone(),
            events: self.sites.time(),
            gaps: self.gaps.clone(),
            timeline: self.timeline.samples.clone(),
            devices: self.devices.clone(),
            workers: self.workers.quarters(),
            python: self.python.clone(),
            limited: self.limited,
            ..recording::Process::default()
        };
        ProcessDraft {
            image: self.image.number,
            facts,
            misuses: self.objects.misuses.seen.clone(),
            turns: self.sharing.turns.iter().map(|(&key, &turns)| (key, turns)).collect(),
            out_of_memory: self.out_of_memory.clone(),
            sites,
        }
    }

    /// Whether any site holds enough to be worth a verdict: several objects, or one that has kept growing.
    pub fn may_leak(&self) -> bool {
        self.sites.iter().any(|(_, SiteState { series, .. })| {
            series.hits() >= FEWEST_HITS && (series.live().objects >= FEWEST_HITS || series.has_only_grown())
        })
    }

    /// Nothing if it has more than `most` objects.
    pub fn census(&self, most: u64) -> Option<Census> {
        let count = self.sites.iter().map(|(_, site)| site.series.live().objects).fold(0, u64::saturating_add);
        (count <= most).then(|| Census {
            pid: self.image.pid,
            blocks: self.blocks.all(count as usize),
            mappings: self.mappings.all().collect(),
            handles: self.objects.all().chain(self.cuda.all()).chain(self.pools.all()).collect(),
            threads: self.threads.values().copied().collect(),
            allocators: self.allocators.clone(),
            python_modules: self.python_modules,
            is_partial: false,
        })
    }
}
