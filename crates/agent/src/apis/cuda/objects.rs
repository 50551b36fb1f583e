//! Calls that make and destroy objects.

use super::calls::{announce, forward, is_success, out_of_memory, plain};
use super::devices;
use super::pools::{cupy, pjrt, torch};
use crate::intercept::Call;
use crate::limits::budget::Reserved;
use leakline_wire::{Event, Handle, ObjectFlags, Resource};

/// What an object belongs to, and where it lies.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// It belongs to the current context, whose end is its end too.
    InContext,
    /// It belongs to no context, and is counted under the current one's device.
    OnCurrentDevice,
    /// It belongs to no context, and lies on this device.
    OnDevice(i32),
    /// It belongs to no context, and lies in page-locked host memory.
    OnHost,
}

/// A new object, besides its handle.
pub struct NewObject {
    pub placement: Placement,
    /// The object that it keeps alive.
    pub parent: Handle,
    pub bytes: u64,
    /// How many addresses it covers, from its handle on.
    pub extent: u64,
    /// See [`ObjectFlags::stacks`].
    pub stacks: bool,
}

impl From<Placement> for NewObject {
    fn from(placement: Placement) -> NewObject {
        NewObject { placement, parent: Handle::NONE, bytes: 0, extent: 0, stacks: false }
    }
}

/// Records a new object, unless the handle is none.
pub fn record_new(call: &Call, handle: Handle, NewObject { placement, parent, bytes, extent, stacks }: NewObject) {
    if handle == Handle::NONE {
        return;
    }
    let (context, device) = match placement {
        Placement::InContext => devices::current(call),
        Placement::OnCurrentDevice => (0, devices::current(call).1),
        Placement::OnDevice(device) => (0, device),
        Placement::OnHost => (0, -1),
    };
    devices::describe(call, device);
    let flags = ObjectFlags { stacks, on_host: placement == Placement::OnHost };
    let is_for_jaxs_pool =
        handle.resource().is_some_and(Resource::is_device_memory) && pjrt::is_in_plugin(call.caller().return_address());
    call.record(|recorder| {
        recorder.send(Event::Create { handle, parent, bytes, flags });
        recorder.send(Event::Placed { handle, scope: context, extent, device });
        if is_for_jaxs_pool {
            recorder.send(Event::Capacity { handle });
        }
    });
    cupy::look_for_cupy();
    if handle.resource() == Some(Resource::CudaPinned) {
        torch::look_for_pinned_pool();
    }
}

/// Makes the call, and returns its status and what it stored through its first argument. The bytes are set aside
/// for as long as the last result lives, which should be until the object has been recorded.
pub fn forward_creation(call: &Call, resource: Resource, bytes: u64) -> (usize, Handle, Option<Reserved>) {
    forward_within_budget(call, resource, bytes, resource.is_device_memory())
}

/// As [`forward_creation`], for a caller who knows better than the resource whether the bytes count against the budget.
pub fn forward_within_budget(
    call: &Call,
    resource: Resource,
    bytes: u64,
    counts: bool,
) -> (usize, Handle, Option<Reserved>) {
    announce(call, &[]);
    let reserved = call.reserve(if counts { bytes } else { 0 }, 0);
    let status = if reserved.is_some() { forward(call, bytes) } else { out_of_memory(call, bytes) };
    (status, Handle::new(resource, stored_word(call, status, 0)), reserved)
}

/// The handle or size that a call has stored through the argument at this place, or 0 if it failed.
pub fn stored_word(call: &Call, status: usize, place: usize) -> u64 {
    // SAFETY: the call has succeeded, and so has stored a word there unless the pointer is null.
    if is_success(status) { unsafe { call.arguments.read(place) }.unwrap_or(0) } else { 0 }
}

pub fn create(call: &mut Call, resource: Resource, placement: Placement) -> usize {
    create_sized(call, resource, placement, 0)
}

pub fn create_sized(call: &Call, resource: Resource, placement: Placement, bytes: u64) -> usize {
    let (status, handle, _reserved) = forward_creation(call, resource, bytes);
    let extent = if matches!(resource, Resource::CudaMem | Resource::CudaPinned) { bytes } else { 0 };
    record_new(call, handle, NewObject { bytes, extent, ..placement.into() });
    status
}

/// `cuLinkCreate`, which stores its handle through its last argument.
pub fn create_linker(call: &mut Call) -> usize {
    let status = plain(call, &[]);
    record_new(call, Handle::new(Resource::CudaLinker, stored_word(call, status, 3)), Placement::InContext.into());
    status
}

/// A call that gives a handle to memory which another process or API made, and which is counted there. The program has
/// to give the handle back as often as it was given, or that memory stays.
pub fn import(call: &mut Call, resource: Resource, placement: Placement) -> usize {
    let (status, handle, _) = forward_creation(call, resource, 0);
    record_new(call, handle, NewObject { stacks: true, ..placement.into() });
    status
}

/// A call that stores a handle, to which the program then has one more reference.
pub fn retain(call: &mut Call, resource: Resource) -> usize {
    let (status, handle, _) = forward_creation(call, resource, 0);
    call.send(Event::Retain { handle });
    status
}

pub fn destroy(call: &mut Call, resource: Resource) -> usize {
    release(call, Handle::new(resource, call.arguments[0] as u64))
}

fn release(call: &Call, handle: Handle) -> usize {
    /// The driver has shut down, or the context has ended. Either way the object is gone.
    const GONE_ALREADY: [i32; 2] = [4, 709];
    call.releasing(handle, |status| status == 0 || GONE_ALREADY.contains(&status))
}

/// Each context numbers its textures and surfaces from 1, so their handles get the device's number as well.
fn on_current_device(call: &Call, resource: Resource, number: u64) -> Handle {
    /// A handle has 56 bits.
    const DEVICE_SHIFT: u32 = 48;
    Handle::new(resource, number ^ ((devices::current(call).1 + 1) as u64) << DEVICE_SHIFT)
}

pub fn create_numbered(call: &mut Call, resource: Resource) -> usize {
    let (status, handle, _) = forward_creation(call, resource, 0);
    if handle != Handle::NONE {
        record_new(
            call,
            on_current_device(call, resource, handle.value()),
            NewObject { stacks: true, ..Placement::InContext.into() },
        );
    }
    status
}

pub fn destroy_numbered(call: &mut Call, resource: Resource) -> usize {
    release(call, on_current_device(call, resource, call.arguments[0] as u64))
}
