//! PyTorch reports each tensor on a device to a function that can be hooked. Its pool of pinned memory reports nothing,
//! so that allocator's virtual function is wrapped.

use super::blocks::{Block, ON_HOST, block, given_back, taken};
use crate::arch::{Saved, call_for_large_result, enter_for_large_result, enter_with_saved};
use crate::intercept::resolve;
use crate::os::{Import, Module};
use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// `c10::DeviceType::CUDA`.
const CUDA: u8 = 1;

/// `c10::reportMemoryUsageToProfiler(pointer, signed size, allocated, reserved, device)`, which PyTorch calls for
/// every CUDA tensor, with or without a profiler.
static REPORT: &CStr = c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
/// The same before PyTorch 2.0, when all three sizes were signed.
static OLD_REPORT: &CStr = c"_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE";

static HAS_LOOKED_FOR_PINNED_POOL: AtomicBool = AtomicBool::new(false);
static REAL_ALLOCATE: AtomicUsize = AtomicUsize::new(0);
static REAL_DELETER: AtomicUsize = AtomicUsize::new(0);

/// `c10::DataPtr`, as far as it is pointers.
#[repr(C)]
struct DataPointer {
    data: usize,
    deleter: usize,
    context: usize,
}

enter_with_saved!(
    #[unsafe(no_mangle)]
    _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE,
    report,
    REPORT
);
enter_with_saved!(
    #[unsafe(no_mangle)]
    _ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE,
    report,
    OLD_REPORT
);

extern "C-unwind" fn report(saved: &Saved, name: &&'static CStr) {
    let arguments = saved.arguments(5);
    let [address, bytes, _, _, device, ..] = *arguments;
    if device as u8 == CUDA && address != 0 {
        block(address as u64, bytes as i64, ((device >> 8) as i8).into(), saved.caller());
    }
    if let Some(real) = resolve::real(name, saved.caller()) {
        // SAFETY: this is the real function, with PyTorch's arguments.
        unsafe { arguments.call(real) };
    }
}

/// Wraps the allocator of pinned memory, once, if PyTorch's library for CUDA has been loaded.
pub fn look_for_pinned_pool() {
    if !HAS_LOOKED_FOR_PINNED_POOL.load(Relaxed)
        && let Some(allocator) = pinned_allocator()
        && !HAS_LOOKED_FOR_PINNED_POOL.swap(true, Relaxed)
    {
        wrap_allocate(allocator);
    }
}

fn pinned_allocator() -> Option<usize> {
    // `at::getHostAllocator(DeviceType)` took the place of `at::cuda::getCachingHostAllocator()` in PyTorch 2.8.
    let names = [c"_ZN2at16getHostAllocatorEN3c1010DeviceTypeE", c"_ZN2at4cuda23getCachingHostAllocatorEv"];
    let getter = names.into_iter().find_map(Module::first_definition)?;
    // SAFETY: both return a pointer that is null or stays valid, and the second ignores the argument.
    let allocator = unsafe { std::mem::transmute::<usize, extern "C" fn(u8) -> usize>(getter)(CUDA) };
    (allocator != 0).then_some(allocator)
}

fn wrap_allocate(allocator: usize) -> Option<()> {
    /// `c10::Allocator` has the two entries of its destructor first.
    const ALLOCATE_SLOT: usize = 2;
    // SAFETY: PyTorch's allocator is a live object with virtual functions, and so starts with the address of their
    // table.
    let slot = unsafe { (*(allocator as *const *mut usize)).add(ALLOCATE_SLOT) };
    let module = Module::at(slot as usize)?;
    // SAFETY: the slot has just been found to lie in a loaded module.
    let entry = unsafe { Import::virtual_function(c"allocate", slot) };
    REAL_ALLOCATE.store(entry.target(), Release);
    // SAFETY: the module has been running, so it is relocated, and the wrapper passes every call on.
    unsafe { entry.point_at(enter_allocate as *const () as usize, &module) }
}

enter_for_large_result!(enter_allocate, allocate);

/// `DataPtr allocate(size_t)`, whose first two arguments are the place for its result and the allocator.
extern "C-unwind" fn allocate(saved: &Saved) -> usize {
    let ([place, allocator, bytes, ..], real) = (*saved.arguments(3), REAL_ALLOCATE.load(Acquire));
    // SAFETY: this is the real function, with its caller's arguments. When it returns, it has stored its result.
    let (result, pointer) =
        unsafe { (call_for_large_result(place, allocator, bytes, real), &mut *(place as *mut DataPointer)) };
    if pointer.data != 0 && is_pools_deleter(pointer.deleter, real) {
        pointer.deleter = delete as *const () as usize;
        let (key, address, bytes) = (pointer.context as u64, pointer.data as u64, bytes as u64);
        taken(Block { key, address, bytes, device: ON_HOST }, saved.caller());
    }
    result
}

/// The pool has one deleter, which lies beside its `allocate`. Any other word means that the layout is not the known
/// one.
fn is_pools_deleter(deleter: usize, allocate: usize) -> bool {
    let module = |address| Module::at(address).map(|module| module.key());
    if REAL_DELETER.load(Acquire) == 0 && module(deleter).is_some() && module(deleter) == module(allocate) {
        _ = REAL_DELETER.compare_exchange(0, deleter, AcqRel, Acquire);
    }
    deleter != 0 && deleter == REAL_DELETER.load(Acquire)
}

extern "C-unwind" fn delete(context: usize) {
    given_back(context as u64);
    // SAFETY: this stands in only for that deleter, which takes the context.
    unsafe { std::mem::transmute::<usize, extern "C-unwind" fn(usize)>(REAL_DELETER.load(Acquire))(context) }
}
