//! Device memory, and the buffers and images that are bound to it.

use super::calls::{VK_SUCCESS, announce, forward, handle_at};
use super::devices;
use super::objects::{created, making};
use crate::intercept::{Call, checked_read};
use leakline_wire::{Api, Event, Handle, ObjectFlags, Resource};

const VK_ERROR_OUT_OF_DEVICE_MEMORY: i32 = -2;
/// The flag of a buffer or an image whose size is only that of its addresses.
const SPARSE: u32 = 1;
/// The flag of an image whose planes are bound one by one. It is an error to ask for its size as a whole.
const DISJOINT: u32 = 0x200;

pub fn allocate_memory(call: &mut Call) -> i32 {
    announce(call, []);
    let [_, _, bytes, memory_type] = call.checked_read::<[u64; 4]>(1).unwrap_or_default();
    let heap = devices::heap_of(call, memory_type as u32);
    let on_host = heap.is_some_and(|heap| heap.on_host);
    let Some(_reserved) = call.reserve(if on_host { 0 } else { bytes }, 0) else {
        call.send(Event::OutOfMemory { api: Api::Vulkan, code: VK_ERROR_OUT_OF_DEVICE_MEMORY, bytes });
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    };
    let (status, handle) = making(call, Resource::VkMemory, bytes);
    if let Some(handle) = handle {
        call.record(|recorder| {
            recorder.send(Event::Create {
                handle,
                parent: Handle::NONE,
                bytes,
                flags: ObjectFlags { stacks: true, on_host },
            });
            recorder.send(Event::Placed { handle, scope: 0, extent: 0, device: heap.map_or(-1, |heap| heap.number) });
        });
    }
    status
}

pub fn create_buffer(call: &mut Call) -> i32 {
    announce(call, []);
    let (status, handle) = making(call, Resource::VkBuffer, 0);
    if let Some(handle) = handle {
        // SAFETY: the call has succeeded, so the description is whole.
        let [_, _, flags, bytes] = unsafe { call.arguments.read::<[u64; 4]>(1) }.unwrap_or_default();
        created(call, handle, if flags as u32 & SPARSE == 0 { bytes } else { 0 });
    }
    status
}

/// Only the driver knows how it lays an image out, so it is asked for the size.
pub fn create_image(call: &mut Call) -> i32 {
    announce(call, []);
    let (status, handle) = making(call, Resource::VkImage, 0);
    if let Some(handle) = handle {
        // SAFETY: the call has succeeded, so the description is whole and the handle has been written.
        let (description, image) = unsafe { (call.arguments.read::<[u32; 5]>(1), call.arguments.read::<u64>(3)) };
        let [.., flags] = description.unwrap_or_default();
        let image = image.filter(|_| flags & (SPARSE | DISJOINT) == 0);
        created(call, handle, image.and_then(|image| devices::image_bytes(call, image)).unwrap_or(0));
    }
    status
}

pub fn bind(call: &mut Call, kind: Resource) -> i32 {
    let (handle, memory) = (handle_at(call, 1, kind), handle_at(call, 2, Resource::VkMemory));
    announce(call, [handle, memory]);
    let status = forward(call, 0);
    if status == VK_SUCCESS {
        call.send(Event::Bound { handle, memory, offset: call.arguments[3] as u64 });
    }
    status
}

/// The second version takes an array, of which each entry has a type, a chain, the object, the memory and the offset.
pub fn bind_many(call: &mut Call, kind: Resource) -> i32 {
    type Entry = [u64; 5];
    let (count, first) = (call.arguments.int(1), call.arguments[2]);
    let entries = (0..count).map_while(|index| checked_read::<Entry>(first.wrapping_add(index * size_of::<Entry>())));
    let bindings = entries.map(|[.., object, memory, offset]| {
        (Handle::new(kind, object), Handle::new(Resource::VkMemory, memory), offset)
    });
    for (handle, memory, _) in bindings.clone() {
        announce(call, [handle, memory]);
    }
    let status = forward(call, 0);
    if status == VK_SUCCESS {
        bindings.for_each(|(handle, memory, offset)| call.send(Event::Bound { handle, memory, offset }));
    }
    status
}
