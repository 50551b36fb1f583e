//! CuPy's pool has no native hook, so a few lines of Python are run once it has been imported.

use super::built_in::{Method, returning_none};
use super::{INTERPRETER, Object, READY, function, some};
use crate::cuda::pools;
use crate::hook::{Caller, enter_with_caller};
use crate::os::{self, elf::Exports};
use libc::{c_char, c_int};
use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const HOOK: &CStr = os::c_string(concat!(include_str!("cupy_hook.py"), "\0"));
static NOTE: Method = Method::new(enter_note as *const ());
/// A look is on its way, or CuPy has been found.
static LOOKING: AtomicBool = AtomicBool::new(false);

/// Asks the interpreter to look whether CuPy has been imported.
pub fn look_for_cupy() {
    let ask = || {
        let python = INTERPRETER.get().filter(|python| python.layout.is_some() && (python.is_finalizing)() == 0)?;
        Some(function!(python.exports, Py_AddPendingCall: fn(extern "C" fn(usize) -> c_int, usize) -> c_int)(look, 0))
    };
    if READY.load(Relaxed) && !LOOKING.swap(true, Relaxed) && os::keeping_errno(ask) != Some(0) {
        LOOKING.store(false, Relaxed);
    }
}

extern "C" fn look(_: usize) -> c_int {
    LOOKING.store(INTERPRETER.get().and_then(|python| install(python.exports)).is_some(), Relaxed);
    0
}

/// The GIL is held. The few objects made here are kept for good.
fn install(python: Exports) -> Option<()> {
    const FILE_INPUT: c_int = 257;
    let get = function!(python, PyDict_GetItemString: fn(Object, *const c_char) -> Object);
    let set = function!(python, PyDict_SetItemString: fn(Object, *const c_char, Object) -> c_int);
    let hooks =
        some(get(function!(python, PyImport_GetModuleDict: fn() -> Object)(), c"cupy.cuda.memory_hook".as_ptr()))?;
    // It may still be in the middle of its import.
    (function!(python, PyObject_HasAttrString: fn(Object, *const c_char) -> c_int)(hooks, c"MemoryHook".as_ptr()) == 1)
        .then_some(())?;
    let run = || {
        let globals = some(function!(python, PyDict_New: fn() -> Object)())?;
        set(globals, c"__builtins__".as_ptr(), function!(python, PyEval_GetBuiltins: fn() -> Object)());
        set(
            globals,
            c"note".as_ptr(),
            some(function!(python, PyCFunction_NewEx: fn(&Method, Object, Object) -> Object)(&NOTE, 0, 0))?,
        );
        let compile = function!(python, Py_CompileString: fn(*const c_char, *const c_char, c_int) -> Object);
        let code = some(compile(HOOK.as_ptr(), c"<frozen leakline>".as_ptr(), FILE_INPUT))?;
        some(function!(python, PyEval_EvalCode: fn(Object, Object, Object) -> Object)(code, globals, globals))
    };
    if run().is_none() {
        function!(python, PyErr_Clear: fn())();
    }
    Some(())
}

enter_with_caller!(enter_note, 2, note);

/// `note(address, signed size, device)`. Pinned memory has the device -1.
extern "C" fn note(_: Object, arguments: Object, caller: Caller) -> Object {
    returning_none(|interpreter| {
        let python = interpreter.exports;
        let (item, number) = (
            function!(python, PyTuple_GetItem: fn(Object, isize) -> Object),
            function!(python, PyLong_AsLong: fn(Object) -> i64),
        );
        let [address, bytes, device] = [0, 1, 2].map(|index| number(item(arguments, index)));
        pools::block(address as u64, bytes, device as i32, caller);
        Some(())
    })
}
