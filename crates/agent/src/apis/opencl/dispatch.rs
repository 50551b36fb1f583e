//! Watches a loader that is linked into its caller, so that no exported name and no `dlsym` lies on the way.
//!
//! Every loader asks each driver for its platforms, and then calls through the table at the start of each object.
//! When that question comes from outside any call that the agent has seen, stubs are put into the table.

use super::OpenCl;
use crate::intercept::{Call, HasTable, checked_read, stub};
use crate::os::{self, Module};
use crate::record::session;
use leakline_wire::{Api, Gap};
use std::ffi::CStr;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// The order of a dispatch table, which `cl_khr_icd` fixes.
const ORDER: &str = "clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clCreateContext clCreateContextFromType \
    clRetainContext clReleaseContext clGetContextInfo clCreateCommandQueue clRetainCommandQueue \
    clReleaseCommandQueue clGetCommandQueueInfo clSetCommandQueueProperty clCreateBuffer clCreateImage2D \
    clCreateImage3D clRetainMemObject clReleaseMemObject clGetSupportedImageFormats clGetMemObjectInfo \
    clGetImageInfo clCreateSampler clRetainSampler clReleaseSampler clGetSamplerInfo clCreateProgramWithSource \
    clCreateProgramWithBinary clRetainProgram clReleaseProgram clBuildProgram clUnloadCompiler clGetProgramInfo \
    clGetProgramBuildInfo clCreateKernel clCreateKernelsInProgram clRetainKernel clReleaseKernel clSetKernelArg \
    clGetKernelInfo clGetKernelWorkGroupInfo clWaitForEvents clGetEventInfo clRetainEvent clReleaseEvent \
    clGetEventProfilingInfo clFlush clFinish clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer \
    clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage \
    clEnqueueMapBuffer clEnqueueMapImage clEnqueueUnmapMemObject clEnqueueNDRangeKernel clEnqueueTask \
    clEnqueueNativeKernel clEnqueueMarker clEnqueueWaitForEvents clEnqueueBarrier clGetExtensionFunctionAddress \
    clCreateFromGLBuffer clCreateFromGLTexture2D clCreateFromGLTexture3D clCreateFromGLRenderbuffer \
    clGetGLObjectInfo clGetGLTextureInfo clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clGetGLContextInfoKHR \
    clGetDeviceIDsFromD3D10KHR clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR \
    clCreateFromD3D10Texture3DKHR clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR clSetEventCallback \
    clCreateSubBuffer clSetMemObjectDestructorCallback clCreateUserEvent clSetUserEventStatus \
    clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect clCreateSubDevicesEXT clRetainDeviceEXT \
    clReleaseDeviceEXT clCreateEventFromGLsyncKHR clCreateSubDevices clRetainDevice clReleaseDevice clCreateImage \
    clCreateProgramWithBuiltInKernels clCompileProgram clLinkProgram clUnloadPlatformCompiler clGetKernelArgInfo \
    clEnqueueFillBuffer clEnqueueFillImage clEnqueueMigrateMemObjects clEnqueueMarkerWithWaitList \
    clEnqueueBarrierWithWaitList clGetExtensionFunctionAddressForPlatform clCreateFromGLTexture \
    clGetDeviceIDsFromD3D11KHR clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR \
    clCreateFromD3D11Texture3DKHR clCreateFromDX9MediaSurfaceKHR clEnqueueAcquireD3D11ObjectsKHR \
    clEnqueueReleaseD3D11ObjectsKHR clGetDeviceIDsFromDX9MediaAdapterKHR clEnqueueAcquireDX9MediaSurfacesKHR \
    clEnqueueReleaseDX9MediaSurfacesKHR clCreateFromEGLImageKHR clEnqueueAcquireEGLObjectsKHR \
    clEnqueueReleaseEGLObjectsKHR clCreateEventFromEGLSyncKHR clCreateCommandQueueWithProperties clCreatePipe \
    clGetPipeInfo clSVMAlloc clSVMFree clEnqueueSVMFree clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap \
    clEnqueueSVMUnmap clCreateSamplerWithProperties clSetKernelArgSVMPointer clSetKernelExecInfo \
    clGetKernelSubGroupInfoKHR clCloneKernel clCreateProgramWithIL clEnqueueSVMMigrateMem clGetDeviceAndHostTimer \
    clGetHostTimer clGetKernelSubGroupInfo clSetDefaultDeviceCommandQueue clSetProgramReleaseCallback \
    clSetProgramSpecializationConstant clCreateBufferWithProperties clCreateImageWithProperties \
    clSetContextDestructorCallback";

