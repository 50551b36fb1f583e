//! What drivers and pools keep about every object, leaked or not. It is no answer to what holds a leak.

use crate::View;
use crate::blame::Marks;
use leakline_recording::{FrameKind, Recording, Resource};

/// Starts of the names of loaders and runtimes, which stand between a program and its driver.
const GO_BETWEENS: &[&str] = &["libOpenCL", "libcudart"];

/// The parts of one process that belong to a driver or a framework's pool.
pub struct Bookkeeping {
    /// By site.
    pub sites: Vec<bool>,
    /// By module.
    pub modules: Vec<bool>,
}

/// `plumbing` is that of the recording's judgement.
pub fn bookkeeping(recording: &Recording, plumbing: &[bool], process: usize) -> Bookkeeping {
    let marks = Marks::new(recording, plumbing);
    let view = View::new(recording, &marks, process);
    let is_go_between = |name: &str| GO_BETWEENS.iter().any(|start| name.starts_with(start));
    let mut modules: Vec<bool> = recording.modules.iter().map(|module| is_go_between(module.name())).collect();
    for (id, site) in view.sites() {
        let is_pooled = site.resource == Resource::CudaMem;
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
