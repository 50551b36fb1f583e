//! The hooks in the loader. `dlopen` is jumped to and never called: it would search the agent's library path, not its
//! caller's.

use super::resolve::{in_scope_of, real_dlsym};
use super::{Jump, before, deep, function_named, stub};
use crate::os::elf::next;
use crate::os::module::{self, Module};
use crate::shield;
use crate::thread::Guard;
use libc::{c_char, c_int, c_void};
use std::ffi::CStr;

before!(dlopen, before_dlopen);
extern "C" fn before_dlopen(path: *const c_char, flags: c_int) -> Jump {
    shield::own(|| deep::note_request(path, flags));
    Jump { to: next!(dlopen), first_argument: path as usize }
}

/// The start-up code that compilers link into a library calls this if anything defines it. New modules are relocated
/// by then, and none of their constructors has run.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    shield::own(|| {
        module::note_loads();
        deep::redirect_new_modules();
    });
}

/// Either the result of `dlsym`, or the real `dlsym` to jump to.
#[repr(C)]
struct Answer {
    result: usize,
    jump_to: usize,
}

/// The real `dlsym` looks at its return address for `RTLD_NEXT` and `RTLD_DEFAULT`, so it must be jumped to.
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn dlsym() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "mov rdx, [rsp]",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {answer}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "test rdx, rdx",
        "jz 2f",
        "jmp rdx",
        "2: ret",
        ".cfi_endproc",
        answer = sym answer,
    )
}

extern "C" fn answer(handle: *mut c_void, name: *const c_char, return_address: usize) -> Answer {
    let ours = shield::own(|| {
        // SAFETY: dlsym's caller passes such a handle.
        unsafe { module::note_load_of(handle) };
        deep::catch_up(Some(handle));
        // SAFETY: dlsym's caller passes a C string.
        (!name.is_null()).then(|| look_up(handle, unsafe { CStr::from_ptr(name) }, return_address))?
    });
    match ours.flatten() {
        Some(result) => Answer { result, jump_to: 0 },
        None => Answer { result: 0, jump_to: next!(dlsym) },
    }
}

/// The result for a name that the agent hooks, or nothing to leave it to the real `dlsym`.
fn look_up(handle: *mut c_void, name: &CStr, return_address: usize) -> Option<usize> {
    if name == c"GetPjrtApi" && ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle) {
        return crate::cuda::pools::pjrt::wrap_getter(real_dlsym(handle, name)?);
    }
    let function = function_named(name)?;
    // A loader that asks a driver, inside a device call, asks for calls that have been counted already.
    let mut guard = Guard::take();
    let in_driver = guard.as_mut().and_then(|guard| guard.with(|thread| thread.calls.in_driver())) == Some(true);
    let is_loader = |module: Module| module.exports().find(c"clGetPlatformIDs").is_some();
    if in_driver && !handle.is_null() && Module::at(return_address).is_some_and(is_loader) {
        return None;
    }
    let is_agent = |address: usize| Module::at(address).is_some_and(|module| module.exports().is_agent());
    let found = match handle {
        // A caller that comes after the agent can't reach the agent's exports this way.
        libc::RTLD_NEXT if Module::at(return_address).is_some_and(|module| !module.name().is_empty()) => return None,
        libc::RTLD_NEXT => real_dlsym(handle, name),
        _ => match real_dlsym(handle, name) {
            // Asking whether a function exists must give the answer that it would without the agent.
            Some(address) if is_agent(address) && handle.is_null() => in_scope_of(name, return_address),
            Some(address) if is_agent(address) => real_dlsym(libc::RTLD_NEXT, name),
            found => found,
        },
    };
    if found.is_none() && handle.is_null() {
        // Fails once more, so that `dlerror` has a message.
        real_dlsym(libc::RTLD_NEXT, name);
    }
    Some(found.map_or(0, |real| stub::wrap(function, real)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    shield::own(|| deep::catch_up(Some(handle)));
    // SAFETY: dlclose's own signature and argument.
    module::noting_unloads(|| unsafe { next!(dlclose: fn(*mut c_void) -> c_int)(handle) })
}