/// Whether stubs have been put into any driver's table.
static PATCHED: AtomicBool = AtomicBool::new(false);

pub fn index_of(name: &[u8]) -> Option<usize> {
    ORDER.split(' ').position(|entry| entry.as_bytes() == name)
}

/// `clIcdGetPlatformIDsKHR`, whose arguments are the room in a list, that list, and the place for its length.
pub fn list_platforms(call: &mut Call) -> usize {
    let status = call.forward();
    if status as i32 != 0 || call.nested {
        return status;
    }
    // SAFETY: the call has succeeded, and so has filled the list and the length, where they were given.
    let platforms = unsafe {
        let count = call.arguments.read::<u32>(2).map_or(usize::MAX, |count| count as usize);
        call.arguments.list(1, count.min(call.arguments.int(0)))
    };
    for platform in platforms.filter(|&platform| platform != 0) {
        // SAFETY: the driver has just given this platform.
        if unsafe { patch(call.real, platform as usize) }.is_none() {
            session::report(Gap::UnseenLoader(Api::Opencl));
        }
    }
    status
}

/// Puts stubs into a platform's dispatch table. Nothing if that can't be done.
///
/// # Safety
/// `platform` must come from the driver whose code is at `in_driver`.
pub unsafe fn patch(in_driver: usize, platform: usize) -> Option<()> {
    // SAFETY: an object of an installable driver starts with the address of its table.
    let table = unsafe { *(platform as *const *mut usize) };
    let driver = Module::at(in_driver)?.key();
    // An older driver's table is shorter, and what follows it must not be taken for functions.
    // SAFETY: it is this platform's table.
    let last = unsafe { last_function(platform, table) };
    let length = index_of(last)? + 1;
    if !os::make_writable(table as usize, length * size_of::<usize>(), false) {
        return None;
    }
    PATCHED.store(true, Relaxed);
    for (index, name) in ORDER.split(' ').enumerate().take(length) {
        // SAFETY: the entry is an aligned word of the table, which is writable. Another loader may be calling through
        // it, and then gets either the real function or a stub for it.
        let entry = unsafe { AtomicUsize::from_ptr(table.add(index)) };
        let real = entry.load(Relaxed);
        if let Some(function) = OpenCl.table().named(name.as_bytes())
            && Module::at(real).is_some_and(|module| module.key() == driver)
        {
            entry.store(stub::wrap(function, real), Release);
        }
    }
    Some(())
}

/// The last function in the table of a platform of this version.
///
/// # Safety
/// `table` must be the dispatch table of `platform`.
unsafe fn last_function(platform: usize, table: *const usize) -> &'static [u8] {
    const CL_PLATFORM_VERSION: u32 = 0x901;
    let mut version = [0u8; 512];
    // SAFETY: clGetPlatformInfo is the table's second entry, and is given the buffer's size.
    unsafe {
        let info: extern "C" fn(usize, u32, usize, *mut u8, usize) -> i32 =
            std::mem::transmute(stub::unwrap(*table.add(1)));
        info(platform, CL_PLATFORM_VERSION, version.len(), version.as_mut_ptr(), 0);
    }
    match version["OpenCL ".len()..] {
        [b'3'..=b'9', ..] => b"clSetContextDestructorCallback",
        [b'2', b'.', b'1'..=b'9', ..] => b"clSetDefaultDeviceCommandQueue",
        [b'2', ..] => b"clSetKernelExecInfo",
        _ => b"clGetExtensionFunctionAddressForPlatform",
    }
}

/// Another function of the loader or driver that `call` goes to, for the agent's own use on `object`.
pub fn sibling(call: &Call, object: usize, name: &CStr) -> Option<usize> {
    if let Some(exported) = Module::at(call.real).and_then(|module| module.exports().find(name)) {
        return Some(exported);
    }
    // The names that are asked for are all in the table of OpenCL 1.2. The object may be one that the driver will
    // refuse.
    let index = index_of(name.to_bytes()).filter(|_| PATCHED.load(Relaxed))?;
    let table: usize = checked_read(object)?;
    let entry = checked_read(table.wrapping_add(index * size_of::<usize>()))?;
    Some(stub::unwrap(entry)).filter(|&function| function != 0)
}
