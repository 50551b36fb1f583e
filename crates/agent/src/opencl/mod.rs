//! OpenCL: what each function in the [`table`] does to [`objects`] and [`commands`].
//!
//! Only the program's references are counted, since a driver's count includes its own.

mod commands;
mod dispatch;
mod extensions;
mod kernels;
mod link;
mod objects;
mod size;
mod table;
mod throttle;

pub use commands::Queues;

use crate::hook::{Call, Function, Recorder};
use leakline_wire::{Event, Handle, Resource};
use std::ffi::CStr;

const CL_MEM_OBJECT_ALLOCATION_FAILURE: i32 = -4;
const CL_OUT_OF_RESOURCES: i32 = -5;
const CL_OUT_OF_HOST_MEMORY: i32 = -6;
const CL_INVALID_BUFFER_SIZE: i32 = -61;

/// An argument that is an object: its place and its kind.
type Use = (usize, Resource);

pub fn function_named(name: &CStr) -> Option<&'static Function> {
    function_named_by(name.to_bytes())
}

fn function_named_by(name: &[u8]) -> Option<&'static Function> {
    name.starts_with(b"cl").then(|| table::ALL.iter().copied().find(|function| function.name.to_bytes() == name))?
}

/// What a loader without drivers would answer.
pub fn result_without_loader(function: &Function) -> usize {
    const CL_PLATFORM_NOT_FOUND_KHR: i32 = -1001;
    let name = function.name.to_bytes();
    let returns_pointer = [&b"clCreate"[..], b"clGetExtension", b"clSVM"].iter().any(|start| name.starts_with(start));
    if returns_pointer { 0 } else { CL_PLATFORM_NOT_FOUND_KHR as usize }
}

fn handle(call: &Call, (index, resource): Use) -> Handle {
    Handle::new(resource, call.arguments.0[index] as u64)
}

/// Sends an event with as many of `handles` as it can carry.
fn with_list(recorder: &mut Recorder, handles: impl Iterator<Item = Handle>, event: impl FnOnce(&[u64]) -> Event) {
    let scratch = &mut recorder.thread.calls.scratch;
    let count = scratch.iter_mut().zip(handles).map(|(out, handle)| *out = handle.word()).count();
    recorder.send_from_scratch(count, event);
}

/// Announces the call and the objects that it uses. This comes first, since the driver may crash on a dead one.
fn announce(call: &Call, uses: &[Use], more: impl Iterator<Item = Handle>) {
    let handles = uses.iter().map(|&used| handle(call, used)).chain(more);
    call.record(|recorder| with_list(recorder, handles, |handles| Event::Call { handles }));
}

/// Whether the call succeeded. A failure for lack of memory is recorded.
fn succeeded(call: &Call, status: i32, bytes: u64) -> bool {
    let lacks_memory = matches!(status, CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY);
    if lacks_memory || status == CL_INVALID_BUFFER_SIZE && bytes > 0 {
        call.record(|recorder| {
            recorder.send(Event::OutOfMemory { api: leakline_wire::Api::Opencl, code: status, bytes })
        });
    }
    status == 0
}

/// Makes a call that returns a pointer and stores its status through its last argument, which may be null.
fn forward_with_status(call: &mut Call) -> (usize, i32) {
    let (last, mut status) = (call.function.arity - 1, 0i32);
    if call.arguments.0[last] == 0 {
        call.arguments.0[last] = &raw mut status as usize;
    }
    let result = call.forward();
    // SAFETY: the argument points to a status, and a call that returns nothing has stored one.
    (result, if result == 0 { unsafe { call.arguments.read(last) }.unwrap_or(0) } else { 0 })
}

/// A call that only uses objects.
fn plain(call: &mut Call, uses: &[Use]) -> usize {
    announce(call, uses, std::iter::empty());
    call.forward()
}

/// A call that uses objects and can run out of memory.
fn fallible(call: &mut Call, uses: &[Use]) -> usize {
    let status = plain(call, uses);
    succeeded(call, status as i32, 0);
    status
}
