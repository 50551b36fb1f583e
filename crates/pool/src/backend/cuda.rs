//! CUDA, through the driver API.

use super::library::{call, check, driver_api, or_out_of_memory};
use super::{Backend, Chunk, Handle, Queue, Signal, View, signal_of};
use crate::{Error, Fence, Result};
use std::sync::Arc;

driver_api! {
    "CUDA" in "libcuda.so.1";
    fn cuInit(u32) -> i32;
    fn cuDeviceGet(*mut i32, i32) -> i32;
    fn cuDevicePrimaryCtxRetain(*mut Handle, i32) -> i32;
    fn cuDevicePrimaryCtxRelease_v2(i32) -> i32;
    fn cuCtxGetCurrent(*mut Handle) -> i32;
    fn cuCtxSetCurrent(Handle) -> i32;
    fn cuMemAlloc_v2(*mut Handle, usize) -> i32;
    fn cuMemFree_v2(Handle) -> i32;
    fn cuMemcpyHtoDAsync_v2(Handle, *const u8, usize, Handle) -> i32;
    fn cuMemcpyDtoHAsync_v2(*mut u8, Handle, usize, Handle) -> i32;
    fn cuStreamCreate(*mut Handle, u32) -> i32;
    fn cuStreamDestroy_v2(Handle) -> i32;
    fn cuStreamIsCapturing(Handle, *mut i32) -> i32;
    fn cuStreamSynchronize(Handle) -> i32;
    fn cuStreamWaitEvent(Handle, Handle, u32) -> i32;
    fn cuEventCreate(*mut Handle, u32) -> i32;
    fn cuEventDestroy_v2(Handle) -> i32;
    fn cuEventRecord(Handle, Handle) -> i32;
    fn cuEventQuery(Handle) -> i32;
    fn cuEventSynchronize(Handle) -> i32;
}

const ERROR_OUT_OF_MEMORY: i32 = 2;
const ERROR_NOT_READY: i32 = 600;
const STREAM_NON_BLOCKING: u32 = 1;
const STREAM_PER_THREAD: Handle = 2;
const EVENT_DISABLE_TIMING: u32 = 2;
/// What CUDA promises of every allocation.
const ALIGNMENT: usize = 256;

/// A device's memory, in its primary context: the one that CUDA's runtime uses.
///
/// It works from any thread, and leaves that thread's current context as it was.
#[derive(Clone)]
pub struct Cuda(Arc<Context>);

struct Context {
    api: &'static Api,
    device: i32,
    handle: Handle,
}

impl Cuda {
    /// Opens the device of this number, or fails with [`Error::Unavailable`].
    pub fn new(ordinal: i32) -> Result<Self> {
        let (api, mut device, mut handle) = (api()?, 0, 0);
        // SAFETY: each pointer is to a local of the right type.
        unsafe {
            call!(api, cuInit(0)).map_err(unavailable)?;
            call!(api, cuDeviceGet(&mut device, ordinal)).map_err(|_| unavailable(format!("no device {ordinal}")))?;
            call!(api, cuDevicePrimaryCtxRetain(&mut handle, device))?;
        }
        Ok(Self(Arc::new(Context { api, device, handle })))
    }

    /// The `CUcontext`.
    pub fn context(&self) -> Handle {
        self.0.handle
    }

    /// Makes calls with the context current.
    fn within<T>(&self, calls: impl FnOnce(&Api) -> Result<T>) -> Result<T> {
        let (api, mut before) = (self.0.api, 0);
        // SAFETY: this context is retained, and the other is null or the thread's own.
        unsafe {
            call!(api, cuCtxGetCurrent(&mut before))?;
            if before == self.0.handle {
                return calls(api);
            }
            call!(api, cuCtxSetCurrent(self.0.handle))?;
            let outcome = calls(api);
            call!(api, cuCtxSetCurrent(before)).and(outcome)
        }
    }

    /// Makes an object that is destroyed on drop.
    fn create(&self, destroy: Destroy, make: impl FnOnce(&Api, &mut Handle) -> Result<()>) -> Result<Object> {
        let mut handle = 0;
        self.within(|api| make(api, &mut handle))?;
        Ok(Object { cuda: self.clone(), handle, destroy: Some(destroy) })
    }

    fn borrow(&self, handle: Handle) -> Object {
        Object { cuda: self.clone(), handle, destroy: None }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this balances the retain in `Cuda::new`.
        unsafe { (self.api.cuDevicePrimaryCtxRelease_v2)(self.device) };
    }
}

type Destroy = unsafe extern "C" fn(Handle) -> i32;

