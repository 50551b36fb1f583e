//! Points the imports of modules at the hooks, as the loader would have done for a preloaded agent.

use super::changes::Changes;
use crate::intercept::api::function_named;
use crate::intercept::native::namesakes;
use crate::intercept::stub;
use crate::os::{self, Exports, Import, Module, loader};
use crate::record::session;
use crate::thread::{self, Agent};
use leakline_wire::Gap;
use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// These hooks are of use only as a program starts, or only to a preloaded agent.
const LEFT_ALONE: [&CStr; 5] = [c"__gmon_start__", c"__libc_start_main", c"dl_iterate_phdr", c"dlopen", c"prctl"];

/// The crate's root implements this for the [`Agent`].
pub trait UnexportedHooks {
    /// The hook for a function whose name the agent does not export, and the function that the hook goes on to.
    fn hook_named(name: &CStr) -> Option<[usize; 2]>;
}

/// Modules that are loaded from here on are to be bound.
static IS_BINDING: AtomicBool = AtomicBool::new(false);
/// The value of [`loader::loads`] up to which modules have been bound.
static BOUND_LOADS: AtomicU64 = AtomicU64::new(0);

pub(super) fn bind_all_modules() {
    BOUND_LOADS.store(0, Relaxed);
    IS_BINDING.store(true, Relaxed);
    bind_new_modules();
}

pub(super) fn stop_binding() {
    IS_BINDING.store(false, Relaxed);
}

/// Binds the modules that have come since the last call. It takes the loader's locks.
pub fn bind_new_modules() {
    if !IS_BINDING.load(Relaxed) {
        return;
    }
    let loads = loader::loads();
    let new_count = loads.saturating_sub(BOUND_LOADS.fetch_max(loads, Relaxed)) as usize;
    if new_count > 0 {
        let bind = |module: &Module, changes: &mut Changes| {
            if IS_BINDING.load(Relaxed) {
                bind_module(module, changes);
            }
        };
        thread::unwatched(|| os::keeping_errno(|| change_last_modules(new_count, bind)));
    }
}

/// Lets `change` have each of the last so many modules, while that is neither being loaded nor unloaded.
pub(super) fn change_last_modules(count: usize, mut change: impl FnMut(&Module, &mut Changes)) {
    let (loads, keys) = (loader::loads(), keys_of_modules());
    os::late::await_loader();
    loader::note_loads();
    for &key in &keys[keys.len().saturating_sub(count)..] {
        let Some(mut changes) = Changes::begin() else { return session::report(Gap::LostEvents) };
        Module::find_map(|module| {
            (module.key() == key).then_some(())?;
            // One that has come since may have the same address, and not be ready. It is bound when it starts.
            let later_count = (loader::loads() - loads) as usize;
            let is_later = later_count > 0 && keys_of_modules().iter().rev().take(later_count).any(|&last| last == key);
            if !is_later && !module.exports().is_agent() {
                change(&module, &mut changes);
                changes.end_module();
            }
            Some(())
        });
    }
}

fn keys_of_modules() -> Vec<usize> {
    let mut keys = Vec::new();
    Module::find_map(|module| {
        keys.push(module.key());
        None::<()>
    });
    keys
}

fn bind_module(module: &Module, changes: &mut Changes) {
    let Some(agent) = Exports::of_agent() else { return };
    for import in module.exports().imports().filter(|import| !import.is_variable) {
        let mut bind = || {
            let old = import.target();
            let hook = hook_for(&import, old, module, agent).filter(|&hook| hook != old);
            // SAFETY: the module is ready, the loader's lock is held, and the hook goes on to what the import leads to.
            hook.is_none_or(|hook| unsafe {
                changes.make(module, import.place(), [old, hook], import.name == c"dlclose")
            })
        };
        // The loader may be binding it lazily at this very moment.
        if !bind() && !bind() {
            session::report(Gap::DeepBinding);
        }
    }
}

/// What an import that leads to `target` is to lead to. Nothing if it is to stay as it is.
fn hook_for(import: &Import, target: usize, module: &Module, agent: Exports) -> Option<usize> {
    let name = import.name;
    let is_unbound = import.may_be_lazy && module.bytes_from(target).is_some();
    let Some(exported) = agent.find(name) else {
        let [hook, real] = Agent::hook_named(name)?;
        return (is_unbound || target == real).then_some(hook);
    };
    let is_in = |other: Exports| Module::at(target).is_some_and(|found| found.exports() == other);
    if target == 0 || is_in(agent) || LEFT_ALONE.contains(&name) {
        return None;
    }
    if let Some(function) = function_named(name) {
        // A loader's calls of its own functions are counted on their way in.
        if module.exports().has(name) || namesakes::is_variable(name, target) {
            return None;
        }
        return Some(if is_unbound { exported } else { stub::wrap(function, target) });
    }
    // The hook goes on to the first definition after the program's own, and must stand in for no other.
    let program = Exports::before_agent().next()?;
    let real = Exports::after_agent().find_map(|other| other.find(name)).filter(|_| !program.has(name))?;
    let has_other_allocator = name == c"malloc" && !is_unbound && target != real && !is_in(program);
    if has_other_allocator && !import.may_be_assigned {
        session::report(Gap::DeepBinding);
    }
    (is_unbound || target == real).then_some(exported)
}
