//! The many ways to get memory from CUDA.

use super::objects::{Life, create_sized, created, import, making};
use super::{Stream, announce, ask, forward};
use crate::hook::Call;
use leakline_wire::{Event, Handle, Resource};

/// The size is the second argument.
pub fn allocate(call: &mut Call, resource: Resource) -> usize {
    create_sized(call, resource, Life::Context, call.arguments.0[1] as u64)
}

pub fn allocate_pitched(call: &mut Call) -> usize {
    let [_, _, width, height, ..] = call.arguments.0.map(|word| word as u64);
    let (status, handle, _reserved) = making(call, Resource::CudaMem, width.saturating_mul(height));
    if handle != Handle::NONE {
        // SAFETY: on success the driver has stored the pitch.
        let bytes = unsafe { call.arguments.read::<u64>(1) }.unwrap_or(width).saturating_mul(height);
        created(call, handle, Handle::NONE, bytes, bytes, Life::Context);
    }
    status
}

/// While the stream is being captured, this only adds a node: the memory comes and goes with the graph's launches.
pub fn allocate_on_stream(call: &mut Call, stream: Stream) -> usize {
    let mut capturing = 0i32;
    ask(call, c"cuStreamIsCapturing", [stream.value(call), &raw mut capturing as usize, 0]);
    if capturing != 0 {
        return import(call, Resource::CudaMem);
    }
    create_sized(call, Resource::CudaMem, Life::Own, call.arguments.0[1] as u64)
}

pub fn register(call: &mut Call) -> usize {
    announce(call, &[]);
    let [address, bytes, ..] = call.arguments.0.map(|word| word as u64);
    let status = forward(call, bytes);
    if status as i32 == 0 {
        created(call, Handle::new(Resource::CudaRegistered, address), Handle::NONE, bytes, 0, Life::Context);
    }
    status
}

/// The descriptor has this many extents, then a format and the number of channels.
pub fn create_array(call: &mut Call, extents: usize) -> usize {
    let descriptor = call.arguments.0[1] as *const u64;
    let bytes = (!descriptor.is_null()).then(|| {
        // SAFETY: the descriptor is whole, as the driver requires.
        let (sizes, [format, channels]) =
            unsafe { (std::slice::from_raw_parts(descriptor, extents), *descriptor.add(extents).cast::<[u32; 2]>()) };
        let element = match format {
            0x02 | 0x09 | 0x10 => 2,
            0x03 | 0x0a | 0x20 => 4,
            _ => 1,
        };
        sizes.iter().fold(element * u64::from(channels), |bytes, &size| bytes.saturating_mul(size.max(1)))
    });
    create_sized(call, Resource::CudaArray, Life::Context, bytes.unwrap_or(0))
}

/// `cuMemCreate`: memory without an address yet, on a device or on the host.
pub fn create_physical(call: &mut Call) -> usize {
    const ON_DEVICE: i32 = 1;
    let bytes = call.arguments.0[1] as u64;
    let (status, handle, _reserved) = making(call, Resource::CudaPhysical, bytes);
    if handle != Handle::NONE {
        // SAFETY: the driver has accepted the properties, whose third and fourth integers are the location.
        let [_, _, kind, device] = unsafe { call.arguments.read::<[i32; 4]>(2) }.unwrap_or_default();
        created(call, handle, Handle::NONE, bytes, 0, Life::On(if kind == ON_DEVICE { device } else { -1 }));
    }
    status
}

/// A mapping keeps its memory alive after the handle has been released.
pub fn map(call: &mut Call) -> usize {
    announce(call, &[(3, Resource::CudaPhysical)]);
    let (status, [address, bytes, _, physical, ..]) = (forward(call, 0), call.arguments.0.map(|word| word as u64));
    if status as i32 == 0 {
        let (mapping, parent) =
            (Handle::new(Resource::CudaMapping, address), Handle::new(Resource::CudaPhysical, physical));
        created(call, mapping, parent, 0, bytes, Life::Own);
    }
    status
}

pub fn unmap(call: &mut Call) -> usize {
    let [address, bytes, ..] = call.arguments.0.map(|word| word as u64);
    call.record(|recorder| recorder.send(Event::DeviceUnmap { address, bytes }));
    call.forward()
}
