//! CPython: its [`frames`], the objects in its [`arenas`], its [`garbage`] collections, and its [`exit`].
//!
//! Nothing links against Python. An interpreter is noticed when its code first turns up in a stack, and what needs
//! the GIL is done in a pending call, since taking the GIL inside a hook can deadlock.
//!
//! A free-threaded build has no GIL. There, "the GIL is held" means only that the thread may call Python's functions,
//! and [`threads`] says when others can be running beside it.

mod arenas;
mod built_in;
mod callback;
mod cupy;
mod delayed;
mod displaced;
mod exit;
mod frames;
mod garbage;
mod line_table;
mod lines;
mod threads;
mod tracing;

pub use callback::is_for_callback;
pub use cupy::look_for_cupy;
pub use delayed::DelayedFrees;
pub use frames::Frames;

use crate::channel::{Channel, ONE_ORDER};
use crate::os::elf::Exports;
use crate::os::module::Module;
use crate::{os, process};
use leakline_wire::python::{FREE_THREADED_SUFFIX, Layout, minor_of};
use leakline_wire::{Event, pack_text};
use libc::{c_char, c_int};
use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A `PyObject *`.
type Object = usize;

struct Interpreter {
    exports: Exports,
    version: &'static str,
    minor: u32,
    is_free_threaded: bool,
    /// The size of a `PyObject`, whose last word is the type.
    header_bytes: usize,
    /// Where the function that runs Python frames lies, as in the module's file.
    evaluator: Range<u64>,
    /// None for a version whose frames can't be read.
    layout: Option<&'static Layout>,
    is_initialized: extern "C" fn() -> c_int,
    is_finalizing: extern "C" fn() -> c_int,
    this_thread: extern "C" fn() -> usize,
    line_of: extern "C" fn(Object, c_int) -> c_int,
    code_type: Object,
}

// SAFETY: `exports` points into a module that stays loaded: CPython can't be unloaded once it has run.
unsafe impl Sync for Interpreter {}
// SAFETY: as above.
unsafe impl Send for Interpreter {}

static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();
static ASKED: AtomicBool = AtomicBool::new(false);
static ASKED_TO_CHECK: AtomicBool = AtomicBool::new(false);
static READY: AtomicBool = AtomicBool::new(false);
/// [`attach`] has run, or never will.
static SETTLED: AtomicBool = AtomicBool::new(false);
/// The program has made objects that the agent could not see.
static MISSED_OBJECTS: AtomicBool = AtomicBool::new(false);

/// The allocators of earlier versions are not wrapped.
const FIRST_WRAPPED_MINOR: u32 = 6;

/// The interpreter's function of this name and type. Leaves the calling function if there is none.
macro_rules! function {
    ($exports:expr, $name:ident: fn($($argument:ty),*) $(-> $result:ty)?) => {{
        let address = $exports.find(const { $crate::os::c_string(concat!(stringify!($name), "\0")) })?;
        // SAFETY: each use gives the signature from CPython's headers.
        unsafe { std::mem::transmute::<usize, extern "C" fn($($argument),*) $(-> $result)?>(address) }
    }};
}
use function;

impl Interpreter {
    fn new(exports: Exports, evaluator: Range<u64>) -> Option<Interpreter> {
        extern "C" fn never() -> c_int {
            0
        }
        let get_version = function!(exports, Py_GetVersion: fn() -> *const c_char);
        // SAFETY: it returns a string that stays, and may be called before start-up.
        let full = unsafe { CStr::from_ptr(get_version()) }.to_str().ok()?;
        let version = full.split(' ').next()?;
        let (minor, is_free_threaded) = (minor_of(version).unwrap_or(0), full.contains("free-threading"));
        let header_bytes = header_bytes(exports)?;
        // A build that traces references has a larger header than its version's.
        let layout = Layout::of(minor, is_free_threaded).filter(|layout| layout.header_bytes == header_bytes);
        let finalizing = || Some(function!(exports, Py_IsFinalizing: fn() -> c_int));
        let finalizing = finalizing().or_else(|| Some(function!(exports, _Py_IsFinalizing: fn() -> c_int)));
        Some(Interpreter {
            exports,
            version,
            minor,
            is_free_threaded,
            header_bytes,
            evaluator,
            layout: layout.filter(|_| finalizing.is_some()),
            is_initialized: function!(exports, Py_IsInitialized: fn() -> c_int),
            is_finalizing: finalizing.unwrap_or(never),
            this_thread: function!(exports, PyGILState_GetThisThreadState: fn() -> usize),
            line_of: function!(exports, PyCode_Addr2Line: fn(Object, c_int) -> c_int),
            code_type: exports.find(c"PyCode_Type")?,
        })
    }

    /// # Safety
    /// A live object must lie at the address.
    #[inline(always)]
    unsafe fn type_of(&self, object: Object) -> Object {
        // SAFETY: the caller vouches for it.
        unsafe { frames::read(object, self.header_bytes - size_of::<Object>()) }
    }
}

/// Measures the header of an object on `type`, which is its own type.
fn header_bytes(python: Exports) -> Option<usize> {
    const MOST_BYTES: usize = 128;
    let metatype = python.find(c"PyType_Type")?;
    // SAFETY: a type is several times as large as the part that is read.
    let type_offset =
        (0..MOST_BYTES).step_by(8).find(|&at| unsafe { frames::read::<Object>(metatype, at) } == metatype);
    Some(type_offset? + size_of::<Object>())
}

