//! Python's built-in functions: makes new ones that call the agent, and wraps those of the interpreter.

use super::c_api::{Object, function, read, some};
use super::interpreter::{INTERPRETER, Interpreter};
use crate::os::{self, Exports};
use libc::{c_char, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The flags by which a [`Method`] says how it takes its arguments.
pub const METH_VARARGS: c_int = 1;
pub const METH_KEYWORDS: c_int = 2;
pub const METH_O: c_int = 8;
pub const METH_FASTCALL: c_int = 0x80;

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
        Method { name: c"leakline".as_ptr(), function, flags: METH_VARARGS, documentation: 0 }
    }

    /// A new Python function that calls it.
    pub fn to_function(&'static self, python: Exports) -> Option<Object> {
        some(function!(python, PyCFunction_NewEx: fn(&Method, Object, Object) -> Object)(self, 0, 0))
    }
}

/// Runs the body of a [`Method`], and gives it the result `None`.
pub fn returning_none(body: impl FnOnce(&Interpreter) -> Option<()>) -> Object {
    let run = || {
        let python = INTERPRETER.get()?;
        body(python);
        let none = python.exports.find(c"_Py_NoneStruct")?;
        function!(python.exports, Py_IncRef: fn(Object))(none);
        Some(none)
    };
    run().unwrap_or(0)
}

/// The module and up to three more words. Whatever its flags, a built-in function ignores those that it does not take.
///
/// At exit, Python ends a daemon thread by unwinding its stack, so a wrapper must let that pass and own nothing.
pub type Call = extern "C-unwind" fn(Object, usize, usize, usize) -> Object;

/// A built-in function of the interpreter's, as it was before it was wrapped.
pub struct Wrapped(AtomicUsize);

impl Wrapped {
    pub const fn new() -> Wrapped {
        Wrapped(AtomicUsize::new(0))
    }

    /// Changes the function's entry in its module's table of methods, so that every reference to it leads to the
    /// `wrapper`. That is done only if the entry has one of these sets of `flags`.
    pub fn wrap(&self, python: &Interpreter, built_in: Object, flags: &[c_int], wrapper: Call) -> Option<()> {
        let real = some(function!(python.exports, PyCFunction_GetFunction: fn(Object) -> usize)(built_in))?;
        // SAFETY: it is a built-in function, whose entry is its first field. The entry is changed only if it is
        // readable and has that function. CPython's tables of methods are variables, and a caller may get either
        // pointer.
        unsafe {
            let method = read::<*mut Method>(built_in, python.header_bytes);
            let is_its_entry = os::is_readable(method as usize) && (*method).function as usize == real;
            (is_its_entry && flags.contains(&(*method).flags)).then_some(())?;
            self.0.store(real, Release);
            AtomicUsize::from_ptr((&raw mut (*method).function).cast()).store(wrapper as usize, Release);
        }
        Some(())
    }

    /// Calls the real function. Only its wrapper may, and with arguments that fit its flags.
    #[inline(always)]
    pub fn call(&self, module: Object, [first, second, third]: [usize; 3]) -> Object {
        // SAFETY: `wrap` stores the real function before anything can reach the wrapper.
        let real = unsafe { std::mem::transmute::<usize, Call>(self.0.load(Acquire)) };
        real(module, first, second, third)
    }
}
