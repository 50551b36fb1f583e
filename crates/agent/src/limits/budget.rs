//! The device memory of the process, against `--device-budget`.

use super::locked::{Map, empty, lock};
use crate::os;
use crate::record::settings;
use leakline_wire::{Event, Handle, ObjectFlags, Resource, Role};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The bytes of live objects, and those that are set aside.
static USED: AtomicU64 = AtomicU64::new(0);
static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
static OBJECTS: Mutex<Map<Handle, Object>> = Mutex::new(empty());

/// How the objects of one kind count.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// They are not followed here. Their API may [`Reserved::keep`] their bytes, and [`give_back`] those itself.
    NotFollowed,
    /// Their bytes count until their last reference is gone, and they keep their parents alive.
    Memory,
    /// As `Memory`, but their handles are addresses, and they end when those are unmapped.
    Mapping,
}

impl Rule {
    pub fn usual(resource: Resource) -> Rule {
        if matches!(resource.role(), Role::Memory | Role::Capacity) { Rule::Memory } else { Rule::NotFollowed }
    }
}

/// Tells an object from the others that have had its handle.
#[derive(Clone, Copy, PartialEq)]
pub struct Serial(u64);

/// Device memory, or a mapping that keeps some alive.
struct Object {
    serial: Serial,
    bytes: u64,
    references: u64,
    parent: Handle,
    scope: u64,
}

#[inline(always)]
pub fn is_set() -> bool {
    settings::device_budget().is_some()
}

/// Bytes that are set aside for an allocation in progress, until this is dropped.
pub struct Reserved(u64);

impl Reserved {
    /// Keeps them, until [`give_back`] is called with the result.
    pub fn keep(self) -> u64 {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        give_back(self.0);
    }
}

pub fn give_back(bytes: u64) {
    if bytes > 0 {
        USED.fetch_sub(bytes, Relaxed);
    }
}

/// Sets bytes aside, or returns nothing if they would pass the budget. It first waits so many milliseconds for a driver
/// that frees on a thread of its own.
pub fn reserve(bytes: u64, patience_ms: u32) -> Option<Reserved> {
    let Some(budget) = settings::device_budget().filter(|_| bytes > 0) else { return Some(Reserved(0)) };
    let add_if_it_fits = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= budget);
    let mut naps_left = if bytes <= budget { patience_ms } else { 0 };
    while USED.fetch_update(Relaxed, Relaxed, add_if_it_fits).is_err() {
        naps_left = naps_left.checked_sub(1)?;
        os::sleep_ns(1_000_000);
    }
    Some(Reserved(bytes))
}

/// Follows the life of device memory through its events.
#[cold]
pub fn follow(event: Event, rule_for: fn(Resource) -> Rule) {
    let rule_of = |handle: Handle| handle.resource().map_or(Rule::NotFollowed, rule_for);
    let is_followed = |handle: Handle| rule_of(handle) != Rule::NotFollowed;
    match event {
        Event::Create { handle, parent, bytes, flags } if is_followed(handle) => create(handle, parent, bytes, flags),
        Event::Placed { handle, scope, .. } if is_followed(handle) => {
            if let Some(object) = lock(&OBJECTS).get_mut(&handle) {
                object.scope = scope;
            }
        }
        Event::Retain { handle } if is_followed(handle) => {
            if let Some(object) = lock(&OBJECTS).get_mut(&handle) {
                object.references += 1;
            }
        }
        Event::ScopeEnded { scope } if scope != 0 => release_all(|_, object| object.scope == scope),
        Event::DeviceUnmap { address, bytes } => {
            release_all(|handle, _| handle.value().wrapping_sub(address) < bytes && rule_of(handle) == Rule::Mapping)
        }
        _ => {}
    }
}

fn create(handle: Handle, parent: Handle, bytes: u64, flags: ObjectFlags) {
    let objects = &mut *lock(&OBJECTS);
    if flags.stacks
        && let Some(same) = objects.get_mut(&handle)
    {
        same.references += 1;
        return;
    }
    // An object that had this handle before must have ended unseen.
    release(objects, handle, u64::MAX);
    if let Some(parent) = objects.get_mut(&parent) {
        parent.references += 1;
    }
    let serial = Serial(NEXT_SERIAL.fetch_add(1, Relaxed));
    let bytes = if flags.on_host { 0 } else { bytes };
    objects.insert(handle, Object { serial, bytes, references: 1, parent, scope: 0 });
    USED.fetch_add(bytes, Relaxed);
}

pub fn serial_of(handle: Handle) -> Option<Serial> {
    lock(&OBJECTS).get(&handle).map(|object| object.serial)
}

/// The program has given up one reference. Another thread may have a new object with that handle by now.
pub fn released(handle: Handle, serial: Serial) {
    let objects = &mut *lock(&OBJECTS);
    if objects.get(&handle).is_some_and(|object| object.serial == serial) {
        release(objects, handle, 1);
    }
}

fn release(objects: &mut Map<Handle, Object>, handle: Handle, references: u64) {
    let Some(object) = objects.get_mut(&handle) else { return };
    object.references = object.references.saturating_sub(references);
    if object.references == 0
        && let Some(object) = objects.remove(&handle)
    {
        give_back(object.bytes);
        release(objects, object.parent, 1);
    }
}

fn release_all(is_meant: impl Fn(Handle, &Object) -> bool) {
    let objects = &mut *lock(&OBJECTS);
    let meant: Vec<Handle> =
        objects.iter().filter(|(handle, object)| is_meant(**handle, object)).map(|(&handle, _)| handle).collect();
    for handle in meant {
        release(objects, handle, u64::MAX);
    }
}
