//! Calls that create, retain and release objects.

use super::calls::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, HAS_NO_DESTRUCTORS, ObjectArgument, announce, forward_with_status, handle, plain,
    succeeded,
};
use super::dispatch;
use super::size::Size;
use crate::intercept::Call;
use crate::limits::budget::{self, Reserved};
use leakline_wire::{Api, Event, Handle, ObjectFlags, Resource, pack_text};
use std::iter::empty;
use std::sync::atomic::Ordering::Relaxed;

/// A driver may destroy a buffer a moment after `clFinish` has returned.
const PATIENCE_MS: u32 = 20;

fn record_new(call: &Call, resource: Resource, value: u64, parent: Handle, bytes: u64) {
    // Asking for a device's default queue again returns the same one.
    let flags = ObjectFlags { stacks: resource == Resource::ClCommandQueue, on_host: false };
    call.send(Event::Create { handle: Handle::new(resource, value), parent, bytes, flags });
}

/// Makes one object, which keeps the first of `uses` alive.
pub fn create(call: &mut Call, resource: Resource, uses: &[ObjectArgument], size: Size) -> usize {
    announce(call, uses, empty());
    let asked = if budget::is_set() { size.bytes(call) } else { 0 };
    let Some(reserved) = call.reserve(asked, PATIENCE_MS) else { return refuse(call, asked) };
    let (object, status) = forward_with_status(call);
    if object != 0 {
        if resource == Resource::ClMem && asked > 0 {
            count_until_destroyed(call, object, reserved);
        }
        let parent = size.viewed(call).or(uses.first().map(|&used| handle(call, used)));
        record_new(call, resource, object as u64, parent.unwrap_or(Handle::NONE), size.bytes(call));
    } else if status != 0 && size.may_be_cause_of(status) {
        succeeded(call, status, size.bytes(call));
    }
    object
}

