//! Finds the same code in two runs. Lines and addresses move with every edit, so only functions count.

use super::Side;
use leakline_model::symbol_names::across_builds;
use leakline_recording::{Resource, Site, SiteId};

/// A resource, and the functions under which it is made, innermost first.
pub type Place<'a> = (Resource, Vec<&'a str>);

impl<'a> Side<'a> {
    pub(super) fn place(self, site: &Site) -> Place<'a> {
        let functions = site.stack.iter().filter_map(|&id| self.recording.frames[id as usize].function.as_deref());
        (site.resource, functions.map(across_builds).collect())
    }

    pub(super) fn sites(self, process: usize) -> impl Iterator<Item = (SiteId, &'a Site)> {
        (0..).zip(&self.recording.processes[process].sites)
    }

    pub(super) fn site(self, process: usize, id: SiteId) -> &'a Site {
        &self.recording.processes[process].sites[id as usize]
    }
}
