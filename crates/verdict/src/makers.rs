//! Whose code made each site's objects, for those who add sites up by owner.

use crate::blame::Marks;
use crate::{Judgement, Owner, View};
use leakline_recording::{FrameId, Recording, Site, SiteId};

/// Who made a site's objects.
#[derive(Clone, Debug)]
pub struct Maker {
    /// Whose code it is.
    pub owner: Owner,
    /// It was made inside a driver.
    pub in_driver: bool,
    /// The stack has a frame of the owner's that is not plumbing. If not, the owner is only the nearest name.
    pub is_in_stack: bool,
}

/// The maker of each site of one process.
pub fn makers(recording: &Recording, judgement: &Judgement, process: usize) -> Vec<Maker> {
    let marks = Marks::new(recording, &judgement.names, &judgement.plumbing);
    let view = View::new(recording, &marks, process);
    let maker = |(id, site): (SiteId, &Site)| {
        let owner = view.stacks.owner(view.blame(id));
        let is_owners =
            |&frame: &FrameId| !view.stacks.is_plumbing(frame) && view.stacks.owner_name(frame) == Some(&owner.module);
        Maker { is_in_stack: site.stack.iter().any(is_owners), in_driver: view.blame(id).in_driver, owner }
    };
    view.sites().map(maker).collect()
}
