//! CuPy's pools have no native hook, so a few lines of Python watch them: those of `cupy_hook.py`.
//!
//! A `MemoryHook` holds for one thread only, and nothing can run code in a thread that exists already. But the pool
//! asks for the calling thread's hooks through two function pointers, which it takes from `cupy.cuda.memory_hook` as it
//! is imported. Those are replaced before it does, by functions that first give the thread the agent's hook.
//!
//! To be in time, whichever thread imports CuPy, the function that runs each new extension module is wrapped. For a
//! program that loads its extensions some other way, the main thread looks for CuPy now and then.

use super::blocks;
use crate::arch::{Caller, enter_with_caller};
use crate::os::{self, Exports};
use crate::python::built_in::{METH_O, Method, Wrapped, returning_none};
use crate::python::c_api::{Object, function, ignoring_errors, imported, some};
use crate::python::interpreter::{self, INTERPRETER};
use crate::record::session;
use crate::thread;
use leakline_wire::{Event, pack_text};
use libc::{c_char, c_int};
use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

const SOURCE: &CStr = os::c_string(concat!(include_str!("cupy_hook.py"), "\0"));
const HOOKS_MODULE: &CStr = c"cupy.cuda.memory_hook";
const PINNED_MODULE: &CStr = c"cupy.cuda.pinned_memory";

static NOTE: Method = Method::new(enter_note as *const ());
/// `_imp.exec_dynamic`.
static RUN_EXTENSION: Wrapped = Wrapped::new();
/// Whether the import of each of the two modules has been seen to begin, or a look has found it.
static HAS_HOOKS_MODULE: AtomicBool = AtomicBool::new(false);
static HAS_PINNED_MODULE: AtomicBool = AtomicBool::new(false);
static WATCHES_IMPORTS: AtomicBool = AtomicBool::new(false);
static IS_POOL_HOOKED: AtomicBool = AtomicBool::new(false);
/// The interpreter has been asked to call [`look`], and has not done so yet.
static LOOKING: AtomicBool = AtomicBool::new(false);
/// The Python function that gives the calling thread the agent's hook, and returns all its hooks.
static HOOKS_OF_THREAD: AtomicUsize = AtomicUsize::new(0);

/// The GIL must be held.
pub fn watch_imports() -> Option<()> {
    let python = INTERPRETER.get()?;
    if IS_POOL_HOOKED.load(Relaxed) {
        send_pool_hooked();
    } else if session::is_late() {
        look_for_cupy();
    }
    is_first(&WATCHES_IMPORTS).then_some(())?;
    ignoring_errors(python.exports, || {
        let run = imported(python.exports, c"_imp", c"exec_dynamic")?;
        RUN_EXTENSION.wrap(python, run, &[METH_O], run_extension)
    })
}

/// What to do with one of CuPy's modules once it has been run.
type AfterImport = fn(Exports, Object) -> Option<()>;

extern "C-unwind" fn run_extension(imp: Object, module: Object, _: usize, _: usize) -> Object {
    let action = action_after_import(module);
    let result = RUN_EXTENSION.call(imp, [module, 0, 0]);
    if let (Some(action), Some(python), 1..) = (action, INTERPRETER.get(), result) {
        ignoring_errors(python.exports, || action(python.exports, module));
    }
    result
}

fn action_after_import(module: Object) -> Option<AfterImport> {
    let python = INTERPRETER.get()?.exports;
    let name = function!(python, PyModule_GetName: fn(Object) -> *const c_char)(module);
    if name.is_null() {
        function!(python, PyErr_Clear: fn())();
        return None;
    }
    // SAFETY: it is a C string that lives as long as the module keeps its name.
    let name = unsafe { CStr::from_ptr(name) };
    if name == HOOKS_MODULE {
        is_first(&HAS_HOOKS_MODULE).then_some(hook_every_thread)
    } else {
        (name == PINNED_MODULE && is_first(&HAS_PINNED_MODULE)).then_some(watch_pinned)
    }
}

fn is_first(has_module: &AtomicBool) -> bool {
    !has_module.swap(true, Relaxed)
}

fn hook_every_thread(python: Exports, module: Object) -> Option<()> {
    match pointers_for_hooks(python, module) {
        Some([has, get]) => {
            let set_pointer = function!(python, PyCapsule_SetPointer: fn(Object, *const ()) -> c_int);
            HOOKS_OF_THREAD.store(call_in_source(python, c"hook_giver", module)?, Release);
            (set_pointer(get, get_hooks as _) == 0 && set_pointer(has, has_hooks as _) == 0).then(send_pool_hooked)
        }
        None => {
            function!(python, PyErr_Clear: fn())();
            hook_new_threads(python, module)
        }
    }
}

fn hook_new_threads(python: Exports, module: Object) -> Option<()> {
    call_in_source(python, c"hook_new_threads", module).map(|_| send_pool_hooked())
}

/// Unless the collector hears this, device memory that CuPy keeps and never hands out is a doubt.
fn send_pool_hooked() {
    IS_POOL_HOOKED.store(true, Relaxed);
    let mut text = [0; 1];
    let event = Event::PoolHooked { text: pack_text(&[b"CuPy"], &mut text) };
    thread::with(|thread| thread.channel.write(0, event));
}

fn watch_pinned(python: Exports, module: Object) -> Option<()> {
    call_in_source(python, c"watch_pinned", module).map(drop)
}

