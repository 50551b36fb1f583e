//! A library that the agent opens for its own use. No watched program runs this: it serves `leakline doctor`.

use super::image::Exports;
use super::module::Module;
use crate::arch::{Arguments, MAX_ARGUMENTS};
use std::ffi::CStr;
use std::os::windows::ffi::OsStringExt;
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::{GetModuleFileNameW, GetProcAddress, LoadLibraryA};

/// What a library's file is called on each system.
pub struct FileName {
    pub linux: &'static CStr,
    pub windows: &'static CStr,
}

impl FileName {
    pub fn here(&self) -> &'static CStr {
        self.windows
    }
}

/// It is never closed, since drivers leave threads behind.
pub struct Library(HMODULE);

impl Library {
    pub fn open(name: &CStr) -> Option<Library> {
        // SAFETY: the name is a C string.
        let handle = unsafe { LoadLibraryA(name.as_ptr().cast()) };
        (!handle.is_null()).then_some(Library(handle))
    }

    pub fn module(&self) -> Option<Module> {
        Some(Module::new(Exports { start: self.0 as usize }, &[]))
    }

    /// The file that the loader found.
    pub fn path(&self) -> String {
        let mut room = vec![0; 1 << 15];
        // SAFETY: the call is given the length of the room.
        let length = unsafe { GetModuleFileNameW(self.0, room.as_mut_ptr(), room.len() as u32) };
        std::ffi::OsString::from_wide(&room[..length as usize]).display().to_string()
    }

    /// Calls one of its functions. Nothing if it has none of this name.
    ///
    /// # Safety
    /// The function must take these arguments, all as integers or pointers, and return at most one word.
    pub unsafe fn call<const N: usize>(&self, name: &CStr, given: [usize; N]) -> Option<usize> {
        let mut arguments = Arguments([0; MAX_ARGUMENTS]);
        arguments[..N].copy_from_slice(&given);
        // SAFETY: the name is a C string, and the caller vouches for the function.
        unsafe { GetProcAddress(self.0, name.as_ptr().cast()).map(|function| arguments.call(function as usize)) }
    }
}
