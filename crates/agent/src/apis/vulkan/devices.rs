//! Instances and devices, and what has to be remembered of a device to place its memory.
//!
//! The collector is told of each heap as of a device, since each fills up on its own.

use super::calls::announce;
use super::objects::{created, destroy, making};
use super::physical::{self, Facts, VERSION_1_1};
use crate::intercept::{Call, checked_read};
use crate::limits::locked::{Map, empty, lock};
use crate::os::Module;
use crate::record::session;
use leakline_wire::{Api, Event, Resource, pack_text, spell_uuid};
use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Where the memory of one type comes from.
#[derive(Clone, Copy)]
pub struct Heap {
    /// What the collector knows it by.
    pub number: i32,
    pub on_host: bool,
}

struct Device {
    facts: Facts,
    /// By memory type.
    heaps: Vec<Heap>,
    /// The [`session::image_number`] at which the collector was told of the heaps.
    described_in: u32,
    /// The loader's `vkGetImageMemoryRequirements`.
    get_image_requirements: Option<usize>,
}

/// What tells one heap from all others: its device's name and UUID, and its index.
type HeapKey = (String, Option<[u8; 16]>, usize);

const GET_IMAGE_REQUIREMENTS: &CStr = c"vkGetImageMemoryRequirements";

static DEVICES: Mutex<Map<usize, Device>> = Mutex::new(empty());
static HEAP_NUMBERS: Mutex<Map<HeapKey, i32>> = Mutex::new(empty());
/// Some instance was made for Vulkan 1.0. Its layers would complain of a newer question, so none is asked of any.
static HAS_OLD_INSTANCE: AtomicBool = AtomicBool::new(false);

pub fn create_instance(call: &mut Call) -> i32 {
    let [.., application] = call.checked_read::<[usize; 4]>(0).unwrap_or_default();
    let [.., version] = checked_read::<[u32; 12]>(application).unwrap_or_default();
    HAS_OLD_INSTANCE.fetch_or(version < VERSION_1_1, Relaxed);
    super::objects::create(call, Resource::VkInstance)
}

pub fn create_device(call: &mut Call) -> i32 {
    announce(call, []);
    let (status, handle) = making(call, Resource::VkDevice, 0);
    let Some(handle) = handle else { return status };
    created(call, handle, 0);
    let Some(loader) = Module::at(call.real) else { return status };
    // SAFETY: that loader has just made a device from this physical one.
    if let Some(facts) = unsafe { physical::facts(&loader, call.arguments[0], !HAS_OLD_INSTANCE.load(Relaxed)) } {
        let get_image_requirements = loader.exports().find(GET_IMAGE_REQUIREMENTS);
        let (heaps, described_in) = (describe(call, &facts), session::image_number());
        lock(&DEVICES).insert(handle.value() as usize, Device { facts, heaps, described_in, get_image_requirements });
    }
    status
}

/// What the program has not destroyed by now stays counted: Vulkan requires it to, and drivers do lose that memory.
pub fn destroy_device(call: &mut Call) -> usize {
    lock(&DEVICES).remove(&call.arguments[0]);
    destroy(call, Resource::VkDevice, 0)
}

/// Tells the collector of a device's heaps, and returns that of each memory type.
fn describe(call: &Call, facts: &Facts) -> Vec<Heap> {
    let (uuid, mut room) = (facts.uuid.map(spell_uuid).unwrap_or_default(), [0; 80]);
    let text = pack_text(&[facts.name.as_bytes(), facts.driver.as_bytes(), b"", uuid.as_bytes()], &mut room);
    let mut heaps = Vec::new();
    for (index, heap) in facts.memory.heaps().enumerate() {
        let (number, on_host) = (number_of((facts.name.clone(), facts.uuid, index)), heap.is_on_host());
        call.send(Event::Device { api: Api::Vulkan, number, bytes: heap.bytes, text });
        call.send(Event::Heap { api: Api::Vulkan, number, index: index as u32, on_host });
        heaps.push(Heap { number, on_host });
    }
    facts.memory.heaps_of_types().map_while(|index| heaps.get(index).copied()).collect()
}

fn number_of(key: HeapKey) -> i32 {
    let mut numbers = lock(&HEAP_NUMBERS);
    let next = numbers.len() as i32;
    *numbers.entry(key).or_insert(next)
}

pub fn forget_all() {
    // A thread that a fork has left behind may have the lock.
    if let Ok(mut devices) = DEVICES.try_lock() {
        devices.clear();
    }
}

/// Nothing for a device that was made before the agent came.
pub fn heap_of(call: &Call, memory_type: u32) -> Option<Heap> {
    let mut devices = lock(&DEVICES);
    let device = devices.get_mut(&call.arguments[0])?;
    if std::mem::replace(&mut device.described_in, session::image_number()) != session::image_number() {
        describe(call, &device.facts);
    }
    device.heaps.get(memory_type as usize).copied()
}

/// The memory that an image needs. It must be one that the call has just made.
pub fn image_bytes(call: &Call, image: u64) -> Option<u64> {
    let device = call.arguments[0];
    let known = lock(&DEVICES).get(&device).map(|known| known.get_image_requirements);
    let function = known.unwrap_or_else(|| Module::at(call.real)?.exports().find(GET_IMAGE_REQUIREMENTS))?;
    // The size, the alignment and the possible types.
    let mut requirements = [0u64; 3];
    // SAFETY: this is the function's signature. The device is alive, so its loader is still there.
    unsafe {
        std::mem::transmute::<usize, extern "C" fn(usize, u64, *mut [u64; 3])>(function)(
            device,
            image,
            &mut requirements,
        )
    };
    Some(requirements[0])
}
