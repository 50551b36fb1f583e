//! Device objects: the program's references to them, and what keeps them alive after its last.

use crate::census::Live;
use crate::process::misuse::{Life, Misuses};
use crate::process::site::Ledger;
use crate::process::sites::{Booking, Place, Sites};
use crate::stacks::StackId;
use leakline_recording::{Keeper, MisuseKind, Resource, SiteId};
use leakline_wire::{Handle, ObjectFlags, Role, Trait};
use rustc_hash::FxHashMap;
use slab::Slab;
use std::collections::BTreeMap;

/// More arguments than any kernel has.
const MAX_ARGUMENTS: u64 = 4096;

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
    /// How many children from each site.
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
            // The driver has destroyed it, whatever was thought to keep it alive.
            let object = &mut self.table[old.0];
            object.booking.take().into_iter().for_each(|booking| sites.remove_object(booking, object.bytes));
            object.references = 0;
            self.settle(old, sites);
        }
        let (origin, parent) = (sites.find(place, resource), self.ids.get(&parent).copied());
        if let Some(parent) = parent {
            *self.table[parent.0].children.entry(origin).or_default() += 1;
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
        });
        self.ids.insert(handle, ObjectId(id));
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

    /// Counts an object under what keeps it alive now, and if nothing does, ends it and looks at its parent.
    fn settle(&mut self, id: ObjectId, sites: &mut Sites) {
        let mut next = Some(id);
        while let Some(id) = next.take() {
            let object = &mut self.table[id.0];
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
                next = self.remove(id);
            }
        }
    }

    /// Returns the parent.
    fn remove(&mut self, id: ObjectId) -> Option<ObjectId> {
        let object = self.table.remove(id.0);
        if self.ids.get(&object.handle) == Some(&id) {
            self.ids.remove(&object.handle);
            // A callback may still get a lent object, and a context may still give out a sub-device.
            if !object.lent && !object.handle.has(Trait::Reissued) {
                self.misuses.remember(object.handle, object.life);
            }
        }
        let siblings = &mut self.table[object.parent?.0].children;
        match siblings.get_mut(&object.origin) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = siblings.remove(&object.origin),
        }
        object.parent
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

    /// Checks the objects of a call. A launch, which names a kernel and a queue, also uses the kernel's arguments.
    pub fn check_call(&mut self, handles: &[Handle], stack: StackId) {
        handles.iter().for_each(|&handle| self.check(handle, stack));
        if !handles.last().is_some_and(|last| last.has(Trait::RunsKernels)) {
            return;
        }
        let Some(kernel) = handles.first().and_then(|first| self.ids.get(first)) else { return };
        for &(buffer, born) in self.table[kernel.0].arguments.values() {
            if self.ids.get(&buffer).is_none_or(|id| self.table[id.0].born != born) {
                let life = self.misuses.life_of(buffer).unwrap_or_default();
                self.misuses.note_released(MisuseKind::UsedAfterRelease, buffer, stack, life);
            }
        }
    }

    pub fn lend(&mut self, handle: Handle, stack: StackId) {
        self.check(handle, stack);
        self.find(handle).into_iter().for_each(|object| object.lent = true);
    }

    pub fn set_argument(&mut self, kernel: Handle, index: u64, value: Handle, stack: StackId) {
        self.check(kernel, stack);
        // A released buffer's handle may belong to another kind of argument by now.
        let kinds = kernel.resource().and_then(Resource::api).into_iter().flat_map(|api| api.kinds());
        let mut others = kinds.filter(|kind| kind.has(Trait::KernelArgument));
        let is_other = others.any(|other| self.ids.contains_key(&Handle::new(other, value.value())));
        if !is_other {
            self.check(value, stack);
        }
        let born = self.find(value).filter(|_| !is_other && index < MAX_ARGUMENTS).map(|buffer| buffer.born);
        let Some(kernel) = self.find(kernel) else { return };
        kernel.changed_at = stack;
        match born {
            Some(born) => kernel.arguments.insert(index, (value, born)),
            None => kernel.arguments.remove(&index),
        };
    }

    pub fn race(&mut self, handle: Handle, stack: StackId) {
        let (created, other) =
            self.find(handle).map(|object| (object.life.created, object.changed_at)).unwrap_or_default();
        self.misuses.note(MisuseKind::Raced, handle, stack, created, other);
    }

    /// Has a command keep these objects alive, and the arguments of those that are kernels.
    pub fn hold_for_command(&mut self, handles: &[Handle], event: Handle, command: u64) -> Vec<ObjectId> {
        self.find(event).into_iter().for_each(|event| event.command = Some(command));
        let direct = || handles.iter().filter_map(|handle| self.ids.get(handle));
        let arguments = direct().flat_map(|id| self.table[id.0].arguments.values());
        let held: Vec<_> = direct().chain(arguments.filter_map(|(buffer, _)| self.ids.get(buffer))).copied().collect();
        held.iter().for_each(|id| self.table[id.0].commands += 1);
        held
    }

    /// Undoes [`Objects::hold_for_command`].
    pub fn let_go(&mut self, held: Vec<ObjectId>, sites: &mut Sites) {
        for id in held {
            self.table[id.0].commands -= 1;
            self.settle(id, sites);
        }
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

    /// Those that can be looked for in the program's memory.
    pub fn all(&self) -> impl Iterator<Item = Live> {
        let findable = self.table.iter().filter(|(_, object)| !object.handle.has(Trait::Numbered));
        findable.filter_map(|(_, object)| Some(Live::new(object.handle.value(), 0, object.booking?.site)))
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