/// Looks whether a module that has just been met is the interpreter, and if so tells the collector.
pub fn notice(module: &Module, channel: &mut Channel) {
    let exports = module.exports();
    let evaluator = || exports.extent(c"_PyEval_EvalFrameDefault").or_else(|| exports.extent(c"PyEval_EvalFrameEx"));
    if INTERPRETER.get().is_none()
        && let Some(evaluator) = evaluator()
        && let Some(found) = os::keeping_errno(|| Interpreter::new(exports, evaluator))
    {
        _ = INTERPRETER.set(found);
        announce(channel);
    }
}

/// Tells the collector of the interpreter, if one has been met. A forked child has to say so again.
pub fn announce(channel: &mut Channel) {
    let Some(python) = INTERPRETER.get() else { return };
    let suffix = if python.is_free_threaded { FREE_THREADED_SUFFIX } else { "" };
    let (mut version, mut text) = ([0; 24], [0; 4]);
    let letters = python.version.bytes().take(version.len() - suffix.len()).chain(suffix.bytes());
    let length = version.iter_mut().zip(letters).map(|(out, letter)| *out = letter).count();
    let text = pack_text(&[&version[..length]], &mut text);
    let arenas = python.minor >= FIRST_WRAPPED_MINOR && !MISSED_OBJECTS.load(Relaxed);
    channel.write(0, Event::Python { frames: python.layout.is_some(), arenas, text });
}

/// Tells the collector, once, that some of the program's objects are not seen.
fn report_missed_objects(channel: &mut Channel) {
    if !MISSED_OBJECTS.swap(true, Relaxed) {
        announce(channel);
    }
}

/// Where the function that runs Python frames lies in a module's file, if that module is the interpreter.
pub fn evaluator_in(module: &Module) -> Option<Range<u64>> {
    INTERPRETER.get().filter(|python| python.exports == module.exports()).map(|python| python.evaluator.clone())
}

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

/// Has the main thread run `call` soon. Returns whether it will.
fn add_pending_call(python: &Interpreter, call: extern "C" fn(usize) -> c_int) -> bool {
    let add = || {
        Some(function!(python.exports, Py_AddPendingCall: fn(extern "C" fn(usize) -> c_int, usize) -> c_int)(call, 0))
    };
    os::keeping_errno(add) == Some(0)
}

#[cold]
fn ask_to_check_allocators() {
    let is_alive = |python: &&Interpreter| (python.is_initialized)() != 0 && (python.is_finalizing)() == 0;
    if let Some(python) = INTERPRETER.get().filter(is_alive)
        && !ASKED_TO_CHECK.swap(true, Relaxed)
        && !add_pending_call(python, check_allocators)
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
    if !ASKED.swap(true, Relaxed) {
        READY.store(true, Release);
        if python.minor < FIRST_WRAPPED_MINOR {
            SETTLED.store(true, Relaxed);
        } else if !add_pending_call(python, attach) {
            ASKED.store(false, Relaxed);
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
    cupy::watch(python);
    name_roots(python);
    if process::heap_is_off() {
        return 0;
    }
    tracing::watch(python);
    if threads::may_run_in_parallel(python) {
        crate::thread::with(|thread| report_missed_objects(&mut thread.channel));
        return 0;
    }
    delayed::find_queue(python);
    if displaced::wrap_and_watch(python.exports).is_none() {
        process::report(leakline_wire::Gap::LostEvents);
    }
    0
}

/// Nothing for the null pointer by which Python's functions fail.
fn some(object: Object) -> Option<Object> {
    (object != 0).then_some(object)
}

/// Runs `calls`, which give nothing if one of them raised an exception. The program must never see that exception.
fn ignoring_errors(python: Exports, calls: impl FnOnce() -> Option<()>) -> Option<()> {
    if calls().is_none() {
        function!(python, PyErr_Clear: fn())();
    }
    Some(())
}

/// Imports a module, and returns a reference to one of its attributes.
fn imported(python: Exports, module: &CStr, name: &CStr) -> Option<Object> {
    let module = some(function!(python, PyImport_ImportModule: fn(*const c_char) -> Object)(module.as_ptr()))?;
    some(function!(python, PyObject_GetAttrString: fn(Object, *const c_char) -> Object)(module, name.as_ptr()))
}

fn name_roots(python: &Interpreter) -> Option<()> {
    let modules = function!(python.exports, PyImport_GetModuleDict: fn() -> Object)() as u64;
    send(Event::PythonRoots { modules, main_thread: (python.this_thread)() as u64 });
    Some(())
}

/// The interpreter, while its threads' frames may be read. Once it finalizes, it frees those of daemon threads.
#[inline(always)]
fn running() -> Option<(&'static Interpreter, &'static Layout)> {
    let python = READY.load(Acquire).then(|| INTERPRETER.get())??;
    Some((python, python.layout.filter(|_| (python.is_finalizing)() == 0)?))
}

pub fn is_running() -> bool {
    running().is_some()
}

fn send(event: Event) {
    crate::thread::with(|thread| thread.channel.send(ONE_ORDER, 0, event));
}
