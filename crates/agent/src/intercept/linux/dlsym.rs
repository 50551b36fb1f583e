//! The hooks of `dlsym` and of the loader's other functions.

use super::resolve::{in_scope_of, real_dlsym};
use super::{deep, late, namesakes};
use crate::arch::{Answer, Jump, Saved, answer_or_jump, before, enter_with_saved};
use crate::intercept::api::{apis, function_named};
use crate::intercept::stub;
use crate::os::{self, Module, loader, next};
use crate::record::{session, shield};
use crate::thread::Guard;
use libc::{c_char, c_int, c_void};
use std::ffi::CStr;

// The real `dlopen` must be jumped to, or it would search the agent's library path and not its caller's.
before!(dlopen, before_dlopen);
extern "C" fn before_dlopen(path: *const c_char, flags: c_int) -> Jump {
    shield::own(|| deep::note_request(path, flags));
    Jump { to: next!(dlopen), first_argument: path as usize }
}

// The start-up code that compilers link into a library calls this if anything defines it. New modules are relocated by
// then, and none of the caller's constructors has run.
enter_with_saved!(
    #[unsafe(no_mangle)]
    __gmon_start__,
    module_starts
);
extern "C" fn module_starts(saved: &Saved) {
    shield::own(|| {
        loader::note_loads();
        if os::is_loaded_late() {
            return late::bind_new_modules();
        }
        if let Some(module) = Module::at(saved.caller().return_address()) {
            namesakes::unbind(&module);
        }
        deep::redirect_new_modules();
    });
}

// The real `dlsym` must be jumped to, since it looks at its return address for `RTLD_NEXT` and `RTLD_DEFAULT`.
answer_or_jump!(dlsym, answer);
extern "C" fn answer(handle: *mut c_void, name: *const c_char, return_address: usize) -> Answer {
    let ours = shield::own(|| {
        // SAFETY: the real `dlsym` follows the handle without a check, so a program has to pass a valid one.
        unsafe { loader::note_load_of(handle) };
        deep::catch_up(Some(handle));
        late::bind_new_modules();
        // SAFETY: it reads the name without a check too.
        (!name.is_null()).then(|| look_up(handle, unsafe { CStr::from_ptr(name) }, return_address))?
    });
    match ours.flatten() {
        Some(result) => Answer { result, jump_to: 0 },
        None => Answer { result: 0, jump_to: next!(dlsym) },
    }
}

/// The result for a name that the agent hooks, or nothing to leave it to the real `dlsym`.
fn look_up(handle: *mut c_void, name: &CStr, return_address: usize) -> Option<usize> {
    let is_one_library = ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle);
    if is_one_library && let Some(wrap) = apis().find_map(|api| api.wrapper_for(name)) {
        return wrap(real_dlsym(handle, name)?);
    }
    let function = function_named(name)?;
    // A loader that asks a driver, inside a device call, asks for calls that have been counted already. A dormant process
    // does not know which call it is in.
    let mut guard = Guard::take();
    let in_driver = guard.as_mut().and_then(|guard| guard.with(|thread| thread.calls.in_driver())) == Some(true);
    let is_loader = |module: Module| apis().any(|api| api.is_loader(&module));
    let is_asked_by_loader = || !handle.is_null() && Module::at(return_address).is_some_and(is_loader);
    if (in_driver || session::is_asleep()) && is_asked_by_loader() {
        return None;
    }
    if in_driver && !handle.is_null() && function.api().is_some_and(|api| !api.watches_drivers()) {
        return None;
    }
    let is_agent = |address: usize| Module::at(address).is_some_and(|module| module.exports().is_agent());
    let found = match handle {
        libc::RTLD_NEXT if os::is_loaded_late() => return None,
        libc::RTLD_DEFAULT if os::is_loaded_late() => Some(in_scope_of(name, return_address)?),
        // A caller that comes after the agent can't reach the agent's exports this way.
        libc::RTLD_NEXT if Module::at(return_address).is_some_and(|module| !module.is_program()) => return None,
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
    Some(found.map_or(0, |real| if namesakes::is_variable(name, real) { real } else { stub::wrap(function, real) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    shield::own(|| deep::catch_up(Some(handle)));
    let unloads = shield::own(loader::count_unloads);
    // SAFETY: this is the real function, with the program's argument.
    let status = late::while_unloading(|| unsafe { next!(dlclose: fn(*mut c_void) -> c_int)(handle) });
    shield::own(|| unloads.map(loader::note_unloads_since));
    status
}
