//! Finds the interpreter among the modules, and keeps what is known of it.

use super::c_api::{Object, function, read};
use crate::os::{self, Exports, Module};
use crate::record::Channel;
use leakline_wire::python::{FREE_THREADED_SUFFIX, Layout, minor_of};
use leakline_wire::{Event, pack_text};
use libc::{c_char, c_int};
use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

type PendingCall = extern "C" fn(usize) -> c_int;

pub struct Interpreter {
    pub exports: Exports,
    version: &'static str,
    pub minor: u32,
    pub is_free_threaded: bool,
    /// The size of a `PyObject`, whose last word is the type.
    pub header_bytes: usize,
    /// Where the function that runs Python frames lies, as in the module's file.
    evaluator: Range<u64>,
    /// None for a version whose frames can't be read.
    pub layout: Option<&'static Layout>,
    // These four functions of the interpreter may be called without the GIL.
    pub is_initialized: extern "C-unwind" fn() -> c_int,
    pub is_finalizing: extern "C-unwind" fn() -> c_int,
    /// Returns the calling thread's state, or zero.
    pub this_thread: extern "C-unwind" fn() -> usize,
    pub line_of: extern "C-unwind" fn(Object, c_int) -> c_int,
    pub code_type: Object,
}

// SAFETY: `exports` points into a module that stays loaded: CPython can't be unloaded once it has run.
unsafe impl Sync for Interpreter {}
// SAFETY: its pointers lead into that module too, and so are valid on any thread.
unsafe impl Send for Interpreter {}

pub static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();
/// The interpreter has been seen to be initialized.
pub(super) static READY: AtomicBool = AtomicBool::new(false);
/// The program has made objects that the agent could not see.
pub(super) static MISSED_OBJECTS: AtomicBool = AtomicBool::new(false);

/// The allocators of earlier versions are not wrapped.
pub(super) const FIRST_WRAPPED_MINOR: u32 = 6;

impl Interpreter {
    fn new(exports: Exports, evaluator: Range<u64>) -> Option<Interpreter> {
        extern "C-unwind" fn never() -> c_int {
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

    /// The calling thread's innermost frame, or zero. `layout` must come from [`running`].
    #[inline(always)]
    pub fn innermost_frame(&self, layout: &Layout) -> usize {
        let mut address = (self.this_thread)();
        for &offset in layout.to_frame {
            if address == 0 {
                break;
            }
            // SAFETY: these pointers lead on from the thread's own state, as this version lays it out.
            address = unsafe { read(address, offset) };
        }
        address
    }

    /// Whether it has started, and has not begun to end.
    pub fn is_alive(&self) -> bool {
        (self.is_initialized)() != 0 && (self.is_finalizing)() == 0
    }

    /// Has the main thread run `call` soon, with the GIL. Returns whether it will.
    pub fn add_pending_call(&self, call: PendingCall) -> bool {
        let add = || Some(function!(self.exports, Py_AddPendingCall: fn(PendingCall, usize) -> c_int)(call, 0));
        os::keeping_errno(add) == Some(0)
    }

    /// # Safety
    /// A live object must lie at the address.
    #[inline(always)]
    pub unsafe fn type_of(&self, object: Object) -> Object {
        // SAFETY: the caller vouches for it.
        unsafe { read(object, self.header_bytes - size_of::<Object>()) }
    }
}

/// Measures the header of an object on `type`, which is its own type.
fn header_bytes(python: Exports) -> Option<usize> {
    const MOST_BYTES: usize = 128;
    let metatype = python.find(c"PyType_Type")?;
    // SAFETY: a type is several times as large as the part that is read.
    let type_offset = (0..MOST_BYTES).step_by(8).find(|&at| unsafe { read::<Object>(metatype, at) } == metatype);
    Some(type_offset? + size_of::<Object>())
}

/// Looks whether a module that has just been met is the interpreter, and if so tells the collector.
pub fn notice(module: &Module, channel: &mut Channel) {
    if adopt(module).is_some() {
        announce(channel);
    }
}

/// Looks for the interpreter in all modules, and returns whether there is one. It takes the loader's lock.
pub fn find_interpreter() -> bool {
    Module::find_map(|module| adopt(&module));
    INTERPRETER.get().is_some()
}

/// Takes a module for the interpreter, if it is one and is the first.
fn adopt(module: &Module) -> Option<()> {
    let exports = Some(module.exports()).filter(|_| INTERPRETER.get().is_none())?;
    let evaluator = exports.extent(c"_PyEval_EvalFrameDefault").or_else(|| exports.extent(c"PyEval_EvalFrameEx"))?;
    _ = INTERPRETER.set(os::keeping_errno(|| Interpreter::new(exports, evaluator))?);
    Some(())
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
pub(super) fn report_missed_objects(channel: &mut Channel) {
    if !MISSED_OBJECTS.swap(true, Relaxed) {
        announce(channel);
    }
}

/// Where the function that runs Python frames lies in a module's file, if that module is the interpreter.
pub fn evaluator_in(module: &Module) -> Option<Range<u64>> {
    INTERPRETER.get().filter(|python| python.exports == module.exports()).map(|python| python.evaluator.clone())
}

/// The interpreter, while its threads' frames may be read. Once it finalizes, it frees those of daemon threads.
#[inline(always)]
pub fn running() -> Option<(&'static Interpreter, &'static Layout)> {
    let python = READY.load(Acquire).then(|| INTERPRETER.get())??;
    Some((python, python.layout.filter(|_| (python.is_finalizing)() == 0)?))
}
