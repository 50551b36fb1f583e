//! Contexts: which of them share their objects, where each is current, and when it really ends.
//!
//! A context that is destroyed while it is current lives on until it is not. Shared objects end with the last context of
//! their group.

use super::calls::{is_true, place_on_display};
use super::current::{self, Context, Home, Namespace, System};
use super::driver::{Driver, Pointer};
use super::enums::{GL_RENDERER, GL_VERSION};
use super::live;
use crate::intercept::Call;
use crate::limits::locked::{self, Map, lock};
use crate::record::session;
use crate::{os, thread};
use leakline_wire::{Api, Event, Gap, Handle, Resource, pack_text};
use std::sync::Mutex;

/// A handle has room for so many namespaces. Their numbers come round again after that.
const NAMESPACES: u32 = 1 << 24;

struct Known {
    home: Home,
    /// Its `EGLDisplay`, or zero.
    display: usize,
    /// It is filled in when the context is first made current.
    driver: Option<Driver>,
    /// The id of the thread on which it is current.
    thread: Option<u32>,
    is_destroyed: bool,
}

struct Contexts {
    known: Map<Handle, Known>,
    last_namespace: u32,
    /// The latest of those that were not seen being made.
    older: Option<Handle>,
}

static CONTEXTS: Mutex<Contexts> = Mutex::new(Contexts { known: locked::empty(), last_namespace: 0, older: None });

impl Contexts {
    fn new_namespace(&mut self) -> Namespace {
        self.last_namespace = self.last_namespace % (NAMESPACES - 1) + 1;
        Namespace(self.last_namespace)
    }

    fn add(&mut self, handle: Handle, display: usize, shares_with: Handle) {
        let own = self.new_namespace();
        let home = match self.known.get(&shares_with) {
            Some(other) => Home { own, ..other.home },
            None => {
                // The handle as the scope ties a leaked context to its contents. But a group may outlive its first
                // context, whose handle is then given out again. An odd number is no context's address.
                let is_taken = self.known.values().any(|other| other.home.scope == handle.word());
                let stand_in = Handle::new(Resource::GlContext, u64::from(own.0) << u32::BITS | 1);
                Home { own, shared: self.new_namespace(), scope: if is_taken { stand_in } else { handle }.word() }
            }
        };
        self.known.insert(handle, Known { home, display, driver: None, thread: None, is_destroyed: false });
    }

    /// Ends a context with its own objects, and if it is the last of its group, with the shared ones too.
    fn end(&mut self, call: &Call, handle: Handle) {
        let Some(Known { home, .. }) = self.known.remove(&handle) else { return };
        let own_objects = live::remove_all(home.own);
        if self.known.values().any(|other| other.home.shared == home.shared) {
            call.record(|recorder| own_objects.into_iter().for_each(|handle| recorder.send(Event::Release { handle })));
        } else {
            live::remove_all(home.shared);
            call.send(Event::ScopeEnded { scope: home.scope });
        }
    }

    /// Ends those that have been destroyed and are current on no thread that still runs.
    fn end_unused(&mut self, call: &Call) {
        let is_unused = |known: &Known| known.thread.is_none_or(|id| os::thread_has_ended(os::process_id(), id));
        while let Some((&handle, _)) = self.known.iter().find(|(_, known)| known.is_destroyed && is_unused(known)) {
            self.end(call, handle);
        }
    }
}

fn context_at(call: &Call, index: usize) -> Handle {
    Handle::new(Resource::GlContext, call.arguments[index] as u64)
}

fn display_of(call: &Call, system: System) -> usize {
    if system == System::Egl { call.arguments[0] } else { 0 }
}

/// `shares_with` is the index of the argument that names a context of the new one's group.
pub fn create_context(call: &mut Call, system: System, shares_with: usize) -> usize {
    create(call, system, context_at(call, shares_with))
}

pub fn create_unshared_context(call: &mut Call, system: System) -> usize {
    create(call, system, Handle::NONE)
}

fn create(call: &mut Call, system: System, shares_with: Handle) -> usize {
    let context = call.forward();
    let handle = Handle::new(Resource::GlContext, context as u64);
    if handle != Handle::NONE {
        let mut contexts = lock(&CONTEXTS);
        // If the handle is known, the driver has ended that context in a way that was not seen.
        contexts.end(call, handle);
        contexts.end_unused(call);
        contexts.add(handle, display_of(call, system), shares_with);
        place_on_display(call, system, handle, 0);
    }
    context
}

/// It is recorded first, since another thread may get the handle for a new context before the call returns.
pub fn destroy_context(call: &mut Call, system: System, index: usize) -> usize {
    let handle = context_at(call, index);
    let mut contexts = lock(&CONTEXTS);
    // EGL refuses a context of another display.
    if contexts.known.get(&handle).is_none_or(|known| known.display == display_of(call, system)) {
        call.send(Event::Release { handle });
        contexts.known.entry(handle).and_modify(|known| known.is_destroyed = true);
        contexts.end_unused(call);
    }
    drop(contexts);
    call.forward()
}

