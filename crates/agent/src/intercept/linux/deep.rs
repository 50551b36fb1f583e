//! Plugins that are opened with `RTLD_DEEPBIND`. The loader binds them, and the libraries that come with them, to their
//! own dependencies first, and so past the agent.
//!
//! The hook of `dlopen` only notes the request. When the agent gets control again, in `__gmon_start__`, it points the
//! new modules' imports at the hooks. A plugin that does not call that is dealt with at the thread's next `dlsym`.
//! Whatever can't be redirected in time is reported as a gap.

use super::resolve::{clear_dlerror, real_dlsym};
use crate::intercept::api::function_named;
use crate::intercept::stub;
use crate::os::{self, Exports, Import, Module, loader};
use crate::record::session;
use crate::thread::{self, Part};
use leakline_wire::Gap;
use libc::{c_char, c_int, c_void};
use std::ffi::CStr;
use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A call of `dlopen` with `RTLD_DEEPBIND` whose outcome has not been looked at yet.
struct Request {
    file_name_hash: u64,
    /// [`loader::loads`] before the call.
    loads_before: u64,
}

/// A thread's [`Request`], if it has one.
pub struct OpenRequest(Option<Request>);

impl Part for OpenRequest {
    fn new() -> Option<OpenRequest> {
        Some(OpenRequest(None))
    }

    /// The request of a thread that has ended has still to be looked at.
    fn move_to_this_thread(&mut self) {}
}

/// How many threads have a [`Request`]. In nearly all programs none ever has, and the hooks here read only this.
static OPEN_REQUESTS: AtomicUsize = AtomicUsize::new(0);

/// Notes a call of `dlopen`, which is about to be made.
pub(super) fn note_request(path: *const c_char, flags: c_int) {
    catch_up(None);
    if flags & libc::RTLD_DEEPBIND == 0 || flags & libc::RTLD_NOLOAD != 0 {
        return;
    }
    // SAFETY: the program must leave the path as it is until `dlopen` returns.
    let Some(path) = (unsafe { os::checked_string(path as usize) }) else { return };
    let request = Request { file_name_hash: hash_of_file_name(path), loads_before: loader::loads() };
    thread::with(|thread| {
        thread.part::<OpenRequest>().0 = Some(request);
        OPEN_REQUESTS.fetch_add(1, Relaxed);
    });
}

/// For the moment between the relocation of new modules and their constructors. The loader's lock is held then, so the
/// plugin and the modules after it are those of this one call, and stay loaded.
pub(super) fn redirect_new_modules() {
    let Some((first, plugin)) = take_request().and_then(|request| request.plugin()) else { return };
    let modules = (first..).map_while(Module::nth);
    redirect(modules, plugin.exports().handle());
}

/// Deals with a request of this thread after which no `__gmon_start__` came. `handle` is one that the program is
/// passing to the loader right now, so its module can't be unloaded.
pub fn catch_up(handle: Option<*mut c_void>) {
    let Some((index, _)) = take_request().and_then(|request| request.plugin()) else { return };
    let held = handle.and_then(Module::with_handle);
    let Some(plugin) = held.filter(|held| Module::nth(index).is_some_and(|plugin| plugin.key() == held.key())) else {
        return session::report(Gap::DeepBinding);
    };
    redirect([plugin].into_iter(), handle);
    if plugin.exports().has_constructors() || Module::nth(index + 1).is_some() {
        session::report(Gap::DeepBinding);
    }
}

/// For the end of the process. Nothing is known of what another thread's request has loaded.
pub fn report_open_requests() {
    catch_up(None);
    if OPEN_REQUESTS.load(Relaxed) != 0 {
        session::report(Gap::DeepBinding);
    }
}

fn take_request() -> Option<Request> {
    (OPEN_REQUESTS.load(Relaxed) != 0).then_some(())?;
    let request = thread::with(|thread| thread.part::<OpenRequest>().0.take())??;
    OPEN_REQUESTS.fetch_sub(1, Relaxed);
    Some(request)
}

/// The loader may add a folder to a path, but keeps its last part.
fn hash_of_file_name(path: &CStr) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default());
    hasher.finish()
}

impl Request {
    /// The module that was asked for and its place in the load order, unless it failed to load or was loaded already.
    fn plugin(&self) -> Option<(usize, Module)> {
        let (mut count, mut found) = (0, None);
        Module::find_map(|module| {
            if hash_of_file_name(module.name()) == self.file_name_hash {
                found = Some((count, module));
            }
            count += 1;
            None::<()>
        });
        let new_count = (loader::loads() - self.loads_before) as usize;
        found.filter(|&(index, _)| count - index <= new_count)
    }
}

/// Points the imports of `modules` at the hooks. `scope` is the handle of the plugin that they came with.
fn redirect(modules: impl Iterator<Item = Module>, scope: Option<*mut c_void>) {
    let agent = Exports::of_agent();
    os::keeping_errno(|| {
        for module in modules {
            for import in module.exports().imports() {
                let Some(hook) = agent.and_then(|agent| agent.find(import.name)) else { continue };
                if scope.and_then(|scope| redirect_import(&import, hook, &module, scope)).is_none() {
                    session::report(Gap::DeepBinding);
                }
            }
        }
    });
}

/// Nothing if its calls stay unseen. They must end up where they would have without the agent.
fn redirect_import(import: &Import, hook: usize, module: &Module, scope: *mut c_void) -> Option<()> {
    let is_in_module = |address| module.bytes_from(address).is_some();
    let is_unbound = import.may_be_lazy && is_in_module(import.target());
    let real = if is_unbound { look_up(scope, import.name).unwrap_or(hook) } else { import.target() };
    let target = match function_named(import.name) {
        _ if real == hook => return Some(()),
        // A loader's calls of its own functions have been counted on their way in.
        Some(_) if is_in_module(real) || super::namesakes::is_variable(import.name, real) => return Some(()),
        Some(function) => stub::wrap(function, real),
        // The hook goes on to the first definition after the agent. With another allocator in front of libc, or in
        // the plugin, that is not the function which the plugin is bound to.
        None => (Exports::after_agent().find_map(|module| module.find(import.name)) == Some(real)).then_some(hook)?,
    };
    // SAFETY: the module is relocated, since its start-up code runs or its handle is in use. The target calls `real`.
    unsafe { import.point_at(target, module) }
}

/// What a lazy import will be bound to, unless the search goes on to the global scope and so finds the agent.
fn look_up(scope: *mut c_void, name: &CStr) -> Option<usize> {
    let found = real_dlsym(scope, name);
    // The program's call of the loader resets the error anyway.
    clear_dlerror();
    found
}
