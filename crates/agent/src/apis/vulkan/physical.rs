//! Asks the loader about a physical device.

use crate::os::Module;
use std::ffi::CStr;

pub const MAX_MEMORY_TYPES: usize = 32;
pub const VERSION_1_1: u32 = 1 << 22 | 1 << 12;
const VERSION_1_2: u32 = 1 << 22 | 2 << 12;

/// `VkPhysicalDeviceMemoryProperties`.
#[derive(Default)]
#[repr(C)]
pub struct Memory {
    type_count: u32,
    /// The flags of each type, and its heap.
    types: [[u32; 2]; MAX_MEMORY_TYPES],
    heap_count: u32,
    heaps: [Heap; 16],
}

/// `VkMemoryHeap`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Heap {
    pub bytes: u64,
    flags: u32,
}

impl Memory {
    /// The index of each type's heap.
    pub fn heaps_of_types(&self) -> impl Iterator<Item = usize> {
        self.types.iter().take(self.type_count as usize).map(|&[_, heap]| heap as usize)
    }

    pub fn heaps(&self) -> impl Iterator<Item = Heap> {
        self.heaps.iter().copied().take(self.heap_count as usize)
    }
}

impl Heap {
    pub fn is_on_host(self) -> bool {
        const DEVICE_LOCAL: u32 = 1;
        self.flags & DEVICE_LOCAL == 0
    }
}

/// A structure that can be chained to others. Its contents are read by their offsets.
#[repr(C)]
struct Chained<const BYTES: usize> {
    structure_type: u32,
    next: usize,
    contents: [u8; BYTES],
}

impl<const BYTES: usize> Chained<BYTES> {
    fn new(structure_type: u32) -> Self {
        Chained { structure_type, next: 0, contents: [0; BYTES] }
    }

    fn text_at(&self, offset: usize) -> String {
        let text = self.contents.get(offset..).and_then(|rest| CStr::from_bytes_until_nul(rest).ok());
        text.unwrap_or_default().to_string_lossy().into_owned()
    }
}

pub struct Facts {
    pub name: String,
    pub driver: String,
    /// Only Vulkan 1.1 tells it.
    pub uuid: Option<[u8; 16]>,
    pub memory: Memory,
}

/// `has_1_1` says whether the device's instance may be asked what Vulkan 1.1 added.
///
/// # Safety
/// `device` must be a physical device that this loader gave out.
pub unsafe fn facts(loader: &Module, device: usize, has_1_1: bool) -> Option<Facts> {
    const PROPERTIES_2: u32 = 1_000_059_001;
    const ID_PROPERTIES: u32 = 1_000_071_004;
    const DRIVER_PROPERTIES: u32 = 1_000_196_000;
    const DEVICE_NAME_AT: usize = 20;
    const DRIVER_INFO_AT: usize = 260;
    let ask = |name: &CStr, answer: usize| {
        let function = loader.exports().find(name)?;
        // SAFETY: each of the three functions takes the device, and a structure that is as large as `answer` is.
        unsafe { std::mem::transmute::<usize, extern "C" fn(usize, usize)>(function)(device, answer) };
        Some(())
    };
    let (mut properties, mut memory) = (Chained::<824>::new(PROPERTIES_2), Memory::default());
    let (mut ids, mut driver) = (Chained::<48>::new(ID_PROPERTIES), Chained::<520>::new(DRIVER_PROPERTIES));
    ask(c"vkGetPhysicalDeviceProperties", &raw mut properties.contents as usize)?;
    ask(c"vkGetPhysicalDeviceMemoryProperties", &raw mut memory as usize)?;
    let version = u32::from_ne_bytes(*properties.contents.first_chunk()?);
    let mut uuid = None;
    if has_1_1 && version >= VERSION_1_1 {
        ids.next = if version >= VERSION_1_2 { &raw mut driver as usize } else { 0 };
        properties.next = &raw mut ids as usize;
        let answered = ask(c"vkGetPhysicalDeviceProperties2", &raw mut properties as usize);
        uuid = answered.and_then(|()| ids.contents.first_chunk().copied());
    }
    let standard = format!("Vulkan {}.{}", version >> 22 & 0x7f, version >> 12 & 0x3ff);
    let driver = match driver.text_at(DRIVER_INFO_AT) {
        release if release.is_empty() => standard,
        release => format!("{release}, {standard}"),
    };
    Some(Facts { name: properties.text_at(DEVICE_NAME_AT), driver, uuid, memory })
}
