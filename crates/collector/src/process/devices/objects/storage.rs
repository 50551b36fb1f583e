//! Objects that get their bytes after they are made: by being given storage, or by being bound to memory.

use super::{ObjectId, Objects};
use crate::process::sites::{Place, Sites};
use leakline_model::{Amount, Role};
use leakline_wire::{Handle, WHOLE};

/// An object has no more parts than a cube map has faces and levels.
const MAX_PARTS: usize = 256;

impl Objects {
    /// Gives one part of an object so many bytes, or with [`WHOLE`], all of it.
    ///
    /// The call that first gives an object bytes is to it what `malloc` is to a block, and one that replaces them is
    /// like `realloc`. So the object is counted at that call. A further part only adds to it where it is.
    pub fn set_storage(&mut self, handle: Handle, (part, bytes): (u64, u64), place: Place, sites: &mut Sites) {
        let Some(object) = self.find(handle).filter(|object| object.references > 0) else { return };
        let (Some(booking), old_bytes) = (object.booking, object.bytes) else { return };
        let parts = &mut object.extras.get_or_insert_default().parts;
        let is_further_part = old_bytes > 0 && !parts.is_empty() && part != WHOLE && !parts.contains_key(&part);
        if part == WHOLE {
            parts.clear();
        } else if is_further_part && parts.len() >= MAX_PARTS {
            return;
        }
        parts.insert(part, bytes);
        object.bytes = parts.values().copied().fold(0, u64::saturating_add);
        if is_further_part {
            sites.enlarge_object(booking, object.bytes - old_bytes);
        } else if object.bytes != old_bytes {
            // What an object keeps alive is counted by the object's site, which must then stay the same.
            if object.kept().next().is_none() {
                let container = sites[object.origin].binding.as_ref().and_then(|binding| binding.memory);
                object.origin = sites.find(place, sites[object.origin].traits.resource);
                if let Some(container) = container {
                    sites[object.origin].binding.get_or_insert_default().memory.get_or_insert(container);
                }
            }
            object.booking = Some(sites.replace_object((booking, old_bytes), object.origin, object.bytes));
        }
    }

    /// Notes that an object lies in some memory. Only an allocator puts objects anywhere but at the start.
    pub fn bind(&mut self, handle: Handle, memory: Handle, offset: u64, sites: &mut Sites) {
        let (Some(&id), Some(&memory_id)) = (self.ids.get(&handle), self.ids.get(&memory)) else { return };
        let (memory_site, memory_birth) = (self.table[memory_id.0].origin, self.table[memory_id.0].born);
        if offset > 0 {
            sites.make_capacity(memory_site);
        }
        sites.bind(self.table[id.0].origin, memory_site);
        self.table[id.0].extras.get_or_insert_default().lies_in.push((memory, memory_birth));
        self.count_as_empty(memory_id, false, sites);
        self.table[memory_id.0].extras.get_or_insert_default().bound += 1;
    }

    /// Undoes what [`Objects::bind`] did for an object that is ending. Its memory may have ended before it.
    pub(super) fn unbind(&mut self, id: ObjectId, sites: &mut Sites) {
        self.count_as_empty(id, false, sites);
        let lies_in = self.table[id.0].extras.as_mut().map(|extras| std::mem::take(&mut extras.lies_in));
        for (memory, birth) in lies_in.into_iter().flatten() {
            let Some(&memory) = self.ids.get(&memory).filter(|id| self.table[id.0].born == birth) else { continue };
            self.table[memory.0].extras.get_or_insert_default().bound -= 1;
            self.count_as_empty(memory, true, sites);
        }
    }

    /// If the object is memory in which nothing is bound, adds it to its site's count of those or takes it out.
    pub(super) fn count_as_empty(&self, id: ObjectId, is_counted: bool, sites: &mut Sites) {
        let object = &self.table[id.0];
        let site = &mut sites[object.origin];
        if site.traits.resource.role() == Role::Capacity && object.extras.as_ref().is_none_or(|all| all.bound == 0) {
            let (empty, own) = (&mut site.binding.get_or_insert_default().empty, Amount::one(object.bytes));
            *empty = if is_counted { *empty + own } else { *empty - own };
        }
    }
}
