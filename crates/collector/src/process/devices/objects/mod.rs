//! Device objects: the program's references to them, and what keeps them alive after its last.

mod attachments;
mod kernels;
mod names;
mod storage;

use crate::census::Live;
use crate::process::misuse::{Life, Misuses};
use crate::process::site::Ledger;
use crate::process::sites::{Booking, Place, Sites};
use crate::stacks::StackId;
use leakline_recording::{Keeper, MisuseKind, SiteId};
use leakline_wire::{Handle, ObjectFlags, Role, Trait};
use rustc_hash::FxHashMap;
use slab::Slab;
use std::collections::BTreeMap;

/// An object's place in the table. It stays valid while a child or a command refers to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ObjectId(usize);

struct Object {
    handle: Handle,
    bytes: u64,
    /// Tells it from other objects that have had its handle.
    born: u64,
    life: Life,
    origin: SiteId,
    /// Where it is counted now. Nowhere once the driver has given its handle to another object.
    booking: Option<Booking>,
    references: u64,
    ledger: Ledger,
    parent: Option<ObjectId>,
    /// How many objects from each site have it as their parent or as an attachment.
    children: BTreeMap<SiteId, u64>,
    commands: u64,
    /// An older object with the same handle, which is alive too.
    shadows: Option<ObjectId>,
    lent: bool,
    /// For an event, its command.
    command: Option<u64>,
    /// For a kernel, the buffers among its arguments with their births, and where one was last set.
    arguments: BTreeMap<u64, (Handle, u64)>,
    changed_at: StackId,
    extras: Option<Box<Extras>>,
}

/// What most objects do not have.
#[derive(Default)]
struct Extras {
    name: String,
    /// The bytes of each part of its storage.
    parts: BTreeMap<u64, u64>,
    /// What is in each of its slots.
    attached: BTreeMap<u64, ObjectId>,
    /// The memory that it is bound to, with that memory's birth.
    lies_in: Vec<(Handle, u64)>,
    /// For memory, how many objects are bound to it.
    bound: u64,
}

impl Object {
    fn attached(&self) -> impl Iterator<Item = ObjectId> {
        self.extras.iter().flat_map(|extras| extras.attached.values().copied())
    }

    /// The objects that count it as a child.
    fn kept(&self) -> impl Iterator<Item = ObjectId> {
        self.parent.into_iter().chain(self.attached())
    }

    fn add_child(&mut self, site: SiteId) {
        *self.children.entry(site).or_default() += 1;
    }

    fn remove_child(&mut self, site: SiteId) {
        match self.children.get_mut(&site) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = self.children.remove(&site),
        }
    }
}

#[derive(Default)]
pub struct Objects {
    table: Slab<Object>,
    ids: FxHashMap<Handle, ObjectId>,
    births: u64,
    pub misuses: Misuses,
}

impl Objects {
    fn find(&mut self, handle: Handle) -> Option<&mut Object> {
        self.ids.get(&handle).map(|id| &mut self.table[id.0])
    }

    pub fn create(
        &mut self,
        handle: Handle,
        parent: Handle,
        bytes: u64,
        flags: ObjectFlags,
        place: Place,
        sites: &mut Sites,
    ) {
        let Some(resource) = handle.resource() else { return };
        let pinned = resource.api().filter(|_| flags.on_host).and_then(|api| api.kind_with(Role::Pinned));
        let resource = pinned.unwrap_or(resource);
        self.misuses.forget(handle);
        let mut shadows = self.ids.remove(&handle);
        if let Some(old) = shadows.take_if(|old| !flags.stacks || self.table[old.0].references == 0) {
            let object = &mut self.table[old.0];
            // The driver has destroyed it, whatever was thought to keep it alive. But a number is only a name, and is
            // free again while its object lives on.
            if !handle.has(Trait::Numbered) {
                object.booking.take().into_iter().for_each(|booking| sites.remove_object(booking, object.bytes));
            }
            object.references = 0;
            self.settle(old, sites);
        }
        let (origin, parent) = (sites.find(place, resource), self.ids.get(&parent).copied());
        if let Some(parent) = parent {
            self.table[parent.0].add_child(origin);
        }
        if resource.role() == Role::Capacity {
            sites.begin_memory(origin, flags.on_host);
        }
        let booking = Some(sites.add_object(origin, bytes));
        self.births += 1;
        let id = self.table.insert(Object {
            handle,
            bytes,
            born: self.births,
            life: Life { created: place.stack, ..Life::default() },
            origin,
            booking,
            references: 1,
            ledger: Ledger::default(),
            parent,
            children: BTreeMap::new(),
            commands: 0,
            shadows,
            lent: false,
            command: None,
            arguments: BTreeMap::new(),
            changed_at: StackId::default(),
            extras: None,
        });
        self.ids.insert(handle, ObjectId(id));
        self.count_as_empty(ObjectId(id), true, sites);
    }

    pub fn retain(&mut self, handle: Handle, stack: StackId, sites: &mut Sites) {
        self.check(handle, stack);
        let Some(&id) = self.ids.get(&handle) else { return self.misuses.forget(handle) };
        let object = &mut self.table[id.0];
        object.references += 1;
        object.ledger.add(stack, 1);
        sites[object.origin].ledger.add(stack, 1);
        self.settle(id, sites);
    }

    /// What tells the object that has this handle now from all others.
    pub fn birth_of(&self, handle: Handle) -> Option<u64> {
        self.ids.get(&handle).map(|id| self.table[id.0].born)
    }

