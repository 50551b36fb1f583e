//! What the handlers of all Vulkan's functions share, and the handlers of calls that make nothing.

use crate::intercept::Call;
use leakline_wire::{Api, Event, Handle, Resource};

pub const VK_SUCCESS: i32 = 0;

/// The handle of this kind that is the argument at `index`.
pub fn handle_at(call: &Call, index: usize, kind: Resource) -> Handle {
    Handle::new(kind, call.arguments[index] as u64)
}

/// Tells of a call that uses these objects. That comes first, since a driver may crash on one that was destroyed.
pub fn announce<const N: usize>(call: &Call, uses: [Handle; N]) {
    call.send(Event::Call { handles: &uses.map(Handle::word) });
}

/// Makes a call that returns a `VkResult`, and records it if it fails for lack of memory.
pub fn forward(call: &Call, bytes: u64) -> i32 {
    let status = call.forward() as i32;
    if Api::Vulkan.memory_error(status).is_some() {
        call.send(Event::OutOfMemory { api: Api::Vulkan, code: status, bytes });
    }
    status
}

/// A call that only uses the object at `index`.
pub fn uses(call: &mut Call, index: usize, kind: Resource) -> i32 {
    announce(call, [handle_at(call, index, kind)]);
    forward(call, 0)
}

/// A submit or a present. Threads are meant to take turns on a queue, so the queue is not named.
pub fn submit(call: &mut Call) -> i32 {
    call.send(Event::Submit { stream: Handle::NONE, launch: true });
    forward(call, 0)
}
