//! Objects that keep others alive for as long as those are attached, as a framebuffer does its textures.

use super::{ObjectId, Objects};
use crate::process::sites::Sites;
use leakline_wire::Handle;

/// More slots than any object has.
const MAX_SLOTS: usize = 1024;

impl Objects {
    /// Puts `target` into one of the holder's slots, in place of what was there. [`Handle::NONE`] empties the slot.
    pub fn attach(&mut self, holder: Handle, slot: u64, target: Handle, sites: &mut Sites) {
        let Some(&holder) = self.ids.get(&holder) else { return };
        // What keeps nothing alive itself can be part of no cycle.
        let can_be_kept = |id: &ObjectId| *id != holder && self.table[id.0].attached().next().is_none();
        let target = self.ids.get(&target).copied().filter(can_be_kept);
        let holder_site = self.table[holder.0].origin;
        let slots = &mut self.table[holder.0].extras.get_or_insert_default().attached;
        let replaced = slots.remove(&slot);
        if let Some(target) = target.filter(|_| slots.len() < MAX_SLOTS) {
            slots.insert(slot, target);
            self.table[target.0].add_child(holder_site);
        }
        if let Some(replaced) = replaced {
            self.table[replaced.0].remove_child(holder_site);
            self.settle(replaced, sites);
        }
    }

    /// Takes `target` out of all the holder's slots.
    pub fn detach(&mut self, holder: Handle, target: Handle, sites: &mut Sites) {
        let (Some(id), Some(&target)) = (self.ids.get(&holder), self.ids.get(&target)) else { return };
        let slots = self.table[id.0].extras.iter().flat_map(|extras| &extras.attached);
        let filled: Vec<u64> = slots.filter(|&(_, &attached)| attached == target).map(|(&slot, _)| slot).collect();
        for slot in filled {
            self.attach(holder, slot, Handle::NONE, sites);
        }
    }
}
