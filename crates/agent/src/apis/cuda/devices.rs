//! Which device a call is about, and what the collector is told of it.

use super::calls::call_driver;
use crate::intercept::Call;
use crate::record::session;
use leakline_wire::{Api, Event, pack_text, spell_uuid};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// A device with a higher number is not described.
pub const MAX_DEVICES: usize = 64;

/// The image that has described each device to the collector.
static DESCRIBED_BY: [AtomicU32; MAX_DEVICES] = [const { AtomicU32::new(0) }; MAX_DEVICES];

/// The current context and its device, or 0 and -1 if there is no context.
pub fn current(call: &Call) -> (u64, i32) {
    let (mut context, mut device) = (0u64, -1);
    if call_driver(call, c"cuCtxGetCurrent", [&raw mut context as usize]) && context != 0 {
        call_driver(call, c"cuCtxGetDevice", [&raw mut device as usize]);
    }
    (context, device)
}

/// Tells the collector about a device, once. Returns whether that was now.
pub fn describe(call: &Call, device: i32) -> bool {
    let image = session::image_number();
    if DESCRIBED_BY.get(device as usize).is_none_or(|by| by.swap(image, Relaxed) == image) {
        return false;
    }
    let (mut bytes, mut name, mut bus, mut uuid) = (0u64, [0u8; 128], [0u8; 32], [0u8; 16]);
    let mut version = 0;
    call_driver(call, c"cuDriverGetVersion", [&raw mut version as usize]);
    call_driver(call, c"cuDeviceTotalMem_v2", [&raw mut bytes as usize, device as usize]);
    call_driver(call, c"cuDeviceGetName", [name.as_mut_ptr() as usize, name.len() - 1, device as usize]);
    call_driver(call, c"cuDeviceGetPCIBusId", [bus.as_mut_ptr() as usize, bus.len() - 1, device as usize]);
    // The second version tells the parts of a divided GPU from each other.
    let has_uuid = [c"cuDeviceGetUuid_v2", c"cuDeviceGetUuid"]
        .iter()
        .any(|function| call_driver(call, function, [uuid.as_mut_ptr() as usize, device as usize]));
    let uuid = if has_uuid { spell_uuid(uuid) } else { String::new() };
    let [name, bus] = [&name[..], &bus[..]].map(|part| part.split(|&byte| byte == 0).next().unwrap_or_default());
    let mut text = [0; 32];
    let driver = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
    let text = pack_text(&[name, driver.as_bytes(), bus, uuid.as_bytes()], &mut text);
    call.send(Event::Device { api: Api::Cuda, number: device, bytes, text });
    true
}
