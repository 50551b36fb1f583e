//! What drivers and pools keep about every object, leaked or not. It is no answer to what holds a leak.

use crate::blame::Marks;
use crate::{Names, View};
use leakline_model::Trait;
use leakline_recording::{FrameKind, Recording};

/// The parts of one process that belong to a driver or a framework's pool.
pub struct Bookkeeping {
    /// By site.
    pub sites: Vec<bool>,
    /// By module.
    pub modules: Vec<bool>,
}

/// `plumbing` is that of the recording's judgement.
pub fn bookkeeping(recording: &Recording, plumbing: &[bool], process: usize) -> Bookkeeping {
    let marks = Marks::new(recording, Names::built_in(), plumbing);
    let view = View::new(recording, &marks, process);
    let mut modules: Vec<bool> =
        recording.modules.iter().map(|module| view.names.go_betweens.has(module.name())).collect();
    for (id, site) in view.sites() {
        let is_pooled = site.resource.has(Trait::Pooled);
        let pool = site.stack.first().filter(|&&frame| is_pooled && view.stacks.frame(frame).kind != FrameKind::Python);
        let inside = &site.stack[..if view.blame(id).in_driver { view.blame(id).own } else { 0 }];
        let drivers = inside.iter().filter(|&&frame| !view.stacks.is_plumbing(frame));
        for module in drivers
            .chain(pool)
            .filter(|&&frame| !view.stacks.is_in_program(frame))
            .filter_map(|&frame| view.stacks.frame(frame).module)
        {
            modules[module as usize] = true;
        }
    }
    Bookkeeping {
        sites: view.sites().map(|(id, site)| site.resource.is_host() && view.blame(id).in_driver).collect(),
        modules,
    }
}
