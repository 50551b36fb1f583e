//! One process, as the pictures need it.

use leakline_recording::{FrameId, Process, Recording, Resource, Site, SiteId};
use leakline_verdict::{Judgement, MIN_PASSES, Maker, makers};

/// A mapping of up to twice this size is drawn whether it was touched or not.
const FEW_BYTES: u64 = 4 << 20;

/// A process, with the maker of each of its sites.
pub(super) struct View<'a> {
    pub index: usize,
    pub process: &'a Process,
    makers: Vec<Maker>,
    /// For each site, the answer of [`View::is_address_space`].
    is_address_space: Vec<bool>,
}

impl<'a> View<'a> {
    pub fn new(recording: &'a Recording, judgement: &Judgement, index: usize) -> View<'a> {
        let process = &recording.processes[index];
        let looks = || process.timeline.iter().filter_map(|sample| sample.memory);
        let resident = looks().map(|memory| memory.total()).max();
        let of_mappings = looks().map(|memory| memory.mappings).max();
        // What comes and goes may have been resident only between two looks.
        let is_untouched = |site: &Site| {
            resident.is_some_and(|most| site.peak.bytes > most)
                || site.hits() < MIN_PASSES && of_mappings.is_some_and(|most| site.peak.bytes / 2 > most.max(FEW_BYTES))
        };
        let is_drivers = |&frame: &FrameId| {
            let module = recording.frames[frame as usize].module.map(|module| &recording.modules[module as usize]);
            module.is_some_and(|module| judgement.names.apis.iter().any(|api| api.drivers.has(module.name())))
        };
        let is_address_space =
            |site: &Site| site.resource == Resource::Mmap && (is_untouched(site) || site.stack.iter().any(is_drivers));
        let is_address_space = process.sites.iter().map(is_address_space).collect();
        View { index, process, makers: makers(recording, judgement, index), is_address_space }
    }

    pub fn sites(&self) -> impl Iterator<Item = (SiteId, &'a Site)> + use<'a> {
        (0..).zip(&self.process.sites)
    }

    pub fn site(&self, id: SiteId) -> &'a Site {
        &self.process.sites[id as usize]
    }

    pub fn maker(&self, id: SiteId) -> &Maker {
        &self.makers[id as usize]
    }

    /// Whether a site's mappings are address space and not memory: those of a driver, which may reserve gigabytes,
    /// and any of which the process never had much resident.
    pub fn is_address_space(&self, id: SiteId) -> bool {
        self.is_address_space[id as usize]
    }
}
