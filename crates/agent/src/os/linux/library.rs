//! A library that the agent opens for its own use. No watched program runs this: it serves `leakline doctor`.

use super::module::Module;
use super::next::next;
use crate::arch::{Arguments, MAX_ARGUMENTS};
use libc::{c_char, c_int, c_void};
use std::ffi::CStr;

/// What a library's file is called on each system.
pub struct FileName {
    pub linux: &'static CStr,
    #[expect(dead_code, reason = "it is for the other system")]
    pub windows: &'static CStr,
}

impl FileName {
    pub fn here(&self) -> &'static CStr {
        self.linux
    }
}

/// It is never closed, since drivers leave threads behind.
pub struct Library(*mut c_void);

impl Library {
    pub fn open(name: &CStr) -> Option<Library> {
        // SAFETY: this is the function's signature, and the name is a C string.
        let handle = unsafe { next!(dlopen: fn(*const c_char, c_int) -> *mut c_void)(name.as_ptr(), libc::RTLD_NOW) };
        (!handle.is_null()).then_some(Library(handle))
    }

    pub fn module(&self) -> Option<Module> {
        Module::with_handle(self.0)
    }

    /// The file that the loader found, past any links.
    pub fn path(&self) -> String {
        let name = self.module().map(|module| module.name().to_string_lossy().into_owned()).unwrap_or_default();
        std::fs::canonicalize(&name).map_or(name, |path| path.display().to_string())
    }

    /// Calls one of its functions. Nothing if it has none of this name.
    ///
    /// # Safety
    /// The function must take these arguments, all as integers or pointers, and return at most one word.
    pub unsafe fn call<const N: usize>(&self, name: &CStr, given: [usize; N]) -> Option<usize> {
        let mut arguments = Arguments([0; MAX_ARGUMENTS]);
        arguments[..N].copy_from_slice(&given);
        // SAFETY: the caller vouches for the function.
        self.module()?.exports().find(name).map(|function| unsafe { arguments.call(function) })
    }
}