/// `wglShareLists`, by which the second context, which has no objects yet, joins the group of the first.
pub fn share_lists(call: &mut Call) -> usize {
    let result = call.forward();
    let mut contexts = lock(&CONTEXTS);
    let group =
        contexts.known.get(&context_at(call, 0)).filter(|_| is_true(System::Wgl, result)).map(|first| first.home);
    if let Some((group, second)) = group.zip(contexts.known.get_mut(&context_at(call, 1))) {
        second.home = Home { own: second.home.own, ..group };
        let is_second = |context: &&mut Context| context.handle == context_at(call, 1);
        current::with(|current| current.context.as_mut().filter(is_second).map(|context| context.home = second.home));
    }
    result
}

/// `wglDeleteContext`, which first takes the context from the calling thread.
pub fn delete_context(call: &mut Call) -> usize {
    leave(call, |previous| previous.handle == context_at(call, 0));
    destroy_context(call, System::Wgl, 0)
}

/// `eglTerminate`, which destroys all that was made on a display.
pub fn terminate(call: &mut Call) -> usize {
    let (result, display) = (call.forward(), call.arguments[0]);
    if is_true(System::Egl, result) {
        let mut contexts = lock(&CONTEXTS);
        for known in contexts.known.values_mut().filter(|known| known.display == display) {
            known.is_destroyed = true;
        }
        call.send(Event::ScopeEnded { scope: display as u64 });
        contexts.end_unused(call);
    }
    result
}

/// `index` is that of the context, which is null to leave the thread without one.
pub fn make_current(call: &mut Call, system: System, index: usize) -> usize {
    let (result, handle) = (call.forward(), context_at(call, index));
    if !is_true(system, result) {
        call.send(Event::Call { handles: &[handle.word()] });
    } else if handle == Handle::NONE {
        leave(call, |previous| previous.system == system);
    } else {
        leave(call, |previous| previous.handle != handle);
        enter(call.real, system, handle, display_of(call, system));
    }
    result
}

/// `eglReleaseThread`.
pub fn release_thread(call: &mut Call) -> usize {
    let result = call.forward();
    leave(call, |previous| previous.system == System::Egl);
    result
}

/// Takes the thread's context from it, if `is_meant` says so.
fn leave(call: &Call, is_meant: impl Fn(&Context) -> bool) {
    let previous = current::with(|current| current.context.take_if(|context| is_meant(context)));
    let Some(previous) = previous.flatten() else { return };
    let mut contexts = lock(&CONTEXTS);
    // Another thread may have made it current since the call returned.
    let is_still_here = |known: &&mut Known| known.thread == Some(os::thread_id());
    if let Some(known) = contexts.known.get_mut(&previous.handle).filter(is_still_here) {
        known.thread = None;
        if known.is_destroyed {
            contexts.end(call, previous.handle);
        }
    }
}

/// Notes that a context is current on this thread. `in_library` is an address in the library that has made it so.
pub fn enter(in_library: usize, system: System, handle: Handle, display: usize) {
    let mut contexts = lock(&CONTEXTS);
    if !contexts.known.contains_key(&handle) {
        // It was made unseen. Its objects can still be followed. Those from before the watching are taken for one group,
        // or an object that one makes and another deletes would seem to leak.
        let older = contexts.older.filter(|_| session::is_late()).unwrap_or(Handle::NONE);
        contexts.add(handle, display, older);
        contexts.older = Some(handle);
    }
    let Some(known) = contexts.known.get_mut(&handle) else { return };
    known.thread = Some(os::thread_id());
    let (home, driver) = (known.home, known.driver);
    drop(contexts);
    let Some(driver) = driver.or_else(|| meet(in_library, system, handle)) else {
        return session::report(Gap::UnseenLoader(Api::Opengl));
    };
    current::with(|current| current.context = Some(Context { handle, system, home, driver }));
}

/// Asks a context that is current for the first time what it can do, and tells the collector of its device.
///
/// This is the one moment for it. Any call of EGL resets EGL's error, as the program's own call has just done.
fn meet(in_library: usize, system: System, handle: Handle) -> Option<Driver> {
    let get_address = match system {
        // Its extensions lie in the driver, and there is only one loader.
        System::Wgl => Pointer(os::Module::first_definition(system.get_address())?),
        _ => Pointer::beside(in_library, system.get_address()),
    };
    // SAFETY: it is that function of the library which has just made the context current.
    let driver = unsafe { Driver::of_current_context(get_address) }?;
    lock(&CONTEXTS).known.get_mut(&handle)?.driver = Some(driver);
    let mut room = [0; 32];
    let text = pack_text(&[driver.text(GL_RENDERER), driver.text(GL_VERSION)], &mut room);
    thread::send(Event::Device { api: Api::Opengl, number: -1, bytes: driver.device_bytes(), text });
    Some(driver)
}

pub fn forget_all() {
    // A thread that a fork has left behind may have the lock.
    if let Ok(mut contexts) = CONTEXTS.try_lock() {
        contexts.known.clear();
    }
}
