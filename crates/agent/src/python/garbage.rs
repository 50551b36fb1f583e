//! Tells the collector which frees are the cycle collector's, so that garbage is not taken for a leak.
//!
//! At exit the interpreter collects once more, and then frees everything else. That collection is made a moment
//! early here, from `atexit`, so that the two can be told apart.

use super::{INTERPRETER, Object, function, send};
use crate::os::elf::Exports;
use leakline_wire::{Event, Sweep};
use libc::{c_char, c_int};

/// `PyMethodDef`.
#[repr(C)]
pub struct Method {
    name: *const c_char,
    function: *const (),
    flags: c_int,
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
}

static ON_COLLECTION: Method = Method::new(on_collection as *const ());
static ON_EXIT: Method = Method::new(on_exit as *const ());

/// The GIL must be held. The few objects made here are kept for good.
pub fn watch(python: Exports) -> Option<()> {
    let import = function!(python, PyImport_ImportModule: fn(*const c_char) -> Object);
    let attribute = function!(python, PyObject_GetAttrString: fn(Object, *const c_char) -> Object);
    let new_function = function!(python, PyCFunction_NewEx: fn(&Method, Object, Object) -> Object);
    let append = function!(python, PyList_Append: fn(Object, Object) -> c_int);
    let new_tuple = function!(python, PyTuple_New: fn(isize) -> Object);
    let set_item = function!(python, PyTuple_SetItem: fn(Object, isize, Object) -> c_int);
    let call = function!(python, PyObject_CallObject: fn(Object, Object) -> Object);
    let some = |object: Object| (object != 0).then_some(object);
    let register = || {
        append(
            some(attribute(some(import(c"gc".as_ptr()))?, c"callbacks".as_ptr()))?,
            some(new_function(&ON_COLLECTION, 0, 0))?,
        );
        let arguments = some(new_tuple(1))?;
        set_item(arguments, 0, some(new_function(&ON_EXIT, 0, 0))?);
        some(call(some(attribute(some(import(c"atexit".as_ptr()))?, c"register".as_ptr()))?, arguments))
    };
    if register().is_none() {
        function!(python, PyErr_Clear: fn())();
    }
    Some(())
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
            send(Event::Sweeping { sweep: Sweep::None });
            return Some(());
        }
        let generation = function!(python, PyDict_GetItemString: fn(Object, *const c_char) -> Object)(
            item(arguments, 1),
            c"generation".as_ptr(),
        );
        let is_full = generation != 0 && function!(python, PyLong_AsLong: fn(Object) -> i64)(generation) == 2;
        send(Event::Sweeping { sweep: if is_full { Sweep::AllGarbage } else { Sweep::YoungGarbage } });
        Some(())
    })
}

/// Registered first, so it runs after the program's own.
extern "C" fn on_exit(_: Object, _: Object) -> Object {
    returning_none(|python| {
        function!(python, PyGC_Collect: fn() -> isize)();
        // The cache of attribute lookups keeps up to 4,096 names alive, and takes long to fill.
        let clear_cache = function!(python, PyType_ClearCache: fn() -> u32);
        send(Event::Sweeping { sweep: Sweep::Caches });
        clear_cache();
        send(Event::Sweeping { sweep: Sweep::None });
        send(Event::PythonEnding {});
        crate::ending::pause();
        Some(())
    })
}
