//! Tells the collector which frees are the cycle collector's, so that garbage is not taken for a leak.

use super::built_in::{Method, returning_none};
use super::c_api::{Object, function, ignoring_errors, imported, some};
use super::callback;
use super::interpreter::Interpreter;
use crate::thread;
use leakline_wire::{Event, Sweep};
use libc::{c_char, c_int, c_long};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const OLDEST_GENERATION: c_long = 2;

static ON_COLLECTION: Method = Method::new(on_collection as *const ());

/// The agent's function in `gc.callbacks`, or zero while it has none there.
static CALLBACK: AtomicUsize = AtomicUsize::new(0);

/// The GIL must be held.
pub fn watch(interpreter: &Interpreter) -> Option<()> {
    let python = Some(interpreter.exports).filter(|_| CALLBACK.load(Relaxed) == 0)?;
    let append = function!(python, PyList_Append: fn(Object, Object) -> c_int);
    ignoring_errors(python, || {
        let (callbacks, function) = (imported(python, c"gc", c"callbacks")?, ON_COLLECTION.to_function(python)?);
        (append(callbacks, function) == 0).then_some(())?;
        CALLBACK.store(function, Relaxed);
        callback::find_flag(interpreter, callbacks)
    })
}

/// The GIL must be held.
pub fn stop_watching(interpreter: &Interpreter) -> Option<()> {
    let (python, function) = (interpreter.exports, some(CALLBACK.swap(0, Relaxed))?);
    callback::forget_flag();
    callback::note_stop();
    let item = function!(python, PyList_GetItem: fn(Object, isize) -> Object);
    let remove = function!(python, PySequence_DelItem: fn(Object, isize) -> c_int);
    ignoring_errors(python, || {
        let callbacks = imported(python, c"gc", c"callbacks")?;
        let count = function!(python, PyList_Size: fn(Object) -> isize)(callbacks);
        let index = (0..count).find(|&index| item(callbacks, index) == function)?;
        (remove(callbacks, index) == 0).then_some(())
    })?;
    function!(python, Py_DecRef: fn(Object))(function);
    Some(())
}

/// Gets "start" or "stop", and a dictionary that has the generation.
extern "C" fn on_collection(_: Object, arguments: Object) -> Object {
    returning_none(|interpreter| {
        let python = interpreter.exports;
        let size = function!(python, PyTuple_Size: fn(Object) -> isize)(arguments);
        let item = Some(function!(python, PyTuple_GetItem: fn(Object, isize) -> Object)).filter(|_| size == 2)?;
        let compare = function!(python, PyUnicode_CompareWithASCIIString: fn(Object, *const c_char) -> c_int);
        if compare(item(arguments, 0), c"start".as_ptr()) != 0 {
            callback::note_stop();
            thread::send(Event::Sweeping { sweep: Sweep::None });
            return Some(());
        }
        callback::note_start(interpreter);
        let generation = function!(python, PyDict_GetItemString: fn(Object, *const c_char) -> Object)(
            item(arguments, 1),
            c"generation".as_ptr(),
        );
        let as_number = function!(python, PyLong_AsLong: fn(Object) -> c_long);
        // A free-threaded build has no generations, whichever one it names.
        let is_full = interpreter.is_free_threaded || generation != 0 && as_number(generation) == OLDEST_GENERATION;
        thread::send(Event::Sweeping { sweep: if is_full { Sweep::AllGarbage } else { Sweep::YoungGarbage } });
        Some(())
    })
}
