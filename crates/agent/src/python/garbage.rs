//! Tells the collector which frees are the cycle collector's, so that garbage is not taken for a leak.

use super::built_in::{Method, returning_none};
use super::c_api::{Object, function, ignoring_errors, imported};
use super::callback;
use super::interpreter::Interpreter;
use crate::thread;
use leakline_wire::{Event, Sweep};
use libc::{c_char, c_int};

const OLDEST_GENERATION: i64 = 2;

static ON_COLLECTION: Method = Method::new(on_collection as *const ());

/// The GIL must be held. The few objects made here are kept for good.
pub fn watch(interpreter: &Interpreter) -> Option<()> {
    let python = interpreter.exports;
    let append = function!(python, PyList_Append: fn(Object, Object) -> c_int);
    ignoring_errors(python, || {
        let callbacks = imported(python, c"gc", c"callbacks")?;
        (append(callbacks, ON_COLLECTION.to_function(python)?) == 0).then_some(())?;
        callback::find_flag(interpreter, callbacks)
    })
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
        let as_number = function!(python, PyLong_AsLong: fn(Object) -> i64);
        // A free-threaded build has no generations, whichever one it names.
        let is_full = interpreter.is_free_threaded || generation != 0 && as_number(generation) == OLDEST_GENERATION;
        thread::send(Event::Sweeping { sweep: if is_full { Sweep::AllGarbage } else { Sweep::YoungGarbage } });
        Some(())
    })
}
