//! OpenCL 1.2 or later, through the ICD loader. A chunk is a buffer, and a block is a sub-buffer of it.

use super::library::{call, check, driver_api, or_out_of_memory};
use super::{Backend, Chunk, Handle, Queue, View};
use crate::{Error, Fence, Result};
use queue::{CommandQueue, Event};
use std::ptr::null_mut;
use std::sync::Arc;

driver_api! {
    "OpenCL" in "libOpenCL.so.1";
    fn clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    fn clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    fn clGetDeviceInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    fn clCreateContext(*const isize, u32, *const Handle, Handle, Handle, *mut i32) -> Handle;
    fn clRetainContext(Handle) -> i32;
    fn clReleaseContext(Handle) -> i32;
    fn clCreateBuffer(Handle, u64, usize, Handle, *mut i32) -> Handle;
    fn clCreateSubBuffer(Handle, u64, u32, *const [usize; 2], *mut i32) -> Handle;
    fn clReleaseMemObject(Handle) -> i32;
    fn clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    fn clGetCommandQueueInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    fn clRetainCommandQueue(Handle) -> i32;
    fn clReleaseCommandQueue(Handle) -> i32;
    fn clFlush(Handle) -> i32;
    fn clEnqueueMarkerWithWaitList(Handle, u32, *const Handle, *mut Handle) -> i32;
    fn clEnqueueBarrierWithWaitList(Handle, u32, *const Handle, *mut Handle) -> i32;
    fn clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const u8, u32, *const Handle, *mut Handle) -> i32;
    fn clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, *const Handle, *mut Handle) -> i32;
    fn clGetEventInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    fn clWaitForEvents(u32, *const Handle) -> i32;
    fn clRetainEvent(Handle) -> i32;
    fn clReleaseEvent(Handle) -> i32;
}

const DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
const DEVICE_MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
const DEVICE_MEM_BASE_ADDR_ALIGN: u32 = 0x1019;
const CONTEXT_PLATFORM: isize = 0x1084;
const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_PROPERTIES: u32 = 0x1093;
const QUEUE_OUT_OF_ORDER: u64 = 1;
const MEM_READ_WRITE: u64 = 1;
const BUFFER_CREATE_TYPE_REGION: u32 = 0x1220;
const EVENT_COMMAND_QUEUE: u32 = 0x11d0;
/// `CL_MEM_OBJECT_ALLOCATION_FAILURE`, `CL_OUT_OF_RESOURCES` and `CL_OUT_OF_HOST_MEMORY`.
const FULL: [i32; 3] = [-4, -5, -6];

/// One reference to an object of the driver.
struct Object {
    api: &'static Api,
    handle: Handle,
    release: unsafe extern "C" fn(Handle) -> i32,
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. The driver keeps the object for as long as commands use it.
        unsafe { (self.release)(self.handle) };
    }
}

/// Calls a function that gives a new object, and its status through a last argument.
macro_rules! create {
    ($api:expr, $name:ident($($argument:expr),*), $release:ident) => {{
        let mut code = 0;
        let handle = ($api.$name)($($argument,)* &mut code);
        check(stringify!($name), code).map(|()| Object { api: $api, handle, release: $api.$release })
    }};
}

/// Asks for a property of an object, which must have this integer type.
macro_rules! info {
    ($api:expr, $name:ident($object:expr, $property:expr) as $type:ty) => {{
        let mut value: $type = 0;
        call!($api, $name($object, $property, size_of::<$type>(), (&raw mut value).cast(), null_mut())).map(|()| value)
    }};
}

// It comes after the macros that it uses.
mod queue;

/// A device's memory, in one context.
#[derive(Clone)]
pub struct OpenCl {
    context: Arc<Object>,
    device: Handle,
    alignment: usize,
    largest_chunk_bytes: usize,
}

impl OpenCl {
    /// Makes a context for the device of this number, counted over all platforms, or fails with
    /// [`Error::Unavailable`].
    pub fn new(ordinal: usize) -> Result<Self> {
        let api = api()?;
        // SAFETY: `list` gives room for as many handles as it says, and the properties end in 0.
        unsafe {
            let platforms = list(|room, out, count| (api.clGetPlatformIDs)(room, out, count));
            let mut devices = platforms.into_iter().flat_map(|platform| {
                let devices =
                    list(|room, out, count| (api.clGetDeviceIDs)(platform, DEVICE_TYPE_ALL, room, out, count));
                devices.into_iter().map(move |device| (platform, device))
            });
            let (platform, device) = devices.nth(ordinal).ok_or_else(|| unavailable(format!("no device {ordinal}")))?;
            let properties = [CONTEXT_PLATFORM, platform as isize, 0];
            let context = create!(api, clCreateContext(properties.as_ptr(), 1, &device, 0, 0), clReleaseContext)?;
            Self::adopt(context.handle, device)
        }
    }

