//! Takes the last look at an interpreter before the program's `atexit` handlers drop what it holds.
//!
//! At exit the interpreter collects once more, and then frees everything else. That collection is made a moment early
//! here, so that garbage can be told from what the program kept. Handlers run last to first, so `atexit.register` is
//! wrapped to put the agent's handler after each new one.
//!
//! `os._exit`, by which forked workers end, runs no handlers. It is wrapped to do the part that runs none of the
//! program's code.

use super::frames::read;
use super::garbage::{Method, returning_none};
use super::{INTERPRETER, Object, callback, displaced, function, ignoring_errors, imported, send, some};
use crate::os::{self, elf::Exports};
use leakline_wire::{Event, Sweep};
use libc::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

const OBJECT_TYPE: usize = 8;
const FUNCTION_METHOD: usize = 16;
const TYPE_COMPARISON: usize = 200;
const IS_HEAP_TYPE: u64 = 1 << 9;
const METH_VARARGS_AND_KEYWORDS: c_int = 3;
const METH_FASTCALL_AND_KEYWORDS: c_int = 0x82;

type Register = extern "C" fn(Object, Object, Object) -> Object;
type ImmediateExit = extern "C" fn(Object, *const Object, isize, Object) -> Object;

/// `atexit`, as it was before it was wrapped.
struct Atexit {
    module: Object,
    register: Register,
    unregister: Object,
    /// A tuple of the agent's handler.
    arguments: Object,
}

static ON_EXIT: Method = Method::new(on_exit as *const ());
static ATEXIT: OnceLock<Atexit> = OnceLock::new();
/// `os._exit`, as it was before it was wrapped.
static IMMEDIATE_EXIT: OnceLock<ImmediateExit> = OnceLock::new();
/// `atexit.unregister` compares its argument with every handler, and a handler with an `__eq__` of its own may take
/// itself for the agent's. Once there is such a handler, the agent's earlier entries are left where they are.
static MAY_UNREGISTER: AtomicBool = AtomicBool::new(true);
/// The process that has had its last look.
static LOOKED_AT: AtomicU32 = AtomicU32::new(0);

/// The GIL must be held. The few objects made here are kept for good.
pub fn watch(python: Exports) -> Option<()> {
    let new_tuple = function!(python, PyTuple_New: fn(isize) -> Object);
    let set_item = function!(python, PyTuple_SetItem: fn(Object, isize, Object) -> c_int);
    let call = function!(python, PyObject_CallObject: fn(Object, Object) -> Object);
    ignoring_errors(python, || {
        let (register, arguments) = (imported(python, c"atexit", c"register")?, some(new_tuple(1))?);
        set_item(arguments, 0, ON_EXIT.to_function(python)?);
        some(call(register, arguments))?;
        wrap_register(python, register, arguments)
    })?;
    ignoring_errors(python, || wrap_immediate_exit(python))
}

/// Changes a built-in function's entry in its module's table of methods, so that every reference to it leads to the
/// `wrapper`. Before that, `keep` gets the real function, which has the signature that these flags stand for.
fn wrap(python: Exports, built_in: Object, flags: c_int, wrapper: *const (), keep: impl FnOnce(usize)) -> Option<()> {
    let real = some(function!(python, PyCFunction_GetFunction: fn(Object) -> usize)(built_in))?;
    // SAFETY: it is a built-in function. Its entry is changed only if it is readable and has that function, with these
    // flags. CPython's tables of methods are variables, and the GIL keeps callers out.
    unsafe {
        let method = Some(read::<*mut Method>(built_in, FUNCTION_METHOD)).filter(|&at| os::is_readable(at as usize))?;
        ((*method).function as usize == real && (*method).flags == flags).then_some(())?;
        keep(real);
        (*method).function = wrapper;
    }
    Some(())
}

