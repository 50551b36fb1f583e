//! Finds the function that a caller would have reached if the agent did not export its name.
//!
//! A process can hold several loaders, most of them outside the global scope, so the answer depends on the caller.

use crate::arch::Caller;
use crate::hash;
use crate::os::{self, Module, lasting, loader, next};
use crate::record::shield;
use crate::thread::{self, Guard, Part};
use libc::{c_char, c_int, c_void};
use std::ffi::CStr;

/// An answer holds for one name at one call site, until a module is unloaded.
#[derive(Clone, Copy, PartialEq)]
struct Question {
    return_address: usize,
    /// The address of the name.
    name: usize,
    unloads: u32,
}

/// A thread's recent questions, each with the address of the real function.
pub struct Cache(&'static mut [(Question, usize)]);

impl Cache {
    const LENGTH: usize = 512;

    fn place(&mut self, question: Question) -> &mut (Question, usize) {
        &mut self.0[hash::place(question.return_address ^ question.name << 32, Self::LENGTH)]
    }
}

impl Part for Cache {
    fn new() -> Option<Cache> {
        // SAFETY: an entry is all integers. One of zeros answers no question, since no name lies at address 0.
        unsafe { lasting::zeroed(Self::LENGTH).map(Cache) }
    }

    /// The answers hold for any thread.
    fn move_to_this_thread(&mut self) {}
}

/// The function of this name that `caller` meant to call. Nothing if only the agent defines it.
pub fn real(name: &'static CStr, caller: Caller) -> Option<usize> {
    let question =
        Question { return_address: caller.return_address(), name: name.as_ptr() as usize, unloads: loader::unloads() };
    if let Some((known, real)) = thread::with(|thread| *thread.part::<Cache>().place(question))
        && known == question
    {
        return Some(real);
    }
    // While the guard is held, what the loader allocates for the search is not put down to the program.
    let guard = Guard::take();
    let real = os::keeping_errno(|| search(name, question.return_address))?;
    if let Some(mut guard) = guard {
        guard.with(|thread| *thread.part::<Cache>().place(question) = (question, real));
    }
    Some(real)
}

/// What the loader would bind `name` to for the code at `return_address`.
pub(super) fn in_scope_of(name: &CStr, return_address: usize) -> Option<usize> {
    // An agent that was loaded late comes last, and its hooks can't be found by their names.
    let others = if os::is_loaded_late() { libc::RTLD_DEFAULT } else { libc::RTLD_NEXT };
    if let Some(global) = real_dlsym(others, name) {
        return Some(global);
    }
    let library = Module::at(return_address).filter(|module| !module.is_program())?;
    // SAFETY: the name is a C string, and RTLD_NOLOAD only takes a reference to a module that is loaded.
    let handle = unsafe { libc::dlopen(library.name().as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    if handle.is_null() {
        return None;
    }
    let found = real_dlsym(handle, name);
    // SAFETY: this is the function's signature, and it gives back the reference that was just taken.
    unsafe { next!(dlclose: fn(*mut c_void) -> c_int)(handle) };
    found
}

fn search(name: &CStr, return_address: usize) -> Option<usize> {
    // After a tail call the return address is that of a module which may know no loader. Any loader will do then,
    // since objects carry their driver's dispatch table.
    let found = in_scope_of(name, return_address).or_else(|| shield::own(|| Module::first_definition(name))?);
    clear_dlerror();
    found
}

/// Clears the error that a miss of [`real_dlsym`] has left behind.
pub(super) fn clear_dlerror() {
    // SAFETY: it has no arguments, and its result is not used.
    unsafe { libc::dlerror() };
}

/// `handle` is one from `dlopen`, `RTLD_DEFAULT`, or `RTLD_NEXT`, which here means "after the agent".
pub(super) fn real_dlsym(handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: this is the function's signature. The handle is the loader's, or what the program is passing to it.
    let found = unsafe { next!(dlsym: fn(*mut c_void, *const c_char) -> usize)(handle, name.as_ptr()) };
    // It must not become a tail call, since `dlsym` looks at its return address.
    std::hint::black_box(Some(found)).filter(|&address| address != 0)
}
