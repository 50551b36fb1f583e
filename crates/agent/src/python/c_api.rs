//! Calls the functions of CPython's C API, which are looked up by name.

use crate::os::Exports;
use libc::c_char;
use std::ffi::CStr;

/// A `PyObject *`.
pub type Object = usize;

/// The interpreter's function of this name and type. Leaves the calling function if there is none.
///
/// Any that runs Python code may let go of the GIL, and an interpreter that exits meanwhile unwinds the calling thread.
macro_rules! function {
    ($exports:expr, $name:ident: fn($($argument:ty),*) $(-> $result:ty)?) => {{
        let address = $exports.find(const { $crate::os::c_string(concat!(stringify!($name), "\0")) })?;
        // SAFETY: each use gives the signature from CPython's headers.
        unsafe { std::mem::transmute::<usize, extern "C-unwind" fn($($argument),*) $(-> $result)?>(address) }
    }};
}
pub(crate) use function;

/// Reads a field of one of the interpreter's structures.
///
/// # Safety
/// The address must hold a `T`.
#[inline(always)]
pub unsafe fn read<T>(base: usize, offset: usize) -> T {
    // SAFETY: the caller vouches for it.
    unsafe { ((base + offset) as *const T).read_unaligned() }
}

/// Nothing for the null pointer by which Python's functions fail.
pub fn some(object: Object) -> Option<Object> {
    (object != 0).then_some(object)
}

/// Runs `calls`, which give nothing if one of them raised an exception. The program must never see that exception.
pub fn ignoring_errors(python: Exports, calls: impl FnOnce() -> Option<()>) -> Option<()> {
    if calls().is_none() {
        function!(python, PyErr_Clear: fn())();
    }
    Some(())
}

/// Imports a module, and returns a reference to one of its attributes.
pub fn imported(python: Exports, module: &CStr, name: &CStr) -> Option<Object> {
    let module = some(function!(python, PyImport_ImportModule: fn(*const c_char) -> Object)(module.as_ptr()))?;
    some(function!(python, PyObject_GetAttrString: fn(Object, *const c_char) -> Object)(module, name.as_ptr()))
}