fn wrap_register(python: Exports, register: Object, arguments: Object) -> Option<()> {
    let module = some(function!(python, PyCFunction_GetSelf: fn(Object) -> Object)(register))?;
    let unregister = imported(python, c"atexit", c"unregister")?;
    wrap(python, register, METH_VARARGS_AND_KEYWORDS, register_before_agent as Register as *const (), |real| {
        // SAFETY: the flags stand for this signature.
        let register = unsafe { std::mem::transmute::<usize, Register>(real) };
        ATEXIT.get_or_init(|| Atexit { module, register, unregister, arguments });
    })
}

fn wrap_immediate_exit(python: Exports) -> Option<()> {
    let exit = imported(python, c"posix", c"_exit")?;
    wrap(python, exit, METH_FASTCALL_AND_KEYWORDS, on_immediate_exit as ImmediateExit as *const (), |real| {
        // SAFETY: the flags stand for this signature.
        IMMEDIATE_EXIT.get_or_init(|| unsafe { std::mem::transmute::<usize, ImmediateExit>(real) });
    })
}

extern "C" fn register_before_agent(module: Object, arguments: Object, keywords: Object) -> Object {
    let (Some(atexit), Some(python)) = (ATEXIT.get(), INTERPRETER.get()) else { return 0 };
    let handler = (atexit.register)(module, arguments, keywords);
    // Another interpreter of the process has a module of its own, and must not get this one's objects.
    if handler != 0 && module == atexit.module && LOOKED_AT.load(Relaxed) != os::process_id() {
        ignoring_errors(python.exports, || register_again(python.exports, atexit, handler));
    }
    handler
}

fn register_again(python: Exports, atexit: &Atexit, new_handler: Object) -> Option<()> {
    let call = function!(python, PyObject_CallObject: fn(Object, Object) -> Object);
    let release = function!(python, Py_DecRef: fn(Object));
    if has_own_comparison(python, new_handler) != Some(false) {
        MAY_UNREGISTER.store(false, Relaxed);
    }
    if MAY_UNREGISTER.load(Relaxed) {
        release(some(call(atexit.unregister, atexit.arguments))?);
    }
    release(some((atexit.register)(atexit.module, atexit.arguments, 0))?);
    Some(())
}

fn has_own_comparison(python: Exports, object: Object) -> Option<bool> {
    let flags_of = function!(python, PyType_GetFlags: fn(Object) -> u64);
    let base = python.find(c"PyBaseObject_Type")?;
    // SAFETY: every object has a type, and every type has the slot for comparisons.
    unsafe {
        let class: Object = read(object, OBJECT_TYPE);
        let is_inherited = read::<usize>(class, TYPE_COMPARISON) == read::<usize>(base, TYPE_COMPARISON);
        Some(flags_of(class) & IS_HEAP_TYPE != 0 && !is_inherited)
    }
}

extern "C" fn on_exit(_: Object, _: Object) -> Object {
    returning_none(|python| {
        (LOOKED_AT.swap(os::process_id(), Relaxed) != os::process_id()).then_some(())?;
        displaced::check(python);
        crate::ending::pause_before_collection();
        function!(python, PyGC_Collect: fn() -> isize)();
        callback::forget_flag();
        clear_names(python)?;
        send(Event::PythonEnding {});
        crate::ending::pause();
        Some(())
    })
}

extern "C" fn on_immediate_exit(module: Object, arguments: *const Object, count: isize, keywords: Object) -> Object {
    let (Some(exit), Some(python)) = (IMMEDIATE_EXIT.get(), INTERPRETER.get()) else { return 0 };
    clear_names(python.exports);
    exit(module, arguments, count, keywords)
}

/// The cache of attribute lookups keeps up to 4,096 names alive, and takes long to fill.
fn clear_names(python: Exports) -> Option<()> {
    let clear_cache = function!(python, PyType_ClearCache: fn() -> u32);
    send(Event::Sweeping { sweep: Sweep::Caches });
    clear_cache();
    send(Event::Sweeping { sweep: Sweep::None });
    Some(())
}