    /// Whether the program has a reference to it.
    pub fn is_held(&self, handle: Handle) -> bool {
        self.ids.get(&handle).is_some_and(|id| self.table[id.0].references > 0)
    }

    /// Returns whether that was the program's last reference.
    pub fn release(&mut self, handle: Handle, stack: StackId, sites: &mut Sites) -> bool {
        let Some(&id) = self.ids.get(&handle) else {
            if let Some(life) = self.misuses.life_of(handle) {
                self.misuses.note_released(MisuseKind::ReleasedTwice, handle, stack, life);
            }
            return false;
        };
        let object = &mut self.table[id.0];
        if object.references == 0 {
            self.misuses.note_released(MisuseKind::ReleasedTwice, handle, stack, object.life);
            return false;
        }
        object.references -= 1;
        object.life.released = stack;
        sites[object.origin].ledger.add(stack, -1);
        if object.references > 0 {
            object.ledger.add(stack, -1);
            return false;
        }
        if let Some(older) = object.shadows.take() {
            self.ids.insert(handle, older);
        }
        self.settle(id, sites);
        true
    }

    /// Counts an object under what keeps it alive now, and if nothing does, ends it and looks at those that it kept.
    fn settle(&mut self, id: ObjectId, sites: &mut Sites) {
        let (mut first, mut unsettled) = (Some(id), Vec::new());
        while let Some(id) = first.take().or_else(|| unsettled.pop()) {
            // An object that was kept twice is listed twice, and may have ended the first time.
            let Some(object) = self.table.get_mut(id.0) else { continue };
            let site = match object.children.keys().next() {
                _ if object.references > 0 => Some(object.origin),
                Some(&child) => Some(sites.kept(object.origin, Keeper::Object(child))),
                None => (object.commands > 0).then(|| sites.kept(object.origin, Keeper::Command)),
            };
            if let Some(old) = object.booking.filter(|old| Some(old.site) != site) {
                sites.remove_object(old, object.bytes);
                object.booking = site.map(|site| sites.add_object(site, object.bytes));
            }
            if site.is_none() {
                self.unbind(id, sites);
                self.remove(id, &mut unsettled);
            }
        }
    }

    /// Ends an object, and adds those that it kept alive to `unsettled`.
    fn remove(&mut self, id: ObjectId, unsettled: &mut Vec<ObjectId>) {
        let object = self.table.remove(id.0);
        if self.ids.get(&object.handle) == Some(&id) {
            self.ids.remove(&object.handle);
            // A callback may still get a lent object, and a context may still give out a sub-device.
            if !object.lent && !object.handle.has(Trait::Reissued) {
                self.misuses.remember(object.handle, object.life);
            }
        }
        for kept in object.kept() {
            self.table[kept.0].remove_child(object.origin);
            unsettled.push(kept);
        }
    }

    /// Notes a use of a released object. One that has children can be had from them, and so may be used.
    fn check(&mut self, handle: Handle, stack: StackId) {
        let life = match self.find(handle) {
            Some(object) => {
                (object.references == 0 && object.children.is_empty() && !object.lent).then_some(object.life)
            }
            None => self.misuses.life_of(handle),
        };
        if let Some(life) = life {
            self.misuses.note_released(MisuseKind::UsedAfterRelease, handle, stack, life);
        }
    }

    pub fn lend(&mut self, handle: Handle, stack: StackId) {
        self.check(handle, stack);
        self.find(handle).into_iter().for_each(|object| object.lent = true);
    }

    /// Where an object was made, and where its parent was, or itself if it has none.
    pub fn origins(&self, handle: Handle) -> Option<(SiteId, SiteId)> {
        let object = &self.table[self.ids.get(&handle)?.0];
        Some((object.origin, object.parent.map_or(object.origin, |parent| self.table[parent.0].origin)))
    }

    /// Where an object that is still alive was made, and its size.
    pub fn size(&self, handle: Handle) -> Option<(SiteId, u64)> {
        self.ids.get(&handle).map(|id| (self.table[id.0].origin, self.table[id.0].bytes))
    }

    pub fn command_of(&mut self, event: Handle) -> Option<u64> {
        self.find(event)?.command
    }

    /// Those whose handles can be looked for in the program's memory.
    pub fn all(&self) -> impl Iterator<Item = Live> {
        let findable = self.table.iter().filter(|(_, object)| !object.handle.has(Trait::Numbered));
        findable.filter_map(|(_, object)| Some(Live::new(object.handle.value(), 0, object.booking?.site)))
    }

    /// Those that the program holds by a small number, oldest first.
    pub fn numbered(&self) -> Vec<Live> {
        let objects = self.table.iter().map(|(_, object)| object);
        let mut held: Vec<_> =
            objects.filter(|object| object.references > 0 && object.handle.has(Trait::Numbered)).collect();
        held.sort_unstable_by_key(|object| object.born);
        held.iter().filter_map(|object| Some(Live::new(object.handle.value(), 0, object.booking?.site))).collect()
    }

    /// For each site that has objects left, their references. Only those are of interest there.
    pub fn open_ledgers(&self) -> FxHashMap<SiteId, Ledger> {
        let mut left: Vec<_> =
            self.table.iter().map(|(_, object)| object).filter(|object| object.references > 0).collect();
        left.sort_by_key(|object| object.born);
        let mut ledgers = FxHashMap::<SiteId, Ledger>::default();
        for object in left {
            let ledger = ledgers.entry(object.origin).or_default();
            object.ledger.0.iter().for_each(|&(stack, count)| ledger.add(stack, count));
        }
        ledgers
    }
}
