//! What a program gets in place of a function's address, whether it imports that or asks `GetProcAddress`.

use crate::arch::{Caller, enter_with_caller};
use crate::intercept::api::{apis, function_named};
use crate::intercept::stub;
use crate::os::Module;
use crate::record::shield;
use crate::thread::{self, Agent};
use std::ffi::CStr;
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::GetProcAddress;

const OWN_HOOK: &CStr = c"GetProcAddress";
/// A program asks itself for this, since it does not know what the agent's file is called.
const MARKS: &CStr = c"leakline_mark_v1";
/// A smaller "name" is a function's number.
const LEAST_ADDRESS: usize = 1 << 16;

/// The crate's root implements this for the [`Agent`].
pub trait SystemHooks {
    /// The hook for a function of the system's or of a C runtime's, which is at `real`.
    fn hook_for(name: &CStr, real: usize) -> Option<usize>;
}

/// Whether nearly every module that allocates or uses a device imports this name.
pub(super) fn is_hooked(name: &CStr) -> bool {
    name == OWN_HOOK || name == c"HeapAlloc" || function_named(name).is_some()
}

/// What is to stand for the function at `real`. Nothing if that is not watched, or is no function.
pub(super) fn replacement(name: &CStr, real: usize) -> Option<usize> {
    let is_function = || Module::at(real).is_some_and(|module| module.is_code(real) && !module.exports().is_agent());
    match function_named(name) {
        Some(function) => is_function().then(|| stub::wrap(function, real)),
        None if name == OWN_HOOK => is_function().then_some(enter as *const () as usize),
        None => Agent::hook_for(name, real),
    }
}

enter_with_caller!(enter, 2, get_address);
extern "C-unwind" fn get_address(module: HMODULE, name: *const u8, caller: Caller) -> usize {
    // SAFETY: these are the program's arguments.
    let real = unsafe { GetProcAddress(module, name) }.map_or(0, |function| function as usize);
    let ours = shield::own(|| {
        let name = match name as usize {
            ..LEAST_ADDRESS => Module::at(real)?.exports().name_of(real)?,
            // SAFETY: the real function has read it as a C string, unless it has refused the module first.
            _ => unsafe { crate::os::checked_string(name as usize) }?,
        };
        look_up(name, real, caller)
    });
    ours.flatten().unwrap_or(real)
}

fn look_up(name: &CStr, real: usize, caller: Caller) -> Option<usize> {
    if real == 0 {
        return Module::at(enter as *const () as usize).filter(|_| name == MARKS)?.exports().find(MARKS);
    }
    if let Some(wrap) = apis().find_map(|api| api.wrapper_for(name)) {
        return wrap(real);
    }
    // A loader that asks a driver, inside a device call, asks for calls that have been counted already.
    if let Some(function) = function_named(name)
        && thread::with(|thread| thread.calls.in_driver()) == Some(true)
    {
        let is_loader = |module: Module| apis().any(|api| api.is_loader(&module));
        let is_left_alone = function.api().is_some_and(|api| !api.watches_drivers());
        if is_left_alone || Module::at(caller.return_address()).is_some_and(is_loader) {
            return None;
        }
    }
    replacement(name, real)
}
