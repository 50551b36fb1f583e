//! Contexts, which take their objects with them when they end, and the devices that they are on.

use super::ask;
use super::objects::{destroy, making};
use super::streams::forget_context;
use crate::hook::Call;
use leakline_wire::{Event, Handle, Resource, pack_text};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const MAX_DEVICES: usize = 64;
/// Each device's primary context.
static PRIMARY: [AtomicUsize; MAX_DEVICES] = [const { AtomicUsize::new(0) }; MAX_DEVICES];
/// The image that has described each device to the collector.
static DESCRIBED_BY: [AtomicU64; MAX_DEVICES] = [const { AtomicU64::new(0) }; MAX_DEVICES];

/// The current context and its device. Without one, 0 and -1.
pub fn current(call: &Call) -> (u64, i32) {
    let (mut context, mut device) = (0u64, -1);
    if ask(call, c"cuCtxGetCurrent", [&raw mut context as usize]) && context != 0 {
        ask(call, c"cuCtxGetDevice", [&raw mut device as usize]);
    }
    (context, device)
}

/// Tells the collector about a device, once.
pub fn describe(call: &Call, device: i32) {
    let image = crate::process::joined().map_or(0, |session| session.current.image.load(Relaxed).into());
    if DESCRIBED_BY.get(device as usize).is_none_or(|by| by.swap(image, Relaxed) == image) {
        return;
    }
    let (mut bytes, mut name, mut bus, mut uuid) = (0u64, [0u8; 128], [0u8; 32], [0u8; 16]);
    let mut version = 0;
    ask(call, c"cuDriverGetVersion", [&raw mut version as usize]);
    ask(call, c"cuDeviceTotalMem_v2", [&raw mut bytes as usize, device as usize]);
    ask(call, c"cuDeviceGetName", [name.as_mut_ptr() as usize, name.len() - 1, device as usize]);
    ask(call, c"cuDeviceGetPCIBusId", [bus.as_mut_ptr() as usize, bus.len() - 1, device as usize]);
    // The second version tells the parts of a divided GPU from each other.
    let has_uuid = [c"cuDeviceGetUuid_v2", c"cuDeviceGetUuid"]
        .iter()
        .any(|function| ask(call, function, [uuid.as_mut_ptr() as usize, device as usize]));
    let uuid = if has_uuid { spell_uuid(u128::from_be_bytes(uuid)) } else { String::new() };
    let [name, bus] = [&name[..], &bus[..]].map(|part| part.split(|&byte| byte == 0).next().unwrap_or_default());
    let mut text = [0; 32];
    let driver = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
    let text = pack_text(&[name, driver.as_bytes(), bus, uuid.as_bytes()], &mut text);
    call.record(|recorder| recorder.send(Event::Device { api: leakline_wire::Api::Cuda, number: device, bytes, text }));
}

/// As `nvidia-smi -L` does.
fn spell_uuid(uuid: u128) -> String {
    let [a, b, c, d] = [96, 80, 64, 48].map(|shift| uuid >> shift);
    format!("GPU-{a:08x}-{:04x}-{:04x}-{:04x}-{:012x}", b as u16, c as u16, d as u16, uuid & ((1 << 48) - 1))
}

fn ended(call: &Call, context: usize) {
    forget_context(call, context);
    call.record(|recorder| recorder.send(Event::ScopeEnded { scope: context as u64 }));
}

pub fn destroy_context(call: &mut Call) -> usize {
    // Another thread may get its handle for a new context before the call returns.
    forget_context(call, call.arguments.0[0]);
    let status = destroy(call, Resource::CudaContext);
    if status as i32 == 0 {
        ended(call, call.arguments.0[0]);
    }
    status
}

/// What was made under a green context belongs to the device's primary one, and lives on.
pub fn destroy_green_context(call: &mut Call) -> usize {
    let mut context = 0usize;
    if ask(call, c"cuCtxFromGreenCtx", [&raw mut context as usize, call.arguments.0[0]]) {
        forget_context(call, context);
    }
    destroy(call, Resource::CudaGreenContext)
}

/// `cuCtxDetach`, which gives up one reference to the current context. The last one takes the context with it.
pub fn detach_context(call: &mut Call) -> usize {
    let (status, context) = (destroy(call, Resource::CudaContext), call.arguments.0[0]);
    let mut current = context;
    if status as i32 == 0 && ask(call, c"cuCtxGetCurrent", [&raw mut current as usize]) && current != context {
        ended(call, context);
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
        ended(call, primary.load(Relaxed));
    }
    status
}
