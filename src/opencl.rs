//! The little OpenCL that `demo` uses. The loader is opened at run time, so leakline needs none.

use anyhow::{Result, ensure};
use libloading::Library;
use std::ptr::null_mut;

pub const LOADER: &str = if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" };

/// A handle, a pointer or a number.
pub type Word = usize;

pub struct OpenCl(&'static Library);

/// Calls an OpenCL function by name. All arguments are given as words.
macro_rules! call {
    ($cl:expr, $name:ident($($argument:expr),*) -> $result:ty) => {{
        // SAFETY: each use gives the function's arguments as the specification lists them.
        unsafe {
            $cl.function::<unsafe extern "C" fn($($crate::opencl::call!(@word $argument)),*) -> $result>(stringify!($name))?($($argument as $crate::opencl::Word),*)
        }
    }};
    (@word $argument:expr) => { $crate::opencl::Word };
}
pub(crate) use call;

pub fn check(status: i32) -> Result<()> {
    ensure!(status == 0, "OpenCL error {status}");
    Ok(())
}

impl OpenCl {
    pub fn open() -> Result<OpenCl> {
        // SAFETY: the loader's constructors are harmless. It is never unloaded, since drivers leave threads behind.
        Ok(OpenCl(Box::leak(Box::new(unsafe { Library::new(LOADER) }?))))
    }

    /// # Safety
    /// `T` must be the function's type.
    pub unsafe fn function<T: Copy>(&self, name: &str) -> Result<T> {
        // SAFETY: the caller vouches for the type.
        Ok(*unsafe { self.0.get::<T>(name.as_bytes()) }?)
    }

    pub fn platforms(&self) -> Result<Vec<Word>> {
        let (mut platforms, mut count) = (vec![0; 64], 0u32);
        call!(self, clGetPlatformIDs(platforms.len(), platforms.as_mut_ptr(), &raw mut count) -> i32);
        platforms.truncate(count as usize);
        Ok(platforms)
    }

    pub fn devices(&self, platform: Word) -> Result<Vec<Word>> {
        const CL_DEVICE_TYPE_ALL: u32 = !0;
        let (mut devices, mut count) = (vec![0; 64], 0u32);
        call!(self, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, devices.len(), devices.as_mut_ptr(), &raw mut count) -> i32);
        devices.truncate(count as usize);
        Ok(devices)
    }

    /// The answer of `clGetPlatformInfo` or `clGetDeviceInfo`, padded with zeros.
    pub fn info(&self, function: &str, object: Word, name: u32) -> Result<[u8; 1024]> {
        let mut value = [0; 1024];
        // SAFETY: both have this type, and are given the buffer's size.
        check(unsafe {
            let get: unsafe extern "C" fn(Word, u32, usize, *mut u8, *mut usize) -> i32 = self.function(function)?;
            get(object, name, value.len(), value.as_mut_ptr(), null_mut())
        })?;
        Ok(value)
    }

    pub fn text(&self, function: &str, object: Word, name: u32) -> Result<String> {
        let value = self.info(function, object, name)?;
        Ok(String::from_utf8_lossy(value.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned())
    }

    /// The first device of any platform.
    pub fn any_device(&self) -> Option<Word> {
        self.platforms().ok()?.into_iter().find_map(|platform| self.devices(platform).ok()?.first().copied())
    }

    pub fn device_name(&self, device: Word) -> Result<String> {
        const CL_DEVICE_NAME: u32 = 0x102b;
        self.text("clGetDeviceInfo", device, CL_DEVICE_NAME)
    }
}
