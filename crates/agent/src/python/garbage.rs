//! Tells the collector which frees are the cycle collector's, so that garbage is not taken for a leak.

use super::{INTERPRETER, Object, callback, function, ignoring_errors, imported, send, some};
use crate::os::elf::Exports;
use leakline_wire::{Event, Sweep};
use libc::{c_char, c_int};

/// `PyMethodDef`.
#[repr(C)]
pub struct Method {
    name: *const c_char,
    pub function: *const (),
    pub flags: c_int,
    documentation: usize,
}

// SAFETY: it points to constants, and is never changed.
unsafe impl Sync for Method {}

impl Method {
    /// `function` takes a tuple of arguments as its second.
    pub const fn new(function: *const ()) -> Method {
        const METH_VARARGS: c_int = 1;
        Method { name: c"leakline".as_ptr(), function, flags: METH_VARARGS, documentation: 0 }
    }

    /// A new Python function that calls it.
    pub fn to_function(&'static self, python: Exports) -> Option<Object> {
        some(function!(python, PyCFunction_NewEx: fn(&Method, Object, Object) -> Object)(self, 0, 0))
    }
}

static ON_COLLECTION: Method = Method::new(on_collection as *const ());

/// The GIL must be held. The few objects made here are kept for good.
pub fn watch(python: Exports) -> Option<()> {
    let append = function!(python, PyList_Append: fn(Object, Object) -> c_int);
    ignoring_errors(python, || {
        let callbacks = imported(python, c"gc", c"callbacks")?;
        (append(callbacks, ON_COLLECTION.to_function(python)?) == 0).then_some(())?;
        callback::find_flag(python, callbacks)
    })
}

/// Runs a callback's body, and gives it the result `None`.
pub fn returning_none(body: impl FnOnce(Exports) -> Option<()>) -> Object {
    let run = || {
        let python = INTERPRETER.get()?.exports;
        body(python);
        let none = python.find(c"_Py_NoneStruct")?;
        function!(python, Py_IncRef: fn(Object))(none);
        Some(none)
    };
    run().unwrap_or(0)
}

/// Gets "start" or "stop", and a dictionary that has the generation.
extern "C" fn on_collection(_: Object, arguments: Object) -> Object {
    returning_none(|python| {
        let size = function!(python, PyTuple_Size: fn(Object) -> isize)(arguments);
        let item = Some(function!(python, PyTuple_GetItem: fn(Object, isize) -> Object)).filter(|_| size == 2)?;
        let compare = function!(python, PyUnicode_CompareWithASCIIString: fn(Object, *const c_char) -> c_int);
        if compare(item(arguments, 0), c"start".as_ptr()) != 0 {
            callback::note_stop();
            send(Event::Sweeping { sweep: Sweep::None });
            return Some(());
        }
        callback::note_start();
        let generation = function!(python, PyDict_GetItemString: fn(Object, *const c_char) -> Object)(
            item(arguments, 1),
            c"generation".as_ptr(),
        );
        let is_full = generation != 0 && function!(python, PyLong_AsLong: fn(Object) -> i64)(generation) == 2;
        send(Event::Sweeping { sweep: if is_full { Sweep::AllGarbage } else { Sweep::YoungGarbage } });
        Some(())
    })
}
