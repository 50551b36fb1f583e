//! The names that the program has not deleted.
//!
//! The agent has to know them itself: deleting a name that is not in use is legal, and some calls give an object storage
//! whose size follows from what it had before.

use super::current::{Context, Namespace};
use super::formats::Image;
use crate::intercept::Call;
use crate::limits::locked::{self, Map, lock};
use leakline_wire::{Event, Handle, ObjectFlags};
use std::sync::Mutex;

#[derive(Clone, Copy, Default)]
pub struct Object {
    /// Whether it has ever been attached to a framebuffer.
    pub was_attached: bool,
    /// For a buffer, its size.
    pub bytes: u64,
    /// For a texture, its target, once a call has told it.
    pub target: Option<u32>,
    /// For a texture, whether its storage can't be changed any more.
    pub is_immutable: bool,
    /// For a texture, its first level, until mipmaps have been generated from that.
    pub without_mipmaps: Option<Image>,
}

static OBJECTS: Mutex<Map<Handle, (Namespace, Object)>> = Mutex::new(locked::empty());

/// Records an object that the call has made.
pub fn add(call: &Call, context: &Context, handle: Handle, object: Object) {
    let Some(kind) = handle.resource() else { return };
    lock(&OBJECTS).insert(handle, (context.namespace_of(kind), object));
    call.record(|recorder| {
        recorder.send(Event::Create { handle, parent: Handle::NONE, bytes: 0, flags: ObjectFlags::default() });
        recorder.send(Event::Placed { handle, scope: context.home.scope, extent: 0, device: -1 });
    });
}

pub fn get(handle: Handle) -> Option<Object> {
    lock(&OBJECTS).get(&handle).map(|&(_, object)| object)
}

pub fn change(handle: Handle, change: impl FnOnce(&mut Object)) {
    if let Some((_, object)) = lock(&OBJECTS).get_mut(&handle) {
        change(object);
    }
}

pub fn remove(handle: Handle) -> Option<Object> {
    lock(&OBJECTS).remove(&handle).map(|(_, object)| object)
}

/// Forgets all the names of a namespace, and returns their handles.
pub fn remove_all(namespace: Namespace) -> Vec<Handle> {
    let mut objects = lock(&OBJECTS);
    objects.extract_if(|_, (own, _)| *own == namespace).map(|(handle, _)| handle).collect()
}

pub fn forget_all() {
    // A thread that a fork has left behind may have the lock.
    if let Ok(mut objects) = OBJECTS.try_lock() {
        objects.clear();
    }
}
