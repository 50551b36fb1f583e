//! Calls that make and destroy objects, contexts among them.

use super::{announce, ask, forward, out_of_memory, pools, throttle};
use crate::hook::Call;
use crate::limits::budget::{self, Reserved};
use leakline_wire::{Event, Handle, ObjectFlags, Resource};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const MAX_DEVICES: usize = 64;
/// Each device's primary context.
static PRIMARY: [AtomicUsize; MAX_DEVICES] = [const { AtomicUsize::new(0) }; MAX_DEVICES];
/// The image that has described each device to the collector.
static DESCRIBED_BY: [AtomicU64; MAX_DEVICES] = [const { AtomicU64::new(0) }; MAX_DEVICES];

/// What an object belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    /// The current context, whose end is its end too.
    Context,
    /// Nothing. It is counted under the current context's device.
    Own,
    /// Nothing, and it lies on this device.
    On(i32),
}

fn describe(call: &Call, device: i32) {
    let image = crate::process::joined().map_or(0, |session| session.current.image.load(Relaxed).into());
    if DESCRIBED_BY.get(device as usize).is_none_or(|by| by.swap(image, Relaxed) == image) {
        return;
    }
    let (mut bytes, mut name, mut bus) = (0u64, [0u8; 128], [0u8; 32]);
    let mut version = 0;
    ask(call, c"cuDriverGetVersion", [&raw mut version as usize, 0, 0]);
    ask(call, c"cuDeviceTotalMem_v2", [&raw mut bytes as usize, device as usize, 0]);
    ask(call, c"cuDeviceGetName", [name.as_mut_ptr() as usize, name.len() - 1, device as usize]);
    ask(call, c"cuDeviceGetPCIBusId", [bus.as_mut_ptr() as usize, bus.len() - 1, device as usize]);
    let (parts, mut text) =
        ([&name[..], &bus[..]].map(|part| part.split(|&byte| byte == 0).next().unwrap_or_default()), [0; 24]);
    let text = leakline_wire::pack_text(&parts, &mut text);
    call.record(|recorder| recorder.send(Event::CudaDevice { device: device as u64, bytes, version, text }));
}

/// Records a new object. `extent` is how many addresses it covers, from its handle on.
pub fn created(call: &Call, handle: Handle, parent: Handle, bytes: u64, extent: u64, life: Life) {
    let (mut context, mut device) = (0u64, if let Life::On(device) = life { device } else { -1 });
    if !matches!(life, Life::On(_)) && ask(call, c"cuCtxGetCurrent", [&raw mut context as usize, 0, 0]) && context != 0
    {
        ask(call, c"cuCtxGetDevice", [&raw mut device as usize, 0, 0]);
    }
    describe(call, device);
    let context = if life == Life::Context { context } else { 0 };
    let is_jaxs = handle.resource().is_some_and(Resource::is_device_memory)
        && pools::pjrt::is_in_plugin(call.caller().return_address());
    call.record(|recorder| {
        recorder.send(Event::Create { handle, parent, bytes, flags: ObjectFlags::default() });
        recorder.send(Event::Placed { handle, context, extent, device });
        if is_jaxs {
            recorder.send(Event::Capacity { handle });
        }
    });
    pools::look_for_cupy();
    if handle.resource() == Some(Resource::CudaPinned) {
        pools::look_for_pinned_pool();
    }
}

/// Makes the call, and returns its status and what it stored through its first argument. The bytes are set aside
/// for as long as the last result lives, which should be until the object has been recorded.
pub fn making(call: &Call, resource: Resource, bytes: u64) -> (usize, Handle, Option<Reserved>) {
    announce(call, &[]);
    let reserved = budget::reserve(call, if resource.is_device_memory() { bytes } else { 0 }, 0);
    let status = if reserved.is_some() { forward(call, bytes) } else { out_of_memory(call, bytes) };
    // SAFETY: on success the driver has stored a handle.
    let made = if status as i32 == 0 { unsafe { call.arguments.read(0) }.unwrap_or(0) } else { 0 };
    (status, Handle::new(resource, made), reserved)
}

