//! Has the interpreter call the agent with the GIL, so that the agent can put its wrappers and callbacks in.

use super::c_api::{Object, function};
use super::interpreter::{FIRST_WRAPPED_MINOR, INTERPRETER, Interpreter, READY, report_missed_objects};
use super::{delayed, displaced, exit, garbage, threads, tracing};
use crate::record::{Channel, session, settings, shield};
use crate::{intercept, os, thread};
use leakline_wire::{Event, Gap};
use libc::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

static ASKED_TO_ATTACH: AtomicBool = AtomicBool::new(false);
static ASKED_TO_CHECK: AtomicBool = AtomicBool::new(false);
/// [`attach`] has run, or never will.
static SETTLED: AtomicBool = AtomicBool::new(false);

/// Asks a started interpreter, once, to call [`attach`], and [`check_allocators`] whenever those have been set. It is
/// called now and then from the hooks.
#[inline(always)]
pub fn poll(channel: &mut Channel) {
    if let Some(python) = INTERPRETER.get().filter(|_| !SETTLED.load(Relaxed)) {
        ask_to_attach(python, channel);
    } else if displaced::may_have_changed() {
        ask_to_check_allocators();
    }
}

#[cold]
fn ask_to_check_allocators() {
    if let Some(python) = INTERPRETER.get().filter(|python| python.is_alive())
        && !ASKED_TO_CHECK.swap(true, Relaxed)
        && !python.add_pending_call(check_allocators)
    {
        ASKED_TO_CHECK.store(false, Relaxed);
    }
}

/// Runs on the main thread, with the GIL.
extern "C" fn check_allocators(_: usize) -> c_int {
    if let Some(python) = INTERPRETER.get() {
        displaced::check(python);
    }
    ASKED_TO_CHECK.store(false, Relaxed);
    0
}

#[cold]
fn ask_to_attach(python: &Interpreter, channel: &mut Channel) {
    if (python.is_initialized)() == 0 {
        return;
    }
    if !ASKED_TO_ATTACH.swap(true, Relaxed) {
        READY.store(true, Release);
        if python.minor < FIRST_WRAPPED_MINOR {
            SETTLED.store(true, Relaxed);
        } else if !ask(python) {
            ASKED_TO_ATTACH.store(false, Relaxed);
        }
    }
    // A program that embeds Python may leave all of it to other threads, and those run no pending calls.
    if !session::is_late() && (python.this_thread)() != 0 && threads::has_others(python) == Some(true) {
        report_missed_objects(channel);
    }
}

/// Returns whether [`attach`] will be called. A program that has run for long may have a main thread that only waits.
fn ask(python: &Interpreter) -> bool {
    extern "C-unwind" fn on_own_thread(_: usize) -> usize {
        attach_on_this_thread();
        0
    }
    if session::is_late() && !python.is_free_threaded && threads::has_others(python) != Some(false) {
        return os::keeping_errno(|| os::late::start_thread(on_own_thread, 0));
    }
    python.add_pending_call(attach)
}

/// Waits for the GIL, and does what [`attach`] does. It is for a thread of the agent's own, which Python ends by
/// unwinding its stack if it is exiting meanwhile.
pub fn attach_on_this_thread() -> Option<()> {
    let python = INTERPRETER.get().filter(|python| python.is_alive() && python.minor >= FIRST_WRAPPED_MINOR)?;
    READY.store(true, Release);
    ASKED_TO_ATTACH.store(true, Relaxed);
    // Without a GIL, the allocators can be wrapped only while no second thread runs Python.
    if python.is_free_threaded {
        ASKED_TO_ATTACH.store(python.add_pending_call(attach), Relaxed);
        return None;
    }
    let give_back = function!(python.exports, PyGILState_Release: fn(c_int));
    let state = function!(python.exports, PyGILState_Ensure: fn() -> c_int)();
    shield::around_call(|| put_in(python, threads::oldest(python)?));
    give_back(state);
    Some(())
}

/// Has the interpreter take the wrappers and the callback out again. It may run inside `malloc`.
pub fn detach() {
    extern "C" fn take_out(_: usize) -> c_int {
        if let Some(python) = INTERPRETER.get().filter(|_| session::watching().is_none()) {
            garbage::stop_watching(python);
            displaced::unwrap(python);
        }
        IS_TAKING_OUT.store(false, Relaxed);
        0
    }
    /// The interpreter has room for only a few pending calls, which the program may need.
    static IS_TAKING_OUT: AtomicBool = AtomicBool::new(false);
    ASKED_TO_ATTACH.store(false, Relaxed);
    if SETTLED.swap(false, Relaxed)
        && let Some(python) = INTERPRETER.get().filter(|python| python.is_alive())
        && !IS_TAKING_OUT.swap(true, Relaxed)
    {
        IS_TAKING_OUT.store(python.add_pending_call(take_out), Relaxed);
    }
}

/// Runs on the main thread, with the GIL.
extern "C" fn attach(_: usize) -> c_int {
    INTERPRETER.get().and_then(|python| put_in(python, (python.this_thread)()));
    0
}

/// The GIL must be held. `main_thread` is the state of the interpreter's first thread.
fn put_in(python: &Interpreter, main_thread: usize) -> Option<()> {
    /// Some of the interpreter's functions are wrapped for good.
    static HAS_WRAPPED: AtomicBool = AtomicBool::new(false);
    if session::watching().is_none() || SETTLED.swap(true, Relaxed) {
        return None;
    }
    garbage::watch(python);
    if !HAS_WRAPPED.swap(true, Relaxed) {
        exit::watch(python);
        if !settings::heap_is_off() || session::is_late() {
            tracing::watch(python);
        }
    }
    for api in intercept::apis() {
        api.python_has_started();
    }
    if !settings::heap_is_off() {
        wrap_allocators(python);
    }
    // This also says that all is in place.
    let modules = function!(python.exports, PyImport_GetModuleDict: fn() -> Object)() as u64;
    thread::send(Event::PythonRoots { modules, main_thread: main_thread as u64 });
    Some(())
}

fn wrap_allocators(python: &Interpreter) {
    if threads::may_run_in_parallel(python) {
        thread::with(|thread| report_missed_objects(&mut thread.channel));
        return;
    }
    delayed::find_queue(python);
    // The wrappers of an earlier session may be those for another way to watch the heap.
    displaced::unwrap(python);
    if displaced::wrap_and_watch(python.exports).is_none() {
        session::report(Gap::LostEvents);
    }
}