/// The capsules in which Cython offers `_has_memory_hooks` and `get_memory_hooks` to other modules, if they have the
/// signatures of [`has_hooks`] and [`get_hooks`].
fn pointers_for_hooks(python: Exports, module: Object) -> Option<[Object; 2]> {
    let attribute = function!(python, PyObject_GetAttrString: fn(Object, *const c_char) -> Object);
    let item = function!(python, PyDict_GetItemString: fn(Object, *const c_char) -> Object);
    let is_valid = function!(python, PyCapsule_IsValid: fn(Object, *const c_char) -> c_int);
    let offered = some(attribute(module, c"__pyx_capi__".as_ptr()))?;
    let capsule = |name: &CStr, signature: &CStr| {
        Some(item(offered, name.as_ptr())).filter(|&capsule| is_valid(capsule, signature.as_ptr()) != 0)
    };
    Some([
        capsule(c"_has_memory_hooks", c"int (int __pyx_skip_dispatch)")?,
        capsule(c"get_memory_hooks", c"PyObject *(int __pyx_skip_dispatch)")?,
    ])
}

extern "C" fn has_hooks(_: c_int) -> c_int {
    1
}

/// Python may end a daemon thread in here, by unwinding its stack.
extern "C-unwind" fn get_hooks(_: c_int) -> Object {
    let find = || Some(function!(INTERPRETER.get()?.exports, PyObject_CallObject: fn(Object, Object) -> Object));
    find().map_or(0, |call| call(HOOKS_OF_THREAD.load(Acquire), 0))
}

/// Runs the [`SOURCE`], and calls one of its functions with a module. The few objects made here are kept for good.
fn call_in_source(python: Exports, name: &CStr, module: Object) -> Option<Object> {
    const FILE_INPUT: c_int = 257;
    let get = function!(python, PyDict_GetItemString: fn(Object, *const c_char) -> Object);
    let set = function!(python, PyDict_SetItemString: fn(Object, *const c_char, Object) -> c_int);
    let compile = function!(python, Py_CompileString: fn(*const c_char, *const c_char, c_int) -> Object);
    let globals = some(function!(python, PyDict_New: fn() -> Object)())?;
    set(globals, c"__builtins__".as_ptr(), function!(python, PyEval_GetBuiltins: fn() -> Object)());
    set(globals, c"note".as_ptr(), NOTE.to_function(python)?);
    let code = some(compile(SOURCE.as_ptr(), c"<frozen leakline>".as_ptr(), FILE_INPUT))?;
    some(function!(python, PyEval_EvalCode: fn(Object, Object, Object) -> Object)(code, globals, globals))?;

    let arguments = some(function!(python, PyTuple_New: fn(isize) -> Object)(1))?;
    function!(python, Py_IncRef: fn(Object))(module);
    function!(python, PyTuple_SetItem: fn(Object, isize, Object) -> c_int)(arguments, 0, module);
    some(function!(python, PyObject_CallObject: fn(Object, Object) -> Object)(
        some(get(globals, name.as_ptr()))?,
        arguments,
    ))
}

/// Asks the interpreter to look whether CuPy has been imported past [`run_extension`].
pub fn look_for_cupy() {
    let is_known = HAS_HOOKS_MODULE.load(Relaxed) && HAS_PINNED_MODULE.load(Relaxed);
    if let Some((python, _)) = interpreter::running()
        && !is_known
        && !LOOKING.swap(true, Relaxed)
        && !python.add_pending_call(look)
    {
        LOOKING.store(false, Relaxed);
    }
}

/// Runs on the main thread, with the GIL.
extern "C" fn look(_: usize) -> c_int {
    let ways: [(_, _, _, AfterImport); 2] = [
        (HOOKS_MODULE, c"MemoryHook", &HAS_HOOKS_MODULE, hook_new_threads),
        (PINNED_MODULE, c"PooledPinnedMemory", &HAS_PINNED_MODULE, watch_pinned),
    ];
    for (name, class, has_module, action) in ways {
        if let Some(python) = INTERPRETER.get().map(|python| python.exports)
            && let Some(module) = module_with(python, name, class)
            && is_first(has_module)
        {
            ignoring_errors(python, || action(python, module));
        }
    }
    LOOKING.store(false, Relaxed);
    0
}

/// The module of this name, if its import has come as far as this class.
fn module_with(python: Exports, name: &CStr, class: &CStr) -> Option<Object> {
    let modules = function!(python, PyImport_GetModuleDict: fn() -> Object)();
    let module =
        some(function!(python, PyDict_GetItemString: fn(Object, *const c_char) -> Object)(modules, name.as_ptr()))?;
    let has = function!(python, PyObject_HasAttrString: fn(Object, *const c_char) -> c_int);
    (has(module, class.as_ptr()) == 1).then_some(module)
}

enter_with_caller!(enter_note, 2, note);

/// `note(address, signed size, device)`. Pinned memory has the device -1.
extern "C" fn note(_: Object, arguments: Object, caller: Caller) -> Object {
    returning_none(|python| {
        let item = function!(python.exports, PyTuple_GetItem: fn(Object, isize) -> Object);
        let number = function!(python.exports, PyLong_AsLongLong: fn(Object) -> i64);
        let [address, bytes, device] = [0, 1, 2].map(|index| number(item(arguments, index)));
        blocks::block(address as u64, bytes, device as i32, caller);
        Some(())
    })
}
