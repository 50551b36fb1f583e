//! Takes the last look at an interpreter before the program's `atexit` handlers drop what it holds.
//!
//! At exit the interpreter collects once more, and then frees everything else. That collection is made a moment early
//! here, so that garbage can be told from what the program kept. Handlers run last to first, so `atexit.register` is
//! wrapped to put the agent's handler after each new one.
//!
//! `os._exit`, by which forked workers end, runs no handlers. It is wrapped to do the part that runs none of the
//! program's code.

use super::built_in::{METH_FASTCALL, METH_KEYWORDS, METH_VARARGS, Method, Wrapped, returning_none};
use super::c_api::{Object, function, ignoring_errors, imported, read, some};
use super::interpreter::{INTERPRETER, Interpreter};
use super::{callback, displaced, threads};
use crate::host::ending;
use crate::os::{self, Exports};
use crate::record::session;
use crate::thread;
use leakline_wire::{Event, Sweep};
use libc::{c_int, c_ulong};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// From the end of a type's header to its slot for comparisons.
const TYPE_COMPARISON: usize = 184;
const IS_HEAP_TYPE: c_ulong = 1 << 9;
/// Before this version, nothing but the GIL keeps two threads from changing the list of handlers at once.
const FIRST_MINOR_WITH_LOCK: u32 = 14;
/// Up to this version, a daemon thread that is ended leaves its request for the GIL behind. The next finalizer in
/// Python then waits for ever for that thread to take it.
const LAST_MINOR_WITH_STALE_REQUESTS: u32 = 10;

/// What it takes to move the agent's handler.
struct Atexit {
    module: Object,
    unregister: Object,
    /// A tuple of the agent's handler.
    arguments: Object,
}

static ON_EXIT: Method = Method::new(on_exit as *const ());
static ATEXIT: OnceLock<Atexit> = OnceLock::new();
static REGISTER: Wrapped = Wrapped::new();
/// `os._exit`.
static IMMEDIATE_EXIT: Wrapped = Wrapped::new();
/// `atexit.unregister` compares its argument with every handler, and a handler with an `__eq__` of its own may take
/// itself for the agent's. Once there is such a handler, the agent's earlier entries are left where they are.
static MAY_UNREGISTER: AtomicBool = AtomicBool::new(true);
/// The process that has had its last look.
static LOOKED_AT: AtomicU32 = AtomicU32::new(0);

/// The GIL must be held. The few objects made here are kept for good.
pub fn watch(interpreter: &Interpreter) -> Option<()> {
    let python = interpreter.exports;
    let new_tuple = function!(python, PyTuple_New: fn(isize) -> Object);
    let set_item = function!(python, PyTuple_SetItem: fn(Object, isize, Object) -> c_int);
    let call = function!(python, PyObject_CallObject: fn(Object, Object) -> Object);
    ignoring_errors(python, || {
        let (register, arguments) = (imported(python, c"atexit", c"register")?, some(new_tuple(1))?);
        set_item(arguments, 0, ON_EXIT.to_function(python)?);
        some(call(register, arguments))?;
        wrap_register(interpreter, register, arguments)
    })?;
    ignoring_errors(python, || {
        let exit = imported(python, os::PYTHONS_SYSTEM_MODULE, c"_exit")?;
        IMMEDIATE_EXIT.wrap(interpreter, exit, &[METH_FASTCALL | METH_KEYWORDS], on_immediate_exit)
    })
}

fn wrap_register(python: &Interpreter, register: Object, arguments: Object) -> Option<()> {
    let module = some(function!(python.exports, PyCFunction_GetSelf: fn(Object) -> Object)(register))?;
    let unregister = imported(python.exports, c"atexit", c"unregister")?;
    ATEXIT.get_or_init(|| Atexit { module, unregister, arguments });
    REGISTER.wrap(python, register, &[METH_VARARGS | METH_KEYWORDS], register_before_agent)
}