/// Fails a call that returns an object and stores its status, as a full device would.
fn refuse(call: &Call, bytes: u64) -> usize {
    // SAFETY: no driver has seen this pointer, but each stores through it, without a check, whenever a call fails.
    if let Some(status) = unsafe { (call.arguments[call.function.arity - 1] as *mut i32).as_mut() } {
        *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
    succeeded(call, CL_MEM_OBJECT_ALLOCATION_FAILURE, bytes);
    0
}

/// A buffer lives on after its release while a command or a sub-buffer uses it, so the driver is asked when it ends.
fn count_until_destroyed(call: &Call, memory: usize, reserved: Reserved) {
    type Destructor = extern "C" fn(usize, u64);
    extern "C" fn destroyed(_memory: usize, bytes: u64) {
        budget::give_back(bytes);
    }
    // SAFETY: this is the signature of that function.
    let set =
        |function| unsafe { std::mem::transmute::<usize, extern "C" fn(usize, Destructor, u64) -> i32>(function) };
    let bytes = reserved.keep();
    let function = dispatch::sibling(call, memory, c"clSetMemObjectDestructorCallback");
    if function.is_none_or(|function| set(function)(memory, destroyed, bytes) != 0) {
        budget::give_back(bytes);
        HAS_NO_DESTRUCTORS.store(true, Relaxed);
    }
}

/// `clCloneKernel`: the copy does not keep the original alive.
pub fn clone_kernel(call: &mut Call) -> usize {
    let copy = plain(call, &[(0, Resource::ClKernel)]);
    if copy != 0 {
        const CL_KERNEL_PROGRAM: u32 = 0x1194;
        let [program] = info(call, c"clGetKernelInfo", copy, CL_KERNEL_PROGRAM).unwrap_or([0]);
        record_new(call, Resource::ClKernel, copy as u64, Handle::new(Resource::ClProgram, program), 0);
    }
    copy
}

/// Shared virtual memory, whose size is the third argument and which has no status.
pub fn allocate_shared(call: &mut Call) -> usize {
    let bytes = call.arguments[2] as u64;
    let reserved = call.reserve(bytes, PATIENCE_MS);
    let pointer = if reserved.is_some() { plain(call, &[(0, Resource::ClContext)]) } else { 0 };
    if pointer != 0 {
        record_new(call, Resource::ClSvm, pointer as u64, handle(call, (0, Resource::ClContext)), bytes);
    } else if bytes > 0 {
        succeeded(call, CL_MEM_OBJECT_ALLOCATION_FAILURE, bytes);
    }
    pointer
}

/// Makes a list of objects. The last three arguments are its room, the list and its length.
pub fn create_many(call: &mut Call, resource: Resource, parent: ObjectArgument) -> usize {
    let (last, mut count) = (call.function.arity - 1, 0u32);
    if call.arguments[last] == 0 && call.arguments[last - 1] != 0 {
        call.arguments[last] = &raw mut count as usize;
    }
    let status = plain(call, &[parent]);
    if succeeded(call, status as i32, 0) {
        // SAFETY: the call has succeeded, and so has stored the length and, within the room that it was given, the
        // objects.
        let objects = unsafe {
            let count = call.arguments.read::<u32>(last).unwrap_or(0) as usize;
            call.arguments.list(last - 1, count.min(call.arguments.int(last - 2)))
        };
        for object in objects {
            record_new(call, resource, object, handle(call, parent), 0);
        }
    }
    status
}

/// Makes a context, and tells the collector about its first device.
pub fn create_context(call: &mut Call) -> usize {
    const CL_CONTEXT_DEVICES: u32 = 0x1081;
    const CL_DEVICE_GLOBAL_MEM_SIZE: u32 = 0x101f;
    const CL_DEVICE_NAME: u32 = 0x102b;
    const CL_DRIVER_VERSION: u32 = 0x102d;
    let context = create(call, Resource::ClContext, &[], Size::None);
    if context != 0
        && let Some([device, ..]) = info::<32>(call, c"clGetContextInfo", context, CL_CONTEXT_DEVICES)
        && let Some([bytes]) = info(call, c"clGetDeviceInfo", device as usize, CL_DEVICE_GLOBAL_MEM_SIZE)
    {
        let text_of = |what| info::<32>(call, c"clGetDeviceInfo", device as usize, what).unwrap_or_default();
        let (name, version) = (text_of(CL_DEVICE_NAME), text_of(CL_DRIVER_VERSION));
        let mut text = [0; 66];
        let text = pack_text(&[until_nul(&name), until_nul(&version)], &mut text);
        call.send(Event::Device { api: Api::Opencl, number: -1, bytes, text });
    }
    context
}

/// The C string that a driver has written into these words.
fn until_nul(words: &[u64]) -> &[u8] {
    // SAFETY: any words can be read as bytes.
    let (_, bytes, _) = unsafe { words.align_to::<u8>() };
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Asks one of the `clGet…Info` functions, unseen by the hooks.
pub fn info<const N: usize>(call: &Call, function: &std::ffi::CStr, object: usize, name: u32) -> Option<[u64; N]> {
    let mut value = [0; N];
    // SAFETY: all those functions have this signature, and the call below gives the buffer's true size.
    let get: extern "C" fn(usize, u32, usize, *mut u64, usize) -> i32 =
        unsafe { std::mem::transmute(dispatch::sibling(call, object, function)?) };
    (get(object, name, size_of_val(&value), value.as_mut_ptr(), 0) == 0).then_some(value)
}

pub fn retain(call: &mut Call, resource: Resource) -> usize {
    call.send(Event::Retain { handle: handle(call, (0, resource)) });
    call.forward()
}

pub fn release(call: &mut Call, object: ObjectArgument) -> usize {
    call.releasing(handle(call, object), |status| status == 0)
}

/// `clSVMFree`, which has no status.
pub fn free_shared(call: &mut Call) -> usize {
    call.releasing(handle(call, (1, Resource::ClSvm)), |_| true)
}

/// Registers a callback, which may get the object after the program has released it.
pub fn lend(call: &mut Call, resource: Resource) -> usize {
    call.send(Event::Lend { handle: handle(call, (0, resource)) });
    call.forward()
}
