//! One process, as the pictures need it.

use leakline_recording::{FrameId, Process, Recording, Resource, Site, SiteId};
use leakline_verdict::{Judgement, Maker, makers};

/// A process, with the maker of each of its sites.
pub(super) struct View<'a> {
    pub index: usize,
    pub process: &'a Process,
    makers: Vec<Maker>,
    /// By site.
    is_address_space: Vec<bool>,
}

impl<'a> View<'a> {
    pub fn new(recording: &'a Recording, judgement: &Judgement, index: usize) -> View<'a> {
        let process = &recording.processes[index];
        let resident = process.timeline.iter().filter_map(|sample| Some(sample.memory?.total())).max();
        let is_cudas = |&frame: &FrameId| {
            let module = recording.frames[frame as usize].module.map(|module| &recording.modules[module as usize]);
            module.is_some_and(|module| judgement.names.cuda_drivers.has(module.name()))
        };
        let is_address_space = |site: &Site| {
            site.resource == Resource::Mmap
                && (resident.is_some_and(|most| site.peak.bytes > most) || site.stack.iter().any(is_cudas))
        };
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

    /// Whether a site's mappings are address space and not memory: those of CUDA's driver, which reserves gigabytes,
    /// and any that is larger than all that the process ever had resident.
    pub fn is_address_space(&self, id: SiteId) -> bool {
        self.is_address_space[id as usize]
    }
}
