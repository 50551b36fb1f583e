//! Command buffers and descriptor sets, which are allocated from pools and end with them.
//!
//! Resetting a pool of descriptor sets frees them too. Resetting one of command buffers only empties those.

use super::calls::{VK_SUCCESS, announce, forward, handle_at};
use super::objects::{created, destroy, making};
use crate::intercept::Call;
use leakline_wire::{Event, Handle, ObjectFlags, Resource};

pub fn create_descriptor_pool(call: &mut Call) -> i32 {
    announce(call, []);
    let (status, pool) = making(call, Resource::VkDescriptorPool, 0);
    if let Some(pool) = pool {
        created(call, pool, 0);
        // SAFETY: the call has succeeded, so the description is whole.
        let [.., max_sets] = unsafe { call.arguments.read::<[u32; 6]>(1) }.unwrap_or_default();
        call.send(Event::Room { pool, objects: max_sets.into() });
    }
    status
}

/// Both kinds of description have the pool as their third word. `count_at` is which of their 32-bit parts is the count.
pub fn allocate(call: &mut Call, kind: Resource, pool_kind: Resource, count_at: usize) -> i32 {
    let description = call.checked_read::<[u32; 8]>(1).unwrap_or_default();
    let pool = Handle::new(pool_kind, u64::from(description[4]) | u64::from(description[5]) << 32);
    announce(call, [pool]);
    let status = forward(call, 0);
    if status == VK_SUCCESS {
        // SAFETY: the call has succeeded, and so has written that many handles.
        let values = unsafe { call.arguments.list(2, description[count_at] as usize) };
        call.record(|recorder| {
            for handle in values.map(|value| Handle::new(kind, value)) {
                recorder.send(Event::Create { handle, parent: Handle::NONE, bytes: 0, flags: ObjectFlags::default() });
                recorder.send(Event::Placed { handle, scope: pool.word(), extent: 0, device: -1 });
            }
        });
    }
    status
}

/// Gives some back to their pool. That can't fail, and null handles are skipped.
pub fn free(call: &mut Call, kind: Resource) -> usize {
    let values = call.checked_list(3, call.arguments.int(2)).filter(|&value| value != 0);
    call.record(|recorder| values.for_each(|value| recorder.send(Event::Release { handle: Handle::new(kind, value) })));
    call.forward()
}

/// It is told of first, since another thread may get the same handles from another pool before the call returns.
fn end_children(call: &Call, pool: Handle) {
    call.send(Event::ScopeEnded { scope: pool.word() });
}

pub fn reset_pool(call: &mut Call, kind: Resource) -> usize {
    let pool = handle_at(call, 1, kind);
    announce(call, [pool]);
    end_children(call, pool);
    call.forward()
}

pub fn destroy_pool(call: &mut Call, kind: Resource) -> usize {
    end_children(call, handle_at(call, 1, kind));
    destroy(call, kind, 1)
}
