//! What the handlers of all OpenCL's functions share.

use crate::intercept::Call;
use leakline_wire::{Api, Event, Handle, Resource};
use std::sync::atomic::AtomicBool;

pub const CL_MEM_OBJECT_ALLOCATION_FAILURE: i32 = -4;
const CL_OUT_OF_RESOURCES: i32 = -5;
const CL_OUT_OF_HOST_MEMORY: i32 = -6;
const CL_INVALID_BUFFER_SIZE: i32 = -61;

/// A driver has refused to say when a buffer ends. Buffers then count until the program has released them.
pub static HAS_NO_DESTRUCTORS: AtomicBool = AtomicBool::new(false);

/// An argument that is an object: its place and its kind.
pub type ObjectArgument = (usize, Resource);

/// The object that a call was given at this place.
pub fn handle(call: &Call, (index, resource): ObjectArgument) -> Handle {
    Handle::new(resource, call.arguments[index] as u64)
}

/// Announces the call and the objects that it uses. This comes first, since the driver may crash on a dead one.
pub fn announce(call: &Call, uses: &[ObjectArgument], more: impl Iterator<Item = Handle>) {
    let handles = uses.iter().map(|&used| handle(call, used)).chain(more);
    call.record(|recorder| recorder.send_with_list(handles, |handles| Event::Call { handles }));
}

pub fn is_lack_of_memory(status: i32) -> bool {
    matches!(status, CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY)
}

/// Whether the call succeeded. A failure for lack of memory is recorded.
pub fn succeeded(call: &Call, status: i32, bytes: u64) -> bool {
    if is_lack_of_memory(status) || status == CL_INVALID_BUFFER_SIZE && bytes > 0 {
        call.send(Event::OutOfMemory { api: Api::Opencl, code: status, bytes });
    }
    status == 0
}

/// Makes a call that returns a pointer and stores its status through its last argument, which may be null.
pub fn forward_with_status(call: &mut Call) -> (usize, i32) {
    let (last, mut status) = (call.function.arity - 1, 0i32);
    if call.arguments[last] == 0 {
        call.arguments[last] = &raw mut status as usize;
    }
    let result = call.forward();
    let status = if result == 0 { call.checked_read(last).unwrap_or(0) } else { 0 };
    (result, status)
}

/// A call that only uses objects.
pub fn plain(call: &mut Call, uses: &[ObjectArgument]) -> usize {
    announce(call, uses, std::iter::empty());
    call.forward()
}

/// A call that uses objects and can run out of memory.
pub fn fallible(call: &mut Call, uses: &[ObjectArgument]) -> usize {
    let status = plain(call, uses);
    succeeded(call, status as i32, 0);
    status
}