extern "C-unwind" fn register_before_agent(module: Object, arguments: Object, keywords: Object, _: usize) -> Object {
    let (Some(atexit), Some(python)) = (ATEXIT.get(), INTERPRETER.get()) else { return 0 };
    let handler = REGISTER.call(module, [arguments, keywords, 0]);
    // Another interpreter of the process has a module of its own, and must not get this one's objects.
    let is_ours = module == atexit.module && LOOKED_AT.load(Relaxed) != os::process_id();
    let is_safe = || python.minor >= FIRST_MINOR_WITH_LOCK || !threads::may_run_in_parallel(python);
    if handler != 0 && is_ours && is_safe() {
        ignoring_errors(python.exports, || register_again(python, atexit, handler));
    }
    handler
}

fn register_again(python: &Interpreter, atexit: &Atexit, new_handler: Object) -> Option<()> {
    let call = function!(python.exports, PyObject_CallObject: fn(Object, Object) -> Object);
    let release = function!(python.exports, Py_DecRef: fn(Object));
    if has_own_comparison(python, new_handler) != Some(false) {
        MAY_UNREGISTER.store(false, Relaxed);
    }
    if MAY_UNREGISTER.load(Relaxed) {
        release(some(call(atexit.unregister, atexit.arguments))?);
    }
    release(some(REGISTER.call(atexit.module, [atexit.arguments, 0, 0]))?);
    Some(())
}

fn has_own_comparison(python: &Interpreter, object: Object) -> Option<bool> {
    let flags_of = function!(python.exports, PyType_GetFlags: fn(Object) -> c_ulong);
    let (base, slot) = (python.exports.find(c"PyBaseObject_Type")?, python.header_bytes + TYPE_COMPARISON);
    // SAFETY: the object is live, and every type has the slot for comparisons.
    unsafe {
        let class = python.type_of(object);
        let is_inherited = read::<usize>(class, slot) == read::<usize>(base, slot);
        Some(flags_of(class) & IS_HEAP_TYPE != 0 && !is_inherited)
    }
}

extern "C" fn on_exit(_: Object, _: Object) -> Object {
    returning_none(|python| {
        if LOOKED_AT.swap(os::process_id(), Relaxed) == os::process_id() {
            return None;
        }
        if session::watching().is_none() {
            callback::forget_flag();
            return None;
        }
        displaced::check(python);
        // What daemon threads did meanwhile would count as the program's work, and spoil the copy.
        threads::while_others_wait(python, ending::pause_before_collection);
        function!(python.exports, PyGC_Collect: fn() -> isize)();
        callback::forget_flag();
        clear_names(python.exports)?;
        thread::send(Event::PythonEnding {});
        threads::while_others_wait(python, || ending::pause());
        (python.minor <= LAST_MINOR_WITH_STALE_REQUESTS).then(|| let_others_run(python.exports))?
    })
}

/// Answers the requests for the GIL that daemon threads have made while the last look held it.
fn let_others_run(python: Exports) -> Option<()> {
    let take_back = function!(python, PyEval_RestoreThread: fn(usize));
    take_back(function!(python, PyEval_SaveThread: fn() -> usize)());
    Some(())
}

extern "C-unwind" fn on_immediate_exit(module: Object, arguments: usize, count: usize, keywords: Object) -> Object {
    let Some(python) = INTERPRETER.get() else { return 0 };
    clear_names(python.exports);
    IMMEDIATE_EXIT.call(module, [arguments, count, keywords])
}

/// Empties the cache of attribute lookups, which keeps up to 4,096 names alive, and takes long to fill.
fn clear_names(python: Exports) -> Option<()> {
    let clear_cache = function!(python, PyType_ClearCache: fn() -> u32);
    thread::send(Event::Sweeping { sweep: Sweep::Caches });
    clear_cache();
    thread::send(Event::Sweeping { sweep: Sweep::None });
    Some(())
}
