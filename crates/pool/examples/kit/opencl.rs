//! The kernels on OpenCL.

use super::{Device, Hold, Launch, checked, dynamic};
use leakline_pool::backend::OpenCl;
use leakline_pool::{Config, Pool, Result, Stream};
use libloading::Library;
use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex};

// SAFETY: the backend has opened it before.
pub static LOADER: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libOpenCL.so.1") }.unwrap());

const SOURCE: &str = concat!(include_str!("kernels.cl"), "\0");

/// Its kernels last until the process ends.
pub struct Kit {
    pub backend: OpenCl,
    /// A kernel's arguments are a part of it, so only one thread at a time may launch it.
    kernels: [Mutex<usize>; 3],
}

impl Kit {
    pub fn new() -> Result<Self> {
        let backend = OpenCl::new(0)?;
        // SAFETY: these are the loader's signatures, and the strings end in 0. A null object fails the next call.
        unsafe {
            let program = dynamic!(LOADER, clCreateProgramWithSource(
                backend.context() => usize, 1 => u32, &SOURCE.as_ptr() => *const *const u8, 0 => usize, 0 => usize
            ) -> usize);
            checked!(LOADER, clBuildProgram(
                program => usize, 0 => u32, 0 => usize, 0 => usize, 0 => usize, 0 => usize
            ))?;
            let kernels = [c"fill", c"check", c"sum"].map(|name| {
                dynamic!(LOADER, clCreateKernel(program => usize, name.as_ptr() => *const c_char, 0 => usize) -> usize)
            });
            Ok(Self { backend, kernels: kernels.map(Mutex::new) })
        }
    }

    /// Launches a kernel that waits for these events.
    ///
    /// # Safety
    /// As for [`Device::launch`].
    pub unsafe fn launch_after(&self, events: &[usize], stream: &Stream, launch: Launch) -> Result<()> {
        let kernel = self.kernels[launch.kernel as usize].lock().unwrap();
        let arguments: [(usize, *const c_void); 4] = [
            (size_of::<usize>(), (&raw const launch.a).cast()),
            (size_of::<usize>(), (&raw const launch.b).cast()),
            (4, (&raw const launch.words).cast()),
            (4, (&raw const launch.value).cast()),
        ];
        // SAFETY: the arguments are those of the kernels, and the caller vouches for the arrays.
        unsafe {
            for (index, (size, value)) in (0..).zip(arguments) {
                checked!(LOADER, clSetKernelArg(
                    *kernel => usize, index => u32, size => usize, value => *const c_void
                ))?;
            }
            checked!(LOADER, clEnqueueNDRangeKernel(
                stream.handle() => usize, *kernel => usize, 1 => u32,
                null() => *const usize, &(launch.threads as usize) => *const usize, null() => *const usize,
                events.len() as u32 => u32, events.first().map_or(null(), |_| events.as_ptr()) => *const usize,
                null_mut() => *mut usize
            ))
        }
    }

    pub fn user_event(&self) -> UserEvent {
        // SAFETY: the backend keeps the context.
        let handle =
            unsafe { dynamic!(LOADER, clCreateUserEvent(self.backend.context() => usize, 0 => usize) -> usize) };
        UserEvent { handle, status: 0 }
    }
}

/// A user event that is given its status when it is dropped.
pub struct UserEvent {
    pub handle: usize,
    pub status: i32,
}

impl Drop for UserEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe {
            checked!(LOADER, clSetUserEventStatus(self.handle => usize, self.status => i32)).unwrap();
            checked!(LOADER, clReleaseEvent(self.handle => usize)).unwrap();
        }
    }
}

impl Device for Kit {
    fn has_addresses(&self) -> bool {
        false
    }

    fn pool(&self, config: Config) -> Pool {
        Pool::new(self.backend.clone(), config)
    }

    unsafe fn launch(&self, stream: &Stream, launch: Launch) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_after(&[], stream, launch) }
    }

    fn hold(&self, stream: &Stream) -> Hold {
        let event = self.user_event();
        // SAFETY: the queue and the event are live, and the list has one event.
        let status = unsafe {
            checked!(LOADER, clEnqueueBarrierWithWaitList(
                stream.handle() => usize, 1 => u32, &event.handle => *const usize, null_mut() => *mut usize
            ))
        };
        status.map(|()| Box::new(event)).unwrap()
    }
}
