//! The many ways to get memory from CUDA.

use super::calls::{Stream, announce, ask, forward, out_of_memory};
use super::objects::{Life, New, create_sized, created, making, making_if_room, stored};
use crate::intercept::Call;
use leakline_wire::{Event, Handle, Resource};

/// The size is the second argument.
pub fn allocate(call: &mut Call, resource: Resource) -> usize {
    create_sized(call, resource, Life::Context, call.arguments[1] as u64)
}

pub fn allocate_pitched(call: &mut Call) -> usize {
    let [_, _, width, height, ..] = call.arguments.map(|word| word as u64);
    let (status, handle, _reserved) = making(call, Resource::CudaMem, width.saturating_mul(height));
    let bytes = stored(call, status, 1).saturating_mul(height);
    created(call, handle, New { bytes, extent: bytes, ..Life::Context.into() });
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
    ask(call, c"cuStreamIsCapturing", [stream, &raw mut capturing as usize]);
    if capturing != 0 {
        // This only adds a node. The memory comes and goes with the graph's launches.
        let (status, handle, _) = making(call, Resource::CudaMem, 0);
        call.send(Event::Foreign { handle });
        return status;
    }
    let (status, handle, _reserved) = making_if_room(call, Resource::CudaMem, bytes, pool == Pool::OfStream);
    if handle == Handle::NONE {
        return status;
    }
    let life = place_of(call, handle.value());
    // Only now is it known whether a named pool's memory counts against the budget.
    let late_bytes = if pool == Pool::Named && life != Life::OnHost { bytes } else { 0 };
    let Some(_reserved) = call.reserve(late_bytes, 0) else {
        ask(call, c"cuMemFreeAsync", [handle.value() as usize, stream]);
        return out_of_memory(call, bytes);
    };
    created(call, handle, New { bytes, extent: bytes, ..life.into() });
    status
}

/// Asks the driver where the memory at an address lies.
fn place_of(call: &Call, address: u64) -> Life {
    /// The type of the memory, and its device's number.
    const ATTRIBUTES: [i32; 2] = [2, 9];
    const HOST_MEMORY: i32 = 1;
    let (mut kind, mut device) = (0i32, -1i32);
    let (attributes, answers) = (ATTRIBUTES, [&raw mut kind, &raw mut device]);
    let arguments = [attributes.len(), attributes.as_ptr() as usize, answers.as_ptr() as usize, address as usize];
    match ask(call, c"cuPointerGetAttributes", arguments) {
        true if kind == HOST_MEMORY => Life::OnHost,
        true if kind != 0 && device >= 0 => Life::On(device),
        _ => Life::Own,
    }
}

pub fn register(call: &mut Call) -> usize {
    announce(call, &[]);
    let [address, bytes, ..] = call.arguments.map(|word| word as u64);
    let status = forward(call, bytes);
    if status as i32 == 0 {
        created(call, Handle::new(Resource::CudaRegistered, address), New { bytes, ..Life::Context.into() });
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
    let life = match call.checked_read::<[i32; 4]>(2).unwrap_or_default() {
        [_, _, kind, _] if ON_HOST.contains(&kind) => Life::OnHost,
        [_, _, IN_LOCALITY_DOMAIN, location] => Life::On(location & 0xff),
        [.., device] => Life::On(device),
    };
    let (status, handle, _reserved) = making_if_room(call, Resource::CudaPhysical, bytes, life != Life::OnHost);
    created(call, handle, New { bytes, ..life.into() });
    status
}

/// A mapping keeps its memory alive after the handle has been released.
pub fn map(call: &mut Call) -> usize {
    announce(call, &[(3, Resource::CudaPhysical)]);
    let (status, [address, bytes, _, physical, ..]) = (forward(call, 0), call.arguments.map(|word| word as u64));
    if status as i32 == 0 {
        let parent = Handle::new(Resource::CudaPhysical, physical);
        created(call, Handle::new(Resource::CudaMapping, address), New { parent, extent: bytes, ..Life::Own.into() });
    }
    status
}

/// The addresses are the program's own, so nothing can be mapped there before it has returned.
pub fn unmap(call: &mut Call) -> usize {
    let (status, [address, bytes, ..]) = (call.forward(), call.arguments.map(|word| word as u64));
    if status as i32 == 0 {
        call.send(Event::DeviceUnmap { address, bytes });
    }
    status
}