/// Memory, a stream or an event. The handle is valid for as long as this lasts.
struct Object {
    cuda: Cuda,
    handle: Handle,
    /// None if the program owns it.
    destroy: Option<Destroy>,
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy {
            // SAFETY: the handle is ours. The driver lets the pending work of a stream or an event finish.
            self.cuda.within(|_| Ok(unsafe { destroy(self.handle) })).ok();
        }
    }
}

struct Memory(Object);
struct Stream(Object);
struct Event(Object);

// SAFETY: the driver's allocations are distinct and aligned, its streams are in order, and an event follows them.
unsafe impl Backend for Cuda {
    fn alignment(&self) -> usize {
        ALIGNMENT
    }

    fn reserve(&self, bytes: usize) -> Result<Arc<dyn Chunk>> {
        // SAFETY: `out` is a place for a handle.
        let memory = self.create(self.0.api.cuMemFree_v2, |api, out| unsafe { call!(api, cuMemAlloc_v2(out, bytes)) });
        Ok(Arc::new(Memory(memory.map_err(|error| or_out_of_memory(error, &[ERROR_OUT_OF_MEMORY], bytes))?)))
    }

    fn new_queue(&self) -> Result<Arc<dyn Queue>> {
        // SAFETY: `out` is a place for a handle.
        let make = |api: &Api, out: &mut Handle| unsafe { call!(api, cuStreamCreate(out, STREAM_NON_BLOCKING)) };
        Ok(Arc::new(Stream(self.create(self.0.api.cuStreamDestroy_v2, make)?)))
    }

    unsafe fn adopt_queue(&self, stream: Handle) -> Result<Arc<dyn Queue>> {
        if stream == STREAM_PER_THREAD {
            return Err(Error::Invalid("the per-thread default stream differs from thread to thread: make a stream"));
        }
        Ok(Arc::new(Stream(self.borrow(stream))))
    }

    unsafe fn adopt_event(&self, event: Handle) -> Result<Fence> {
        Ok(Fence::new(Event(self.borrow(event))))
    }
}

impl Chunk for Memory {
    fn view(&self, offset: usize, _bytes: usize) -> Result<View> {
        Ok(View { handle: self.0.handle + offset, keepsake: None })
    }
}

impl Queue for Stream {
    fn handle(&self) -> Handle {
        self.0.handle
    }

    fn fence(&self) -> Result<Fence> {
        let (cuda, stream, mut capture) = (&self.0.cuda, self.0.handle, 0);
        // SAFETY: the stream and the new event are valid, and the pointers are to locals.
        cuda.within(|api| unsafe {
            call!(api, cuStreamIsCapturing(stream, &mut capture))?;
            if capture != 0 {
                return Err(Error::Invalid("the pool can't follow a stream while a graph is being captured on it"));
            }
            let make = |api: &Api, out: &mut Handle| call!(api, cuEventCreate(out, EVENT_DISABLE_TIMING));
            let event = cuda.create(api.cuEventDestroy_v2, make)?;
            call!(api, cuEventRecord(event.handle, stream))?;
            Ok(Fence::new(Event(event)))
        })
    }

    fn wait_for(&self, fence: Fence) -> Result<()> {
        let event = signal_of::<Event>(&fence)?;
        // SAFETY: both are valid, and the event may be destroyed while a stream waits for it.
        self.0.cuda.within(|api| unsafe { call!(api, cuStreamWaitEvent(self.0.handle, event.0.handle, 0)) })
    }

    fn bind_thread(&self) -> Result<()> {
        // SAFETY: the context is retained for as long as the window has this stream.
        unsafe { call!(self.0.cuda.0.api, cuCtxSetCurrent(self.0.cuda.context())) }
    }

    unsafe fn write(&self, view: Handle, data: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the view, and `data` is borrowed until the copy is done.
        self.0.cuda.within(|api| unsafe {
            call!(api, cuMemcpyHtoDAsync_v2(view, data.as_ptr(), data.len(), self.0.handle))?;
            call!(api, cuStreamSynchronize(self.0.handle))
        })
    }

    unsafe fn read(&self, view: Handle, data: &mut [u8]) -> Result<()> {
        // SAFETY: as for `write`.
        self.0.cuda.within(|api| unsafe {
            call!(api, cuMemcpyDtoHAsync_v2(data.as_mut_ptr(), view, data.len(), self.0.handle))?;
            call!(api, cuStreamSynchronize(self.0.handle))
        })
    }
}

impl Signal for Event {
    fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is valid.
        self.0.cuda.within(|api| match unsafe { (api.cuEventQuery)(self.0.handle) } {
            ERROR_NOT_READY => Ok(false),
            code => check("cuEventQuery", code).map(|()| true),
        })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is valid.
        self.0.cuda.within(|api| unsafe { call!(api, cuEventSynchronize(self.0.handle)) })
    }
}
