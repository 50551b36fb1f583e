//! The kernels on CUDA.

use super::{Device, Hold, Launch, checked};
use leakline_pool::backend::Cuda;
use leakline_pool::{Config, Pool, Result, Stream};
use libloading::Library;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

// SAFETY: the backend has opened it before.
pub static DRIVER: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");

/// Its module goes with the context.
pub struct Kit {
    pub backend: Cuda,
    functions: [usize; 3],
}

impl Kit {
    pub fn new() -> Result<Self> {
        let (mut kit, mut module) = (Self { backend: Cuda::new(0)?, functions: [0; 3] }, 0);
        kit.bind_thread()?;
        // SAFETY: these are the driver's signatures, the strings end in 0, and the results go to locals.
        unsafe {
            checked!(DRIVER, cuModuleLoadData(&mut module => *mut usize, PTX.as_ptr() => *const u8))?;
            for (out, name) in kit.functions.iter_mut().zip([c"fill", c"check", c"sum"]) {
                checked!(DRIVER, cuModuleGetFunction(
                    out => *mut usize, module => usize, name.as_ptr() => *const c_char
                ))?;
            }
        }
        Ok(kit)
    }

    pub fn bind_thread(&self) -> Result<()> {
        // SAFETY: the backend keeps the context.
        unsafe { checked!(DRIVER, cuCtxSetCurrent(self.backend.context() => usize)) }
    }
}

impl Device for Kit {
    fn pool(&self, config: Config) -> Pool {
        Pool::new(self.backend.clone(), config)
    }

    unsafe fn launch(&self, stream: &Stream, mut launch: Launch) -> Result<()> {
        self.bind_thread()?;
        let Launch { kernel, threads, a, b, words, value } = &mut launch;
        let mut arguments: [*mut c_void; 4] =
            [(&raw mut *a).cast(), (&raw mut *b).cast(), (&raw mut *words).cast(), (&raw mut *value).cast()];
        // SAFETY: the arguments are those of the kernels, and the caller vouches for the arrays.
        unsafe {
            checked!(DRIVER, cuLaunchKernel(
                self.functions[*kernel as usize] => usize,
                1 => u32, 1 => u32, 1 => u32,
                *threads => u32, 1 => u32, 1 => u32,
                0 => u32,
                stream.handle() => usize,
                arguments.as_mut_ptr() => *mut *mut c_void,
                null_mut() => *mut *mut c_void
            ))
        }
    }

    /// It gives way after 5 seconds, so that a call which waits for the whole device can't hang.
    fn hold(&self, stream: &Stream) -> Hold {
        type Release = Box<mpsc::Receiver<()>>;
        extern "C" fn block(release: Release) {
            release.recv_timeout(Duration::from_secs(5)).ok();
        }
        let (hold, release) = mpsc::channel();
        self.bind_thread().unwrap();
        // SAFETY: the driver calls `block` once, with the box.
        let status = unsafe {
            checked!(DRIVER, cuLaunchHostFunc(
                stream.handle() => usize, block => extern "C" fn(Release), Box::new(release) => Release
            ))
        };
        status.map(|()| Box::new(hold)).unwrap()
    }
}
