//! Finds the function that a caller would have reached if the agent did not export its name.
//!
//! A process can hold several loaders, most of them outside the global scope, so the answer depends on the caller.

use super::{Caller, Function};
use crate::os::elf::next;
use crate::os::module::{self, Module};
use crate::os::{self, lasting};
use crate::thread::{self, Guard};
use libc::{c_char, c_int, c_void};
use std::ffi::CStr;

#[derive(Clone, Copy)]
struct Resolved {
    return_address: usize,
    function: u16,
    unloads: u32,
    real: usize,
}

/// A thread's recent answers.
pub struct Cache(&'static mut [Resolved]);

impl Cache {
    const LENGTH: usize = 512;

    pub fn new() -> Option<Cache> {
        // SAFETY: plain integers; no function has the number 0.
        unsafe { lasting::zeroed(Self::LENGTH).map(Cache) }
    }

    fn place(&mut self, return_address: usize, function: u16) -> &mut Resolved {
        let hash = (return_address ^ usize::from(function) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &mut self.0[hash >> (usize::BITS - Self::LENGTH.ilog2())]
    }
}

pub fn real(function: &'static Function, caller: Caller) -> Option<usize> {
    let (return_address, number, unloads) = (caller.return_address(), function.number, module::unloads());
    let known = thread::with(|thread| *thread.calls.resolved.place(return_address, number));
    let current = |k: &Resolved| (k.return_address, k.function, k.unloads) == (return_address, number, unloads);
    if let Some(known) = known.filter(current) {
        return Some(known.real);
    }
    // Held so that what the loader allocates for the search is not put down to the program.
    let guard = Guard::take();
    let real = os::keeping_errno(|| search(function.name, return_address))?;
    let resolved = Resolved { return_address, function: number, unloads, real };
    guard.and_then(|mut guard| guard.with(|thread| *thread.calls.resolved.place(return_address, number) = resolved));
    Some(real)
}

/// What the loader would bind `name` to for the code at `return_address`.
pub fn in_scope_of(name: &CStr, return_address: usize) -> Option<usize> {
    real_dlsym(libc::RTLD_NEXT, name).or_else(|| {
        let module = Module::at(return_address).filter(|module| !module.name().is_empty())?;
        // SAFETY: RTLD_NOLOAD only takes a reference to the caller's own module, which is given back.
        unsafe {
            let handle = libc::dlopen(module.name().as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let found = Some(handle).filter(|handle| !handle.is_null()).and_then(|handle| real_dlsym(handle, name));
            if !handle.is_null() {
                next!(dlclose: fn(*mut c_void) -> c_int)(handle);
            }
            found
        }
    })
}

fn search(name: &CStr, return_address: usize) -> Option<usize> {
    // After a tail call the return address is that of a module which may know no loader. Any loader will do then,
    // since objects carry their driver's dispatch table.
    let found = in_scope_of(name, return_address).or_else(|| {
        Module::find_map(|module| Some(module.exports()).filter(|exports| !exports.is_agent())?.find(name))
    });
    // SAFETY: clears the error that a miss above left behind.
    unsafe { libc::dlerror() };
    found
}

pub fn real_dlsym(handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: dlsym's own signature. Its caller is the agent, so RTLD_NEXT means "after the agent".
    let found = unsafe { next!(dlsym: fn(*mut c_void, *const c_char) -> usize)(handle, name.as_ptr()) };
    std::hint::black_box(Some(found)).filter(|&address| address != 0)
}

/// The result of a function that nothing in the process defines. Only a weak reference gets this far, and without
/// the agent it would have been null.
pub fn missing(function: &Function) -> usize {
    match function.name.to_bytes() {
        [b'c', b'u', ..] => crate::cuda::CUDA_ERROR_NOT_INITIALIZED,
        _ => crate::opencl::result_without_loader(function),
    }
}
