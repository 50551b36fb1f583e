//! Where device objects lie: on which device, at which addresses, and in which scope.
//!
//! A scope is whatever takes its objects with it when it ends, as a context does.

use super::objects::Objects;
use crate::process::sites::Sites;
use crate::stacks::StackId;
use leakline_model::Trait;
use leakline_recording::SiteId;
use leakline_wire::Handle;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::Range;

/// Device addresses that an allocation or a mapping covers.
struct Span {
    end: u64,
    handle: Handle,
    /// The site of the memory behind them.
    site: SiteId,
}

/// Where one object lies.
#[derive(Clone, Copy)]
pub struct Position {
    /// The agent's key for the scope that it ends with, or 0. If the scope is an object, that is its handle's word.
    pub scope: u64,
    /// The API's number for its device.
    pub device: Option<u32>,
}

#[derive(Default)]
pub struct Placement {
    members: FxHashMap<u64, FxHashSet<Handle>>,
    positions: FxHashMap<Handle, Position>,
    /// For the scopes that are pools, how many objects each was made for.
    pub rooms: FxHashMap<u64, u64>,
    /// By their first address.
    spans: BTreeMap<u64, Span>,
}

impl Placement {
    /// Notes where a new object lies. `extent` is how many addresses it covers from its handle on.
    pub fn place(&mut self, handle: Handle, position: Position, extent: u64, objects: &Objects, sites: &mut Sites) {
        self.release(handle);
        self.positions.insert(handle, position);
        if position.scope != 0 {
            self.members.entry(position.scope).or_default().insert(handle);
        }
        let Some((origin, backing)) = objects.origins(handle) else { return };
        sites[origin].device = position.device;
        if let Some((owner, _)) = objects.origins(Handle::from_word(position.scope)) {
            let binding = sites[origin].binding.get_or_insert_default();
            binding.memory.get_or_insert(owner);
            let count = self.members.get(&position.scope).map_or(0, FxHashSet::len) as u64;
            let overrun = self.rooms.get(&position.scope).copied().filter(|&room| count > room);
            binding.overrun_room = overrun.or(binding.overrun_room);
        }
        if extent > 0 {
            let end = handle.value().saturating_add(extent);
            self.spans.insert(handle.value(), Span { end, handle, site: backing });
        }
    }

    /// The program has given an object back.
    pub fn release(&mut self, handle: Handle) {
        self.rooms.remove(&handle.word());
        let Some(&Position { scope, .. }) = self.positions.get(&handle) else { return };
        if !handle.has(Trait::KeptByMappings) {
            self.positions.remove(&handle);
        }
        if let Some(members) = self.members.get_mut(&scope) {
            members.remove(&handle);
        }
        if self.spans.get(&handle.value()).is_some_and(|span| span.handle == handle) {
            self.spans.remove(&handle.value());
        }
    }

    pub fn end_scope(&mut self, scope: u64, objects: &mut Objects, sites: &mut Sites) {
        for handle in self.members.remove(&scope).unwrap_or_default() {
            self.discard(handle, objects, sites);
        }
    }

    pub fn unmap(&mut self, address: u64, bytes: u64, objects: &mut Objects, sites: &mut Sites) {
        let unmapped = self.spans.range(address..address.saturating_add(bytes));
        let mappings: Vec<Handle> = unmapped.map(|(_, span)| span.handle).collect();
        for mapping in mappings {
            self.discard(mapping, objects, sites);
        }
    }

    /// Ends an object with no call of its own. Destructors often destroy it once more, which does no harm.
    fn discard(&mut self, handle: Handle, objects: &mut Objects, sites: &mut Sites) {
        self.release(handle);
        objects.release(handle, StackId::default(), sites);
        objects.misuses.forget(handle);
    }

    /// The sites of the memory behind some device addresses.
    pub fn sites_behind(&self, addresses: Range<u64>) -> impl Iterator<Item = SiteId> {
        let from_last = self.spans.range(..addresses.end).rev().map(|(_, span)| span);
        from_last.take_while(move |span| span.end > addresses.start).map(|span| span.site)
    }

    /// The objects on the device with this number, in any API.
    pub fn on_device(&self, number: u32) -> impl Iterator<Item = Handle> {
        let on_it = self.positions.iter().filter(move |(_, position)| position.device == Some(number));
        on_it.map(|(&handle, _)| handle)
    }
}
