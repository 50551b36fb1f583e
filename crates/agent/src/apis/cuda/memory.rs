//! Calls that allocate, register or map memory.

use super::calls::{Stream, announce, call_driver, forward, is_success, out_of_memory};
use super::objects::{
    NewObject, Placement, create_sized, forward_creation, forward_within_budget, record_new, stored_word,
};
use crate::intercept::Call;
use leakline_wire::{Event, Handle, Resource};

/// Allocates memory whose size is the second argument.
pub fn allocate(call: &mut Call, resource: Resource) -> usize {
    create_sized(call, resource, Placement::InContext, call.arguments[1] as u64)
}

pub fn allocate_pitched(call: &mut Call) -> usize {
    let [_, _, width, height, ..] = call.arguments.map(|word| word as u64);
    let (status, handle, _reserved) = forward_creation(call, Resource::CudaMem, width.saturating_mul(height));
    let bytes = stored_word(call, status, 1).saturating_mul(height);
    record_new(call, handle, NewObject { bytes, extent: bytes, ..Placement::InContext.into() });
    status
}

/// Which pool stream-ordered memory comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Pool {
    /// That of the stream's device, which need not be the current one.
    OfStream,
    /// One that the caller names. It may be on any device, or on the host.
    Named,
}

pub fn allocate_on_stream(call: &mut Call, stream: Stream, pool: Pool) -> usize {
    let (stream, bytes, mut capturing) = (stream.value(call), call.arguments[1] as u64, 0i32);
    call_driver(call, c"cuStreamIsCapturing", [stream, &raw mut capturing as usize]);
    if capturing != 0 {
        // This only adds a node. The memory comes and goes with the graph's launches.
        let (status, handle, _) = forward_creation(call, Resource::CudaMem, 0);
        call.send(Event::Foreign { handle });
        return status;
    }
    let (status, handle, _reserved) = forward_within_budget(call, Resource::CudaMem, bytes, pool == Pool::OfStream);
    if handle == Handle::NONE {
        return status;
    }
    let placement = place_of(call, handle.value());
    // Only now is it known whether a named pool's memory counts against the budget.
    let late_bytes = if pool == Pool::Named && placement != Placement::OnHost { bytes } else { 0 };
    let Some(_reserved) = call.reserve(late_bytes, 0) else {
        call_driver(call, c"cuMemFreeAsync", [handle.value() as usize, stream]);
        return out_of_memory(call, bytes);
    };
    record_new(call, handle, NewObject { bytes, extent: bytes, ..placement.into() });
    status
}

/// Asks the driver where the memory at an address lies.
fn place_of(call: &Call, address: u64) -> Placement {
    /// These ask for the type of the memory, and for its device's number.
    const ATTRIBUTES: [i32; 2] = [2, 9];
    const HOST_MEMORY: i32 = 1;
    let (mut kind, mut device) = (0i32, -1i32);
    let (attributes, answers) = (ATTRIBUTES, [&raw mut kind, &raw mut device]);
    let arguments = [attributes.len(), attributes.as_ptr() as usize, answers.as_ptr() as usize, address as usize];
    match call_driver(call, c"cuPointerGetAttributes", arguments) {
        true if kind == HOST_MEMORY => Placement::OnHost,
        true if kind != 0 && device >= 0 => Placement::OnDevice(device),
        _ => Placement::OnCurrentDevice,
    }
}

/// `cuMemHostRegister`, which pins memory that the program has already.
pub fn register(call: &mut Call) -> usize {
    announce(call, &[]);
    let [address, bytes, ..] = call.arguments.map(|word| word as u64);
    let status = forward(call, bytes);
    if is_success(status) {
        record_new(
            call,
            Handle::new(Resource::CudaRegistered, address),
            NewObject { bytes, ..Placement::InContext.into() },
        );
    }
    status
}

/// `cuMemCreate`: memory without an address yet, on a device or on the host.
pub fn create_physical(call: &mut Call) -> usize {
    /// The host, one of its NUMA nodes, and the node of this thread.
    const ON_HOST: [i32; 3] = [2, 3, 4];
    /// A part of a device's memory. Its location has the device's number in its first byte.
    const IN_LOCALITY_DOMAIN: i32 = 6;
    let bytes = call.arguments[1] as u64;
    // The third and fourth integers of the properties are the location.
    let placement = match call.checked_read::<[i32; 4]>(2).unwrap_or_default() {
        [_, _, kind, _] if ON_HOST.contains(&kind) => Placement::OnHost,
        [_, _, IN_LOCALITY_DOMAIN, location] => Placement::OnDevice(location & 0xff),
        [.., device] => Placement::OnDevice(device),
    };
    let (status, handle, _reserved) =
        forward_within_budget(call, Resource::CudaPhysical, bytes, placement != Placement::OnHost);
    record_new(call, handle, NewObject { bytes, ..placement.into() });
    status
}

/// A mapping keeps its memory alive after the handle has been released.
pub fn map(call: &mut Call) -> usize {
    announce(call, &[(3, Resource::CudaPhysical)]);
    let (status, [address, bytes, _, physical, ..]) = (forward(call, 0), call.arguments.map(|word| word as u64));
    if is_success(status) {
        let parent = Handle::new(Resource::CudaPhysical, physical);
        record_new(
            call,
            Handle::new(Resource::CudaMapping, address),
            NewObject { parent, extent: bytes, ..Placement::OnCurrentDevice.into() },
        );
    }
    status
}

/// An unmap is recorded after the call. The addresses stay the program's own, so nothing else can get them meanwhile.
pub fn unmap(call: &mut Call) -> usize {
    let (status, [address, bytes, ..]) = (call.forward(), call.arguments.map(|word| word as u64));
    if is_success(status) {
        call.send(Event::DeviceUnmap { address, bytes });
    }
    status
}