pub fn create(call: &mut Call, resource: Resource, life: Life) -> usize {
    create_sized(call, resource, life, 0)
}

pub fn create_sized(call: &Call, resource: Resource, life: Life, bytes: u64) -> usize {
    let (status, handle, _reserved) = making(call, resource, bytes);
    if handle != Handle::NONE {
        let extent = if matches!(resource, Resource::CudaMem | Resource::CudaPinned) { bytes } else { 0 };
        created(call, handle, Handle::NONE, bytes, extent, life);
    }
    status
}

/// A call that gives a handle to something that the program does not own, and which may equal a released one.
pub fn import(call: &mut Call, resource: Resource) -> usize {
    let (status, handle, _) = making(call, resource, 0);
    call.record(|recorder| recorder.send(Event::Foreign { handle }));
    status
}

/// A call that stores a handle, to which the program then has one more reference.
pub fn retain(call: &mut Call, resource: Resource) -> usize {
    let (status, handle, _) = making(call, resource, 0);
    call.record(|recorder| recorder.send(Event::Retain { handle }));
    status
}

/// `cuStreamEndCapture`, which makes a graph unless the capture was into one that exists.
pub fn end_capture(call: &mut Call) -> usize {
    let status = super::plain(call, &[]);
    // SAFETY: on success the driver has stored a graph, if it was given a place.
    let graph = (status as i32 == 0).then(|| unsafe { call.arguments.read(1) }).flatten();
    graph.into_iter().filter(|&graph| graph != 0).for_each(|graph| {
        created(call, Handle::new(Resource::CudaGraph, graph), Handle::NONE, 0, 0, Life::Own);
    });
    status
}

/// Recorded first, since the handle can be given out again before the call returns.
pub fn destroy(call: &mut Call, resource: Resource) -> usize {
    call.record(|recorder| recorder.send(Event::Release { handle: Handle::new(resource, call.arguments.0[0] as u64) }));
    call.forward()
}

pub fn destroy_stream(call: &mut Call) -> usize {
    throttle::forget_stream(call, call.arguments.0[0]);
    destroy(call, Resource::CudaStream)
}

pub fn destroy_context(call: &mut Call) -> usize {
    throttle::forget_context(call.arguments.0[0]);
    call.record(|recorder| recorder.send(Event::ContextEnded { context: call.arguments.0[0] as u64 }));
    destroy(call, Resource::CudaContext)
}

/// `cuCtxDetach`, which gives up one reference to the current context. The last one takes the context with it.
pub fn detach_context(call: &mut Call) -> usize {
    let (status, context) = (destroy(call, Resource::CudaContext), call.arguments.0[0]);
    let mut current = context;
    if status as i32 == 0 && ask(call, c"cuCtxGetCurrent", [&raw mut current as usize, 0, 0]) && current != context {
        throttle::forget_context(context);
        call.record(|recorder| recorder.send(Event::ContextEnded { context: context as u64 }));
    }
    status
}

/// A device has one primary context however often it is retained, so that is no object of the program's.
pub fn retain_primary(call: &mut Call) -> usize {
    let (status, context, _) = making(call, Resource::CudaContext, 0);
    if let Some(primary) = PRIMARY.get(call.arguments.int(1)).filter(|_| context != Handle::NONE) {
        primary.store(context.value() as usize, Relaxed);
        describe(call, call.arguments.int(1) as i32);
    }
    status
}

/// A release or a reset, either of which may end the primary context.
pub fn release_primary(call: &mut Call, always_ends: bool) -> usize {
    let (status, device) = (call.forward(), call.arguments.int(0));
    let (mut flags, mut active) = (0u32, 1i32);
    ask(call, c"cuDevicePrimaryCtxGetState", [device, &raw mut flags as usize, &raw mut active as usize]);
    if let Some(primary) = PRIMARY.get(device).filter(|_| status as i32 == 0 && (always_ends || active == 0)) {
        throttle::forget_context(primary.load(Relaxed));
        call.record(|recorder| recorder.send(Event::ContextEnded { context: primary.load(Relaxed) as u64 }));
    }
    status
}
