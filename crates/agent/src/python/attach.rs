//! Has the interpreter call the agent with the GIL, so that the agent can put its wrappers and callbacks in.

use super::c_api::{Object, function};
use super::interpreter::{FIRST_WRAPPED_MINOR, INTERPRETER, Interpreter, READY, report_missed_objects};
use super::{delayed, displaced, exit, garbage, threads, tracing};
use crate::record::{Channel, session, settings};
use crate::{intercept, thread};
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
    let is_alive = |python: &&Interpreter| (python.is_initialized)() != 0 && (python.is_finalizing)() == 0;
    if let Some(python) = INTERPRETER.get().filter(is_alive)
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
        } else if !python.add_pending_call(attach) {
            ASKED_TO_ATTACH.store(false, Relaxed);
        }
    }
    // A program that embeds Python may leave all of it to other threads, and those run no pending calls.
    if (python.this_thread)() != 0 && threads::has_others(python) == Some(true) {
        report_missed_objects(channel);
    }
}

/// Runs on the main thread, with the GIL.
extern "C" fn attach(_: usize) -> c_int {
    let Some(python) = INTERPRETER.get() else { return 0 };
    SETTLED.store(true, Relaxed);
    garbage::watch(python);
    exit::watch(python);
    for api in intercept::apis() {
        api.python_has_started();
    }
    name_roots(python);
    if settings::heap_is_off() {
        return 0;
    }
    tracing::watch(python);
    if threads::may_run_in_parallel(python) {
        thread::with(|thread| report_missed_objects(&mut thread.channel));
        return 0;
    }
    delayed::find_queue(python);
    if displaced::wrap_and_watch(python.exports).is_none() {
        session::report(Gap::LostEvents);
    }
    0
}

fn name_roots(python: &Interpreter) -> Option<()> {
    let modules = function!(python.exports, PyImport_GetModuleDict: fn() -> Object)() as u64;
    thread::send(Event::PythonRoots { modules, main_thread: (python.this_thread)() as u64 });
    Some(())
}