    /// Uses the program's own context, and retains it.
    ///
    /// # Safety
    /// These must be a `cl_context` and one of its devices, from the system's loader.
    pub unsafe fn adopt(context: Handle, device: Handle) -> Result<Self> {
        let api = api()?;
        // SAFETY: the caller's promise, and the properties have these types.
        unsafe {
            let alignment_bits = info!(api, clGetDeviceInfo(device, DEVICE_MEM_BASE_ADDR_ALIGN) as u32)?;
            let largest_chunk_bytes = info!(api, clGetDeviceInfo(device, DEVICE_MAX_MEM_ALLOC_SIZE) as u64)? as usize;
            call!(api, clRetainContext(context))?;
            let context = Arc::new(Object { api, handle: context, release: api.clReleaseContext });
            Ok(Self {
                context,
                device,
                alignment: (alignment_bits as usize / 8).next_power_of_two(),
                largest_chunk_bytes,
            })
        }
    }

    /// The `cl_context`.
    pub fn context(&self) -> Handle {
        self.context.handle
    }

    /// The `cl_device_id`.
    pub fn device(&self) -> Handle {
        self.device
    }
}

/// The handles that a call lists. It fails when there are none.
fn list(call: impl Fn(u32, *mut Handle, *mut u32) -> i32) -> Vec<Handle> {
    let mut count = 0;
    call(0, null_mut(), &mut count);
    let mut handles = vec![0; count as usize];
    if count > 0 && call(count, handles.as_mut_ptr(), null_mut()) == 0 { handles } else { Vec::new() }
}

struct Buffer(Object);

// SAFETY: buffers are distinct, only in-order queues are let in, and a marker follows all that came before it.
unsafe impl Backend for OpenCl {
    fn alignment(&self) -> usize {
        self.alignment
    }

    fn largest_chunk_bytes(&self) -> usize {
        self.largest_chunk_bytes
    }

    fn reserve(&self, bytes: usize) -> Result<Arc<dyn Chunk>> {
        let api = self.context.api;
        // SAFETY: the context is retained.
        let buffer =
            unsafe { create!(api, clCreateBuffer(self.context(), MEM_READ_WRITE, bytes, 0), clReleaseMemObject) };
        Ok(Arc::new(Buffer(buffer.map_err(|error| or_out_of_memory(error, &FULL, bytes))?)))
    }

    fn new_queue(&self) -> Result<Arc<dyn Queue>> {
        let api = self.context.api;
        // SAFETY: the context is retained, and the device is one of its own.
        let queue =
            unsafe { create!(api, clCreateCommandQueue(self.context(), self.device, 0), clReleaseCommandQueue) };
        Ok(Arc::new(CommandQueue(queue?)))
    }

    unsafe fn adopt_queue(&self, handle: Handle) -> Result<Arc<dyn Queue>> {
        let api = self.context.api;
        // SAFETY: the caller vouches for the queue, and the properties have these types.
        unsafe {
            if info!(api, clGetCommandQueueInfo(handle, QUEUE_CONTEXT) as Handle)? != self.context() {
                return Err(Error::Invalid("the queue is of another context than the pool"));
            }
            if info!(api, clGetCommandQueueInfo(handle, QUEUE_PROPERTIES) as u64)? & QUEUE_OUT_OF_ORDER != 0 {
                return Err(Error::Invalid(
                    "an out-of-order queue can't order the reuse of memory: use an in-order one",
                ));
            }
            call!(api, clRetainCommandQueue(handle))?;
        }
        Ok(Arc::new(CommandQueue(Object { api, handle, release: api.clReleaseCommandQueue })))
    }

    unsafe fn adopt_event(&self, handle: Handle) -> Result<Fence> {
        let api = self.context.api;
        // SAFETY: the caller vouches for the event, and the property has this type.
        unsafe {
            // Polling would not start the event's command. A user event has no queue.
            let queue = info!(api, clGetEventInfo(handle, EVENT_COMMAND_QUEUE) as Handle)?;
            if queue != 0 {
                call!(api, clFlush(queue))?;
            }
            call!(api, clRetainEvent(handle))?;
        }
        Ok(Fence::new(Event(Object { api, handle, release: api.clReleaseEvent })))
    }
}

impl Chunk for Buffer {
    fn view(&self, offset: usize, bytes: usize) -> Result<View> {
        let (Object { api, handle, .. }, region) = (&self.0, [offset, bytes]);
        // SAFETY: the buffer is retained, and a `cl_buffer_region` is two sizes.
        let part = unsafe {
            create!(*api, clCreateSubBuffer(*handle, 0, BUFFER_CREATE_TYPE_REGION, &region), clReleaseMemObject)
        };
        let part = part.map_err(|error| or_out_of_memory(error, &FULL, bytes))?;
        Ok(View { handle: part.handle, keepsake: Some(Box::new(part)) })
    }
}
