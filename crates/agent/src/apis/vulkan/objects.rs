//! The making and the destroying of objects. A function that makes one puts it where its last argument points.

use super::calls::{VK_SUCCESS, announce, forward, handle_at};
use crate::intercept::{Call, checked_read};
use leakline_wire::{Event, Handle, ObjectFlags, Resource, pack_text};

/// The index of a call's last argument.
pub fn last(call: &Call) -> usize {
    call.function.arity - 1
}

/// Makes a call that makes one object, and returns its status and that object. The collector is not yet told of it.
pub fn making(call: &Call, kind: Resource, bytes: u64) -> (i32, Option<Handle>) {
    let status = forward(call, bytes);
    // SAFETY: the call has succeeded, and so has written the handle.
    let value = (status == VK_SUCCESS).then(|| unsafe { call.arguments.read::<u64>(last(call)) }).flatten();
    (status, value.map(|value| Handle::new(kind, value)))
}

/// Tells of a new object. A driver may give equal objects one handle, which is then destroyed once for each.
pub fn created(call: &Call, handle: Handle, bytes: u64) {
    call.send(Event::Create { handle, parent: Handle::NONE, bytes, flags: ObjectFlags::STACKING });
}

fn finish_creating(call: &Call, kind: Resource) -> i32 {
    let (status, handle) = making(call, kind, 0);
    if let Some(handle) = handle {
        created(call, handle, 0);
    }
    status
}

pub fn create(call: &mut Call, kind: Resource) -> i32 {
    announce(call, []);
    finish_creating(call, kind)
}

/// A view of a buffer or an image. It keeps nothing alive.
pub fn create_view(call: &mut Call, kind: Resource, of: Resource) -> i32 {
    // Both kinds of description have the type, the chain, the flags and then the object.
    let [.., viewed] = call.checked_read::<[u64; 4]>(1).unwrap_or_default();
    announce(call, [Handle::new(of, viewed)]);
    finish_creating(call, kind)
}

/// Pipelines, shaders or swapchains, of which the argument at `count_at` says how many. Those that failed are null.
pub fn create_many(call: &mut Call, kind: Resource, count_at: usize) -> i32 {
    const VK_OPERATION_DEFERRED_KHR: i32 = 1_000_268_002;
    announce(call, []);
    let status = forward(call, 0);
    if status == VK_OPERATION_DEFERRED_KHR {
        // The handles are written at some later time, so this call is as good as unknown.
        call.send(Event::UnknownFunction { text: pack_text(&[call.function.name.to_bytes()], &mut [0; 16]) });
        return status;
    }
    for value in call.checked_list(last(call), call.arguments.int(count_at)).filter(|&value| value != 0) {
        let handle = Handle::new(kind, value);
        if status >= VK_SUCCESS {
            created(call, handle, 0);
        } else {
            // After an error some may have been made, or a layer may have refused the call and written nothing.
            call.send(Event::Foreign { handle });
        }
    }
    status
}

/// `vkCreatePipelineBinariesKHR`, whose last argument has a count and an array. Without the array it only counts.
pub fn create_binaries(call: &mut Call) -> i32 {
    announce(call, []);
    let status = forward(call, 0);
    let [_, _, count, array] = call.checked_read::<[usize; 4]>(last(call)).unwrap_or_default();
    if status >= VK_SUCCESS && array != 0 {
        let values =
            (0..count as u32 as usize).map_while(|index| checked_read::<u64>(array + index * size_of::<u64>()));
        for value in values.filter(|&value| value != 0) {
            created(call, Handle::new(Resource::VkPipelineBinary, value), 0);
        }
    }
    status
}

/// A swapchain's images are not the program's to destroy, but they may have the handles of images that it destroyed.
pub fn get_swapchain_images(call: &mut Call) -> i32 {
    let status = call.forward() as i32;
    let count = call.checked_read::<u32>(2).filter(|_| status >= VK_SUCCESS).unwrap_or(0);
    for value in call.checked_list(3, count as usize) {
        call.send(Event::Foreign { handle: Handle::new(Resource::VkImage, value) });
    }
    status
}

/// Destroys the object at `index`, which can't fail. The null handle is allowed, and does nothing.
pub fn destroy(call: &mut Call, kind: Resource, index: usize) -> usize {
    match handle_at(call, index, kind) {
        Handle::NONE => call.forward(),
        handle => call.releasing(handle, |_| true),
    }
}
